#include "db/tree_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

// The views put together again what is left out here: see schema/migrations/0002_tensors.sql.
namespace ckptdb::db {
namespace {

constexpr std::size_t kLeavesPerInsert = 32;
constexpr int kLeafColumns = 7;

// ?1 is the tree's id in every row.
std::string leaf_insert(std::size_t rows) {
  std::string sql = "INSERT OR FAIL INTO _tree_leaf VALUES ";
  for (std::size_t row = 0; row < rows; ++row) sql += row == 0 ? "(?1,?,?,?,?,?,?,?)" : ",(?1,?,?,?,?,?,?,?)";
  return sql;
}

// SQLite's text functions count characters, and stop at a NUL.
bool is_plain_ascii(std::string_view text) {
  unsigned char high_bits = 0;
  for (const char c : text) high_bits |= static_cast<unsigned char>(c | (c - 1));
  return high_bits < 0x80;
}

// Whether the view can make the keys again by splitting the path at its slashes.
bool path_gives_keys(const model::Leaf& leaf) {
  const auto slashes = static_cast<std::size_t>(std::count(leaf.path.begin(), leaf.path.end(), '/'));
  return leaf.keys.size() == leaf.path.size() + 2 * slashes + 4 && leaf.keys.find('/') == std::string_view::npos &&
         leaf.keys.find('\\') == std::string_view::npos;
}

model::Text path_start_of(const model::Leaf& leaf) {
  if (!leaf.name || !leaf.path.ends_with(*leaf.name)) return std::nullopt;
  return leaf.path.substr(0, leaf.path.size() - leaf.name->size());
}

// Where the layer's number starts in the name, if the view can make the pattern from that.
Amount layer_start_of(const model::Leaf& leaf) {
  if (!leaf.name || !leaf.pattern || !leaf.layer || !is_plain_ascii(*leaf.name)) return std::nullopt;
  const std::string_view name = *leaf.name;
  const std::size_t start = leaf.pattern->find('*');
  const bool has_same_digits = name.size() + 1 == leaf.pattern->size() + fmt::format_int(*leaf.layer).size();
  return start < name.size() && name[start] != '*' && has_same_digits ? Amount(start) : std::nullopt;
}

class TreeWriter {
 public:
  TreeWriter(Connection& index, const model::Tree& tree, std::int64_t id)
      : index_(index), tree_(tree), id_(id), last_used_(tree.types.size()) {}

  void add_leaves() {
    static const std::string insert_many = leaf_insert(kLeavesPerInsert);
    static const std::string insert_one = leaf_insert(1);
    Statement& many = index_.cached(insert_many);
    Statement& one = index_.cached(insert_one);
    for (std::size_t position = 0; position < tree_.leaves.size();) {
      Statement& insert = tree_.leaves.size() - position >= kLeavesPerInsert ? many : one;
      insert.with(id_);
      for (int at = 2; at <= insert.parameter_count(); at += kLeafColumns) bind_leaf(insert, at, position++);
      insert.finish();
    }
  }

 private:
  using Types = std::map<std::tuple<std::uint32_t, model::Role, model::Text, model::Text>, std::size_t>;

  void bind_leaf(Statement& insert, int at, std::size_t position) {
    const model::Leaf& leaf = tree_.leaves[position];
    const model::Text path_start = path_start_of(leaf);
    insert.bind_from(at, position, type_number(leaf, path_start), Borrowed{leaf.name}, leaf.layer);
    if (const Amount layer_start = layer_start_of(leaf)) {
      insert.bind(at + 4, *layer_start);
    } else {
      insert.bind(at + 4, Borrowed{leaf.pattern == leaf.name ? std::nullopt : leaf.pattern});
    }
    insert.bind_from(at + 5, Borrowed{path_start ? std::nullopt : model::Text(leaf.path)},
                     Borrowed{path_gives_keys(leaf) ? std::nullopt : model::Text(leaf.keys)});
  }

  // It adds the row if this is the first leaf of its type.
  std::size_t type_number(const model::Leaf& leaf, model::Text path_start) {
    const Types::key_type key(leaf.type, leaf.role, leaf.slot, path_start);
    const Types::value_type*& last = last_used_[leaf.type];
    if (last != nullptr && last->first == key) return last->second;
    const auto [known, is_new] = types_.try_emplace(key, types_.size());
    last = &*known;
    if (!is_new) return known->second;
    const model::LeafType& type = tree_.type_of(leaf);
    index_.cached("INSERT INTO _leaf_type VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
        .run(id_, known->second, Borrowed{to_string(leaf.role)}, Borrowed{leaf.slot}, Borrowed{path_start},
             type.is_tensor, Borrowed{type.value_type}, Borrowed{type.dtype}, Borrowed{type.shape}, type.rank,
             type.elements, type.logical_bytes, Borrowed{type.write_shape}, type.min_elements, Borrowed{type.mesh},
             Borrowed{type.partition_spec});
    return known->second;
  }

  Connection& index_;
  const model::Tree& tree_;
  std::int64_t id_;
  Types types_;
  std::vector<const Types::value_type*> last_used_;  // For each of the tree's types. Neighbours mostly share a row.
};

}  // namespace

std::string identity_text(const Hash& hash) { return fmt::format("{:016x}{:016x}", hash.high, hash.low); }

std::int64_t store_tree(Connection& index, const model::Tree& tree) {
  const std::string identity = identity_text(tree.identity);
  if (const Amount id = index.cached("SELECT id FROM _tree WHERE identity = ?").integer_for(Borrowed{identity})) {
    return *id;
  }
  index.cached("INSERT INTO _tree VALUES (NULL, ?, ?)")
      .run(identity, tree.structure ? std::optional(short_hex(*tree.structure)) : std::nullopt);
  const std::int64_t id = index.last_id();
  TreeWriter(index, tree, id).add_leaves();
  return id;
}

}  // namespace ckptdb::db
