#include "cli/output/sharding_text.h"

#include <set>
#include <tuple>
#include <utility>

#include "util/text.h"

namespace ckptdb::cli {
namespace {

// Drops the quotes from compact JSON, and applies the swaps to the text outside its strings.
std::string unquoted(std::string_view json,
                     std::initializer_list<std::pair<std::string_view, std::string_view>> swaps) {
  std::string text;
  for (bool is_quoted = false; !json.empty();) {
    std::string_view taken = json.substr(0, json[0] == '\\' ? 2 : 1);
    std::string_view given = taken == "\"" ? "" : taken;
    is_quoted ^= taken == "\"";
    for (const auto& [from, to] : swaps) {
      if (!is_quoted && json.starts_with(from)) std::tie(taken, given) = std::pair(from, to);
    }
    text += given;
    json.remove_prefix(taken.size());
  }
  return text;
}

}  // namespace

std::string partition_text(const analysis::LeafRow& leaf) {
  if (!leaf.partition_spec || !contains(*leaf.partition_spec, "\"")) return "";
  return unquoted(*leaf.partition_spec, {{"null", "-"}});
}

std::string meshes_text(const std::vector<analysis::LeafRow>& leaves) {
  std::set<std::string> meshes;
  for (const analysis::LeafRow& leaf : leaves) {
    if (leaf.mesh) meshes.insert(unquoted(*leaf.mesh, {{"{", ""}, {"}", ""}, {":", "="}, {",", " × "}}));
  }
  return joined(meshes, ", ");
}

}  // namespace ckptdb::cli
