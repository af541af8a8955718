#include "report/ncdu.h"

#include <fmt/format.h>

#include <map>
#include <memory>

#include "db/queries/files.h"
#include "report/json_text.h"
#include "util/clock.h"
#include "util/human.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::report {
namespace {

// One name in the tree of paths. It is shown as a file if it is only a checkpoint or an entry of the trash.
struct SizeNode {
  std::map<std::string, std::unique_ptr<SizeNode>, std::less<>> children;
  std::string label;  // What its own bytes are called if it is shown as a directory.
  bool is_one_entry = false;
  bool has_gap = false;
  std::int64_t file_bytes = 0;
  std::int64_t disk_bytes = 0;
  Amount saved_at;

  SizeNode& at(std::string_view location) {
    SizeNode* node = this;
    for (const std::string_view name : split(location, '/')) {
      if (name.empty()) continue;
      std::unique_ptr<SizeNode>& child = node->children[std::string(name)];
      if (!child) child = std::make_unique<SizeNode>();
      node = child.get();
    }
    return *node;
  }
};

// Both browsers draw a name as it is, so its control characters are escaped.
std::string start_of_entry(std::string_view name, const SizeNode& node) {
  return fmt::format(R"({{"name":{}{})", json_of(printable(name)), node.has_gap ? R"(,"read_error":true)" : "");
}

void append_file(std::string& json, std::string_view name, const SizeNode& node) {
  json += fmt::format(R"({},"asize":{},"dsize":{}{}}})", start_of_entry(name, node), node.file_bytes, node.disk_bytes,
                      node.saved_at >= 0 ? fmt::format(R"(,"mtime":{})", *node.saved_at) : "");
}

void append_directory(std::string& json, std::string_view name, const SizeNode& node) {
  json += "[" + start_of_entry(name, node) + "}";
  if (!node.label.empty()) append_file(json += ",\n", node.label, node);
  for (const auto& [child_name, child] : node.children) {
    json += ",\n";
    (child->is_one_entry && child->children.empty() ? append_file : append_directory)(json, child_name, *child);
  }
  json += ']';
}

}  // namespace

std::string ncdu_json(db::Connection& index) {
  index.execute("BEGIN");
  SizeNode top;
  db::Statement row = index.prepare(R"(
    SELECT checkpoint, file_bytes, disk_bytes, NULL, saved_at, 1 FROM checkpoints
    UNION ALL SELECT folder, file_bytes, disk_bytes, file_count, NULL, folder IN (SELECT location FROM trash) FROM folders)");
  while (row.step()) {
    SizeNode& node = top.at(row.path(0));
    node.label = row.is_null(3) ? "(checkpoint)" : fmt::format("({})", counted(row.integer(3), "other file"));
    node.is_one_entry = row.integer(5) != 0;
    node.file_bytes = saturating_plus(node.file_bytes, row.integer(1));
    node.disk_bytes = saturating_plus(node.disk_bytes, row.integer(2));
    node.saved_at = row.amount(4);
  }
  for (db::Statement gap =
           index.prepare("SELECT coalesce(checkpoint, location) FROM gaps LEFT JOIN checkpoints USING (checkpoint_id)");
       gap.step();)
    top.at(gap.path(0)).has_gap = true;

  // The tree starts at the directory that holds all the roots.
  std::string name = "/";
  const SizeNode* start = &top;
  while (start->children.size() == 1 && !start->children.begin()->second->is_one_entry && !db::is_root(index, name) &&
         start->label.empty()) {
    const auto& [only, child] = *start->children.begin();
    name = start == &top && only.ends_with(':') ? only + "/" : name + (name == "/" ? "" : "/") + only;
    start = child.get();
  }
  std::string json = fmt::format(R"([1,2,{{"progname":"ckptdb","progver":"{}","timestamp":{}}},)"
                                 "\n",
                                 CKPTDB_VERSION, unix_seconds());
  append_directory(json, name, *start);
  return json + "]\n";
}

}  // namespace ckptdb::report
