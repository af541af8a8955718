#include "analysis/inspect/unused_rules.h"

#include <algorithm>
#include <array>

#include "normalise/item_roles.h"
#include "util/text.h"

namespace ckptdb::analysis {

std::vector<std::string> unused_role_rules(db::Connection& index, std::int64_t first_scan,
                                           std::vector<std::string> rules) {
  db::Statement items = index.prepare(R"(
    SELECT DISTINCT i.name, i.tree_id FROM items AS i JOIN checkpoints AS c USING (checkpoint_id)
    WHERE c.root IN (SELECT root FROM scans WHERE scan_id >= ?))");
  db::Statement paths = index.prepare("SELECT path FROM tree_tensors WHERE tree_id = ?");
  for (items.with(first_scan); !rules.empty() && items.step();) {
    std::erase_if(rules, [&](const std::string& text) {
      const auto globs = normalise::rules_for_item(std::array{model::parse_role_rule(text)}, items.text(0));
      for (paths.with(items.integer(1)); paths.step();) {
        const std::string path(paths.text(0));
        if (std::ranges::any_of(globs, [&](const auto& rule) { return glob_matches(rule.glob, path); })) return true;
      }
      return false;
    });
  }
  return rules;
}

}  // namespace ckptdb::analysis
