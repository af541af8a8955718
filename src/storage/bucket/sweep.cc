#include "storage/bucket/sweep.h"

#include <algorithm>

#include "storage/bucket/keys.h"

namespace ckptdb::bucket {
namespace {

// Looking for cuts takes requests, and each cut wastes part of a page. Together they may add this many, and one more
// for every two pages that were needed anyway.
constexpr std::size_t kFreeExtraRequests = 12;
constexpr std::size_t kRequestsWorthScouting = 4;  // One to look, and a few cuts to follow.
constexpr std::size_t kPagesBeforeCutting = 2;
constexpr const char* kLastCharacter = "\U0010FFFF";

bool is_strictly_ascending(const std::vector<Object>& objects) {
  const auto is_out_of_order = [](const Object& a, const Object& b) { return a.key >= b.key; };
  return std::adjacent_find(objects.begin(), objects.end(), is_out_of_order) == objects.end();
}

// `end` is empty for no end.
std::span<const Object> objects_between(const std::vector<Object>& objects, std::string_view after,
                                        std::string_view end) {
  const auto first_after = [&](std::string_view key) {
    return std::partition_point(objects.begin(), objects.end(), [&](const Object& o) { return o.key <= key; });
  };
  return {first_after(after), end.empty() ? objects.end() : first_after(end)};
}

}  // namespace

std::shared_ptr<Sweep> Sweep::start(Store& store, parallel::ThreadPool& pool, std::string prefix, Skips skips) {
  auto sweep = std::make_shared<Sweep>(store, pool, std::move(prefix), std::move(skips));
  sweep->begin();
  return sweep;
}

void Sweep::begin() {
  const std::scoped_lock lock(mutex_);
  start_part("", "");
}

Result<const Spool*> Sweep::wait(std::string_view directory) {
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return unfinished_parts_ == 0 || error_; });
  if (successor_) {
    lock.unlock();
    return successor_->wait(directory);
  }
  if (is_unordered_) return nullptr;
  if (error_) return fail(*error_);
  return has_skipped(directory) ? nullptr : &spool_;
}

void Sweep::cancel() {
  const std::scoped_lock lock(mutex_);
  stop({Cause::io, "The listing was abandoned"});
  if (successor_) successor_->cancel();
}

void Sweep::stop(Error error) {
  if (!error_ && unfinished_parts_ > 0) error_ = std::move(error);
  finished_.notify_all();
}

void Sweep::spawn(std::function<void()> task) {
  pool_.submit([self = shared_from_this(), task = std::move(task)] {
    std::unique_lock lock(self->mutex_);
    if (self->error_ || self->unfinished_parts_ == 0) return;
    lock.unlock();
    try {
      task();
    } catch (const std::exception& exception) {
      lock.lock();
      self->stop({Cause::io, std::string("The listing failed: ") + exception.what()});
    }
  });
}

void Sweep::start_part(std::string after, std::string end) {
  auto part = std::make_shared<Part>(Part{.pager = Pager(store_, {.prefix = prefix_, .after = after}),
                                          .reached = std::move(after),
                                          .end = std::move(end),
                                          .pages_to_cut_at = kPagesBeforeCutting});
  ++unfinished_parts_;
  spawn([this, part] { fetch_page(part); });
}

// Asked to start inside `run1/`, MinIO also counts the keys of a sibling such as `run1-old/` against the page, and may
// then say that a short page is the last. Pages that follow a token are sound.
Result<bool> Sweep::is_false_end(const Part& part, const Page& page) {
  if (!part.pager.is_done()) return false;
  std::unique_lock lock(mutex_);
  const std::string last = page.objects.empty() ? part.reached : std::max(part.reached, page.objects.back().key);
  if (part.pages > 0 || part.reached.empty() || (!part.end.empty() && last >= part.end)) return false;
  lock.unlock();
  return has_keys_after(store_, prefix_, last);
}

