#include "storage/bucket/split.h"

#include <algorithm>
#include <set>

#include "storage/bucket/keys.h"
#include "util/text.h"

namespace ckptdb::bucket {
namespace {

// The last page of a part runs over into the next part, so small parts waste requests.
constexpr std::size_t kPagesPerPart = 2;

std::string_view shared_start(std::span<const Object> page) {
  const std::string& first = page.front().key;
  const std::string& last = page.back().key;
  return {first.begin(), std::mismatch(first.begin(), first.end(), last.begin(), last.end()).first};
}

std::size_t count_subdirectories(std::span<const Object> page, std::string_view prefix) {
  std::size_t count = 0;
  std::string_view latest;
  for (const Object& object : page) {
    const std::string_view subdirectory = subdirectory_of(object.key, prefix);
    if (!subdirectory.empty() && std::exchange(latest, subdirectory) != subdirectory) ++count;
  }
  return count;
}

bool is_letter_or_digit(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

}  // namespace

std::vector<Fork> forks_of(std::span<const Object> page, std::string_view root, std::string_view end) {
  const std::string_view shared = shared_start(page);
  std::vector<Fork> forks;
  for (std::string_view prefix = root;;) {
    const std::string_view child = subdirectory_of(shared, prefix);
    if (child.empty()) {
      const std::size_t per_page = count_subdirectories(page, prefix);
      if (per_page > 0) forks.push_back({std::string(prefix), kPagesPerPart * per_page});
      return forks;
    }
    // This child fills a page, so its siblings probably do.
    if (end.empty() || key_past(child) < end) forks.push_back({std::string(prefix), 1});
    prefix = child;
  }
}

std::vector<std::string> cuts_between(const Fork& fork, std::string_view after,
                                      std::vector<std::string> subdirectories) {
  // Stores differ on whether the one that holds `after` is listed.
  const std::string_view current = subdirectory_of(after, fork.prefix);
  if (!current.empty() && (subdirectories.empty() || subdirectories.front() != current)) {
    subdirectories.emplace(subdirectories.begin(), current);
  }
  std::vector<std::string> cuts;
  for (std::size_t before = fork.children_per_part; before + fork.children_per_part / 2 < subdirectories.size();
       before += fork.children_per_part) {
    cuts.push_back(key_past(subdirectories[before - 1]));
  }
  return cuts;
}

std::vector<std::string> cuts_among_files(std::span<const Object> page) {
  const std::string_view shared = shared_start(page);
  const std::string& last = page.back().key;
  const std::size_t name_start = shared.rfind('/') + 1;
  if (last.find('/', name_start) != std::string::npos) return {};
  // A page uses up the characters after the shared ones, so a step in the one before is worth a page or more.
  std::size_t place = std::max(shared.size(), name_start + 1) - 1;
  while (place > name_start && !is_letter_or_digit(last[place])) --place;
  std::set<char> characters;
  for (const Object& object : page) {
    const std::string_view varying = std::string_view(object.key).substr(shared.size(), 2);
    std::copy_if(varying.begin(), varying.end(), std::inserter(characters, characters.end()), is_letter_or_digit);
  }
  std::vector<std::string> cuts;
  if (!is_letter_or_digit(last[place])) return cuts;
  for (const char c : characters) {
    if (c > last[place] + 1) cuts.push_back(last.substr(0, place) + c);
  }
  return cuts;
}

std::vector<std::string> thin_out(std::vector<std::string> cuts, std::size_t count) {
  if (cuts.size() <= count) return cuts;
  std::vector<std::string> kept;
  kept.reserve(count);
  for (std::size_t i = 1; i <= count; ++i) kept.push_back(std::move(cuts[i * (cuts.size() + 1) / (count + 1) - 1]));
  return kept;
}

}  // namespace ckptdb::bucket
