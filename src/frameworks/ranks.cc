#include "frameworks/ranks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "storage/name_ranges.h"
#include "util/text.h"

namespace ckptdb::frameworks {

Amount rank_after(std::string_view name, std::string_view word) {
  const std::size_t at = name.find(word);
  if (at == std::string_view::npos) return std::nullopt;
  name.remove_prefix(at + word.size());
  return parse_digits(name.substr(0, name.find_first_not_of("0123456789")));
}

void require_ranks(const std::set<std::int64_t>& found, std::int64_t count, std::string_view what,
                   const storage::Directory& directory, Save& save) {
  std::int64_t rank = 0;
  while (found.contains(rank)) ++rank;
  if (rank >= count) return;
  // A file that was left out of the scan may well be there.
  const Cause cause = directory.skipped().empty() ? Cause::missing : Cause::skipped;
  save.health().add({cause, fmt::format("The {} of rank {} is missing", what, rank), directory.location()});
}

bool has_exported_model(const storage::Directory& directory) {
  return directory.has("model.safetensors") || directory.has("model.safetensors.index.json") ||
         directory.has("pytorch_model.bin") || directory.has("pytorch_model.bin.index.json");
}

bool holds_steps(const storage::Directory& directory) {
  constexpr auto kPrefixes = std::to_array<std::string_view>({"checkpoint", "epoch", "global_step", "iter_", "step"});
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
    return std::ranges::any_of(storage::subdirectories_starting_with(directory, prefix),
                               [](const auto& below) { return is_digit(below->name().back()); });
  });
}

}  // namespace ckptdb::frameworks
