#include "frameworks/listed_arrays.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "util/human.h"

namespace ckptdb::frameworks {

void require_listed_arrays(std::span<const std::string_view> paths, const std::string& list, std::string_view item,
                           Save& save) {
  // Where something could not be seen, or is yet to be written, an absence says nothing new.
  if (save.health().status != model::Status::complete || !save.unread().empty()) return;
  std::vector<model::Item>& items = save.record().items;
  const auto found = std::ranges::find(items, item, &model::Item::location);
  std::unordered_set<std::string_view> present;
  if (found != items.end() && found->tree) {
    for (const model::Leaf& leaf : found->tree->leaves) present.insert(leaf.path);
  }
  // A leaf's path leaves out a final `value`.
  const auto is_absent = [&](std::string_view path) {
    return !present.contains(path) && !(path.ends_with("/value") && present.contains(path.substr(0, path.rfind('/'))));
  };
  const auto first = std::ranges::find_if(paths, is_absent);
  if (first == paths.end()) return;
  if (found != items.end()) found->status = model::Status::damaged;
  save.health().add({Cause::missing,
                     fmt::format("The store lacks {} that this file lists, starting with {}",
                                 counted(std::ranges::count_if(paths, is_absent), "array"), *first),
                     list});
}

}  // namespace ckptdb::frameworks
