#include "frameworks/save.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/problem_codes.h"
#include "util/location.h"
#include "util/utf8.h"

namespace ckptdb::frameworks {

const storage::Directory* Save::directory_of(std::string_view location) const {
  const auto found = std::ranges::find(files_.directories, parent_of(location), &storage::Directory::location);
  return found != files_.directories.end() ? *found : nullptr;
}

std::string Save::name_within(std::string_view location, std::string_view name) const {
  if (location == files_.location) return std::string(name);
  const std::string_view path = relative_to(location, files_.location);
  return escape_bytes(name.empty() ? std::string(path) : fmt::format("{}/{}", path, name));
}

void Save::confirm_step(Amount recorded) {
  const bool agrees = !recorded || recorded == record_.step;
  step_evidence_ = std::max(step_evidence_, agrees ? StepEvidence::confirmed : StepEvidence::doubted);
}

void Save::mark_unfinished(std::string_view location, std::string_view why) {
  if (is_unfinished(location)) return;
  record_.health.add(model::Code::unfinished_save, unfinished_.emplace_back(location),
                     fmt::format("{} If no job is still writing it, it is abandoned and can be deleted.", why));
}

bool Save::is_unfinished(std::string_view location) const {
  return std::any_of(unfinished_.begin(), unfinished_.end(), [&](const auto& top) { return is_within(location, top); });
}

void Save::add_commit(Amount started_ns, std::int64_t committed_ns) {
  committed_ns_ = std::max(committed_ns_, Amount(committed_ns));
  if (started_ns > 0 && started_ns <= committed_ns) {
    started_ns_ = started_ns_ ? std::min(started_ns_, started_ns) : started_ns;
  }
}

}  // namespace ckptdb::frameworks
