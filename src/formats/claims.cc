#include "formats/claims.h"

#include <algorithm>

#include "formats/format.h"
#include "util/text.h"

namespace ckptdb::formats {
namespace {

// These bound the files that a format opens among unrelated data. A pattern is a name without its digits.
constexpr std::int64_t kMissesPerPattern = 3;
constexpr std::int64_t kMissesPerLikelyPattern = 64;
constexpr std::int64_t kMissesAfterAnItem = 64;
constexpr std::size_t kMostPatterns = 64;
constexpr std::size_t kMostLikelyPatterns = 1024;
constexpr std::int64_t kMostUnlikelyMisses = 8;

std::string pattern_of(std::string_view name) {
  std::string letters(name);
  std::erase_if(letters, is_digit);
  return letters;
}

}  // namespace

Result<Buffer> read_head(const storage::File& file) {
  constexpr std::int64_t kHeadBytes = 4096;
  return file.read(0, std::min(file.size(), kHeadBytes));
}

void Claimer::start_turn(FileFormat& format) {
  format_ = &format;
  misses_by_pattern_.clear();
  asked_ahead_.clear();
  patterns_missed_ = 0;
  unlikely_misses_ = 0;
}

void Claimer::offer_to(FileFormat& format) {
  start_turn(format);
  format.claim_files(*this);
}

void Claimer::offer_remains_to(FileFormat& format) {
  start_turn(format);
  format.claim_remaining_files(*this);
}

// Several formats may fail to open the same file, which is reported once.
void Claimer::add_error(const Error& error) {
  if (std::ranges::find(claims_.errors, error.location, &Error::location) == claims_.errors.end()) {
    claims_.errors.push_back(error);
  }
}

Claims Claimer::finish() && {
  std::sort(claims_.found.begin(), claims_.found.end(), [](const Claim& a, const Claim& b) { return a.name < b.name; });
  return std::move(claims_);
}

bool Claimer::is_free(const storage::Entry& file) const {
  return !taken_.contains(file.name) && !(file.is_link() && is_alias_(file));
}

bool Claimer::budget_lasts_for(std::string_view name, Likelihood likelihood) const {
  const auto found = misses_by_pattern_.find(pattern_of(name));
  const bool had_hit = found != misses_by_pattern_.end() && found->second < 0;
  if (likelihood == Likelihood::unlikely && unlikely_misses_ >= kMostUnlikelyMisses) return had_hit;
  const bool is_likely = likelihood == Likelihood::likely;
  if (found == misses_by_pattern_.end()) return patterns_missed_ < (is_likely ? kMostLikelyPatterns : kMostPatterns);
  return found->second < (is_likely ? kMissesPerLikelyPattern : kMissesPerPattern);
}

// After an item, the budget allows for the next files of its pattern, so they are opened side by side.
Result<bool> Claimer::ask(const storage::Entry& file, bool follows_an_item) {
  if (!asked_ahead_.contains(&file)) {
    std::vector<storage::File> files = {directory_.handle(file)};
    const std::string pattern = pattern_of(file.name);
    auto next = std::ranges::upper_bound(directory_.files(), file.name, {}, &storage::Entry::name);
    for (std::int64_t seen = 1; follows_an_item && seen < kMissesAfterAnItem && next != directory_.files().end();
         ++seen, ++next) {
      if (next->size > 0 && pattern_of(next->name) == pattern && is_free(*next) && !asked_ahead_.contains(&*next))
        files.push_back(directory_.handle(*next));
    }
    for (const storage::File& one : files) asked_ahead_[&one.entry()];
    storage::read_side_by_side(files, [&](std::size_t i) {
      asked_ahead_.at(&files[i].entry()) = sniffer_.sniff(
          format_->question(), files[i], [&](const storage::File& one) { return format_->is_item_file(one); });
    });
  }
  return std::move(*asked_ahead_.extract(&file).mapped());
}

bool Claimer::sniff(const storage::Entry& file, Likelihood likelihood) {
  if (likelihood == Likelihood::none || !is_free(file)) return false;
  if ((likelihood != Likelihood::likely && file.size == 0) || !budget_lasts_for(file.name, likelihood)) return false;
  const auto [misses, is_new] = misses_by_pattern_.try_emplace(pattern_of(file.name));
  const Result<bool> answer = ask(file, misses->second == -kMissesAfterAnItem);
  // The reader will meet the same error, and then there is a checkpoint to carry the problem.
  const bool is_item = answer ? *answer : likelihood == Likelihood::likely;
  // Most archives have some file that we may not open, and one with an unlikely name must not fail the scan.
  const bool is_out_of_reach = !answer && likelihood == Likelihood::unlikely &&
                               (answer.error().cause == Cause::denied || answer.error().cause == Cause::archived);
  if (!answer && !is_item && !is_out_of_reach) add_error(answer.error());
  if (!is_item && likelihood == Likelihood::unlikely) ++unlikely_misses_;
  misses->second = is_item ? -kMissesAfterAnItem : misses->second + 1;
  if (is_new && !is_item) ++patterns_missed_;
  return is_item;
}

void Claimer::claim_series(const std::function<Likelihood(std::string_view)>& likelihood_of,
                           const Judge& is_item_or_damaged) {
  std::set<std::string> series;
  std::vector<const storage::Entry*> others;
  for (const storage::Entry& file : directory_.files()) {
    const Likelihood likelihood = likelihood_of(file.name);
    if (sniff(file, likelihood)) {
      claim(file.name);
      series.insert(pattern_of(file.name));
    } else if (likelihood != Likelihood::none && is_free(file)) {
      others.push_back(&file);
    }
  }
  if (series.empty() || others.empty()) return;
  const Question question{std::string(format_->id()) + "-in-series", format_->version()};
  std::int64_t misses = 0;
  for (const storage::Entry* file : others) {
    if (misses == kMissesAfterAnItem || !series.contains(pattern_of(file->name))) continue;
    const Result<bool> answer = sniffer_.sniff(question, directory_.handle(*file), is_item_or_damaged);
    if (!answer) add_error(answer.error());
    if (answer.value_or(false)) {
      claim(file->name);
    } else {
      ++misses;
    }
  }
}

void Claimer::claim(std::string name, std::vector<std::string> parts) {
  taken_.insert(name);
  taken_.insert(parts.begin(), parts.end());
  claims_.found.push_back({format_, std::move(name), std::move(parts)});
}

void FileFormat::claim_files(Claimer& claimer) const {
  for (const storage::Entry& file : claimer.directory().files()) {
    if (claimer.sniff(file, likelihood(file.name))) claimer.claim(file.name);
  }
}

}  // namespace ckptdb::formats
