#include "decode/pickle/input.h"

#include "decode/pickle/document.h"

namespace ckptdb::pickle {

void Input::fail(Error error) {
  if (!error_) error_ = std::move(error);
  window_end_ = position();
  at_ = stop_ = nullptr;
}

bool Input::has(std::uint64_t count) {
  if (position() > end_ || count > static_cast<std::uint64_t>(end_ - position())) {
    fail({Cause::truncated, "The pickle is cut short"});
  }
  return !error_;
}

bool Input::fill(std::int64_t count) {
  if (!has(count)) return false;
  if (fetches_left_-- == 0) {
    fail({Cause::limit, "Only the start of the pickle was read"});
    return false;
  }
  const std::int64_t offset = position();
  Result<std::string_view> view = file_.at_least(offset, count);
  if (!view) {
    fail(std::move(view.error()));
    return false;
  }
  const std::string_view window = view->substr(0, end_ - offset);
  at_ = window.data();
  stop_ = at_ + window.size();
  window_end_ = offset + static_cast<std::int64_t>(window.size());
  return true;
}

std::string_view Input::line() {
  do {
    const std::size_t length = std::string_view(at_, stop_).substr(0, kKeptBytes).find('\n');
    if (length != std::string_view::npos) return bytes(static_cast<std::int64_t>(length) + 1).substr(0, length);
    if (stop_ - at_ >= kKeptBytes) fail({Cause::corrupt, "The pickle is malformed: a name has no end"});
  } while (fill(stop_ - at_ + 1));
  return {};
}

void Input::skip(std::uint64_t count) {
  if (count <= static_cast<std::uint64_t>(stop_ - at_)) {
    at_ += count;
  } else if (has(count)) {
    window_end_ = position() + static_cast<std::int64_t>(count);
    at_ = stop_ = nullptr;
  }
}

}  // namespace ckptdb::pickle
