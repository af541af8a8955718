#include "analysis/reclaim/supersession.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/names.h"
#include "model/words.h"
#include "storage/archive/archive.h"
#include "util/location.h"
#include "util/text.h"
#include "util/words.h"

namespace ckptdb::analysis {
namespace {

std::string path_when_finished(std::string_view path) {
  std::vector<std::string_view> parts = split(path, '/');
  for (std::string_view& part : parts) part = checkpoint::final_name(part);
  return joined(parts, "/");
}

std::string_view take_number_or_letter(std::string_view& text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::string_view taken = text.substr(0, std::max<std::size_t>(digits, 1));
  text.remove_prefix(taken.size());
  return taken;
}

// `eval_100.json` in step 100 is the counterpart of `eval_200.json` in step 200.
bool is_counterpart(std::string_view ours, const Step& step, std::string_view theirs, const Step& survivor) {
  while (!ours.empty() && !theirs.empty()) {
    const std::string_view a = take_number_or_letter(ours);
    const std::string_view b = take_number_or_letter(theirs);
    if (a != b && (parse_digits(a) != step.row->step || parse_digits(b) != survivor.row->step)) return false;
  }
  return ours.empty() && theirs.empty();
}

// Two steps list their thousands of ranks in the same order, so the search starts at the same place and moves outwards.
template <typename T, typename Test>
const T* find_near(const std::vector<T>& all, std::size_t place, const Test& test) {
  place = std::min(place, all.size());
  for (std::size_t distance = 0; distance < std::max(place, all.size() - place); ++distance) {
    if (place + distance < all.size() && test(all[place + distance])) return &all[place + distance];
    if (distance < place && test(all[place - distance - 1])) return &all[place - distance - 1];
  }
  return nullptr;
}

// `item` is one of the step's own.
const db::ItemFacts* counterpart_of(const db::ItemFacts& item, const Step& step, const Step& survivor) {
  const std::string name = path_when_finished(item.name);
  return find_near(survivor.facts->items, &item - step.facts->items.data(),
                   [&](const db::ItemFacts& other) { return is_counterpart(name, step, other.name, survivor); });
}

// Falls back on the items' structures if an architecture is unknown, as for optimizer state alone or an unread item.
bool has_same_architecture(const Step& step, const Step& survivor) {
  if (step.facts->architecture && survivor.facts->architecture) {
    return step.facts->architecture == survivor.facts->architecture;
  }
  bool has_structure = false;
  for (const db::ItemFacts& item : step.facts->items) {
    const db::ItemFacts* other = counterpart_of(item, step, survivor);
    if (!item.structure || other == nullptr) continue;
    if (other->structure != item.structure) return false;
    has_structure = true;
  }
  return has_structure;
}

// A last save often drops the optimizer's state, or casts the weights to a smaller type.
std::optional<std::string> first_missing_tensors(const Step& step, const Step& survivor) {
  for (const db::ItemFacts& item : step.facts->items) {
    const db::ItemFacts* other = counterpart_of(item, step, survivor);
    if (other == nullptr) return item.name;
    for (const auto& [role, ours] : item.roles) {
      if (is_one_of(role, {"counter", "rng", "copy"})) continue;
      const auto theirs = other->roles.find(role);
      if (theirs == other->roles.end() || theirs->second.tensor_count < ours.tensor_count) {
        return fmt::format("of the role {}", role);
      }
      if (role == "param" && theirs->second.logical_bytes < ours.logical_bytes) return "weights in a wider dtype";
    }
  }
  return std::nullopt;
}

// A person's note, or a job's record, is never replaced by a file of the same name in another step. README.md is an
// exception, since some trainers write it into every step. An archive is not opened, and may hold anything.
bool is_about_its_own_step(std::string_view path) {
  if (words::kJobsRecord.has(path) || archive::is_named_like_archive(name_of(path))) return true;
  return path != "README.md" && words::kNote.has_word_of(name_of(path));
}

// `path` is one of the step's own extra files.
bool has_counterpart_of_file(const std::string& path, const Step& step, const Step& survivor) {
  if (!survivor.facts->extra_files || is_about_its_own_step(path)) return false;
  const std::string name = path_when_finished(path);
  return find_near(*survivor.facts->extra_files, &path - step.facts->extra_files->data(),
                   [&](const std::string& other) { return is_counterpart(name, step, other, survivor); }) != nullptr;
}

std::optional<Held> why_not_by(const Step& survivor, const Step& step, const std::set<Hold>& overruled) {
  // A save that failed is often tried again at the same step.
  const bool is_retried =
      step.row->status == model::Status::incomplete && survivor.row->position() == step.row->position();
  if (survivor.row->position() <= step.row->position() && !is_retried) return Held{Hold::not_superseded};
  // The numbers may be slots that a job writes to in turn.
  if (!step.row->epoch_in_name && survivor.row->global_step && survivor.row->global_step < step.row->global_step)
    return Held{Hold::not_superseded};
  if (!has_same_architecture(step, survivor)) {
    // An export added to a step changes its architecture. Naming that export tells the user more.
    const auto is_unmatched = [&](const db::ItemFacts& item) {
      return counterpart_of(item, step, survivor) == nullptr;
    };
    const auto added = std::ranges::find_if(step.facts->items, is_unmatched);
    return added != step.facts->items.end() ? Held{Hold::only_copy_of_item, added->name}
                                            : Held{Hold::other_architecture};
  }
  // A loss that is not finite in the survivor may have diverged, or may just not have been measured.
  for (const std::string& metric : survivor.facts->non_finite_losses) {
    if (!step.facts->non_finite_losses.contains(metric)) return Held{Hold::later_not_finite, metric};
  }
  if (auto missing = first_missing_tensors(step, survivor)) return Held{Hold::only_copy_of_item, std::move(*missing)};
  if (auto held = first_file_without_counterpart(step, {&survivor, 1}, overruled)) return held;
  // Times are compared last, since a file that was added to an old step also makes that step look newer.
  if (survivor.row->written_at < step.row->written_at && !overruled.contains(Hold::written_later)) {
    return Held{Hold::written_later};
  }
  return std::nullopt;
}

}  // namespace

tl::expected<std::size_t, Held> find_survivor(const Step& step, std::span<const Step> survivors, std::size_t preferred,
                                              const std::set<Hold>& overruled) {
  if (preferred < survivors.size() && !why_not_by(survivors[preferred], step, overruled)) return preferred;
  Held closest{Hold::not_superseded};
  for (std::size_t i = survivors.size(); i-- > 0;) {
    std::optional<Held> failure = why_not_by(survivors[i], step, overruled);
    if (!failure) return i;
    if (failure->hold > closest.hold) closest = std::move(*failure);
  }
  return tl::unexpected(std::move(closest));
}

std::optional<Held> first_file_without_counterpart(const Step& step, std::span<const Step> survivors,
                                                   const std::set<Hold>& overruled) {
  if (overruled.contains(Hold::only_copy_of_file)) return std::nullopt;
  for (const std::string& path : *step.facts->extra_files) {
    const auto has_it = [&](const Step& survivor) { return has_counterpart_of_file(path, step, survivor); };
    if (std::ranges::none_of(survivors, has_it)) return Held{Hold::only_copy_of_file, path};
  }
  return std::nullopt;
}

}  // namespace ckptdb::analysis