void Sweep::fetch_page(const PartPointer& part) {
  const Result<Page> page = part->pager.next();
  const Result<bool> ends_early = page ? is_false_end(*part, *page) : fail(page.error());
  const std::scoped_lock lock(mutex_);
  if (error_) return;
  if (!ends_early) return stop(ends_early.error());
  if (*ends_early) {
    successor_ = std::make_shared<Sweep>(store_, pool_, prefix_, nullptr);
    successor_->begin();
    return stop({Cause::io, "The listing ended early"});
  }
  const std::vector<Object>& objects = page->objects;
  if (!is_strictly_ascending(objects) || (!objects.empty() && objects.front().key < part->reached)) {
    is_unordered_ = true;
    return stop({Cause::unsupported, "The keys are not listed in order"});
  }
  const std::span<const Object> own = objects_between(objects, part->reached, part->end);
  if (const Result<> added = spool_.add(own); !added) return stop(added.error());

  if (part->pager.is_done() || (!part->end.empty() && objects.back().key >= part->end)) return finish_part(*part);
  part->reached = objects.back().key;
  if (may_jump() && leave_if_unwanted(*part)) return;
  ++part->pages;
  ++pages_;
  if (may_jump() && !own.empty()) consider_cutting(part, own);
  spawn([this, part] { fetch_page(part); });
}

void Sweep::finish_part(Part& part) {
  part.is_done = true;
  if (--unfinished_parts_ == 0) finished_.notify_all();
}

// If a part has run into an unwanted directory, a new one takes over beyond it.
bool Sweep::leave_if_unwanted(Part& part) {
  std::string_view directory = subdirectory_of(part.reached, prefix_);
  while (!directory.empty() && !skips_(directory)) directory = subdirectory_of(part.reached, directory);
  if (directory.empty()) return false;
  // Listings start after a key, so this must be just short of the first that lies beyond.
  std::string beyond = std::string(directory) + kLastCharacter;
  if (beyond <= part.reached) return false;
  skipped_.emplace(directory);
  if (part.end.empty() || beyond < part.end) start_part(std::move(beyond), part.end);
  finish_part(part);
  return true;
}

bool Sweep::has_skipped(std::string_view prefix) const {
  for (std::string_view above = prefix_; !(above = subdirectory_of(prefix, above)).empty();) {
    if (skipped_.contains(above)) return true;
  }
  return false;
}

std::size_t Sweep::extra_requests_left() const {
  const std::size_t budget = kFreeExtraRequests + pages_ / 2;
  return budget - std::min(budget, extra_requests_);
}

void Sweep::consider_cutting(const PartPointer& part, std::span<const Object> page) {
  if (part->pages < part->pages_to_cut_at || pool_.spare() == 0 || extra_requests_left() < kRequestsWorthScouting) {
    return;
  }
  part->pages_to_cut_at = 2 * part->pages + kPagesBeforeCutting;
  std::vector<Fork> forks = forks_of(page, prefix_, part->end);
  std::erase_if(forks, [&](const Fork& fork) {
    const auto bare = bare_after_.find(fork.prefix);
    return bare != bare_after_.end() && bare->second <= part->reached;
  });
  if (forks.empty()) {
    cut(*part, cuts_among_files(page));
    return;
  }
  ++extra_requests_;
  spawn([this, part, after = part->reached, forks = std::move(forks)] { scout(part, after, forks); });
}

// Asks for the subdirectories that are still to come, while the part itself goes on.
void Sweep::scout(const PartPointer& part, const std::string& after, std::span<const Fork> forks) {
  for (const Fork& fork : forks) {
    const Result<Page> page = Pager(store_, {.prefix = fork.prefix, .after = after, .delimited = true}).next();
    const std::scoped_lock lock(mutex_);
    if (&fork != forks.data()) ++extra_requests_;
    // A failure here loses only speed.
    if (!page || error_ || part->is_done) return;
    const std::vector<std::string> cuts = cuts_between(fork, after, page->prefixes);
    if (cuts.empty() && page->token.empty()) bare_after_[fork.prefix] = after;
    if (cut(*part, cuts)) return;
  }
}

bool Sweep::cut(Part& part, std::vector<std::string> cuts) {
  std::erase_if(cuts,
                [&](const std::string& key) { return key <= part.reached || (!part.end.empty() && key >= part.end); });
  if (cuts.empty()) return false;
  std::sort(cuts.begin(), cuts.end());
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  cuts = thin_out(std::move(cuts), std::max<std::size_t>(std::min(pool_.spare(), extra_requests_left()), 1));
  extra_requests_ += cuts.size();
  for (std::size_t i = 0; i < cuts.size(); ++i) start_part(cuts[i], i + 1 < cuts.size() ? cuts[i + 1] : part.end);
  part.end = cuts.front();
  part.pages_to_cut_at = part.pages + kPagesBeforeCutting;
  return true;
}

}  // namespace ckptdb::bucket
