#include "db/item_writer.h"

#include <fmt/format.h>

#include <algorithm>

namespace ckptdb::db {
namespace {

// These two are part of the format: see _stored in schema/migrations/0001_tables.sql.
constexpr std::size_t kSizesPerRow = 64;
constexpr int kRowNumberBits = 20;

constexpr std::size_t kLeavesPerInsert = 32;
constexpr int kLeafColumns = 9;

// ?1 is the tree's id in every row.
std::string leaf_insert(std::size_t rows) {
  std::string sql = "INSERT OR FAIL INTO _leaf VALUES ";
  for (std::size_t row = 0; row < rows; ++row) sql += row == 0 ? "(?1,?,?,?,?,?,?,?,?,?)" : ",(?1,?,?,?,?,?,?,?,?,?)";
  return sql;
}

// Whether the view can make the keys again by splitting the path at its slashes.
bool path_gives_keys(const model::Leaf& leaf) {
  const auto slashes = static_cast<std::size_t>(std::count(leaf.path.begin(), leaf.path.end(), '/'));
  return leaf.keys.size() == leaf.path.size() + 2 * slashes + 4 && leaf.keys.find('/') == std::string_view::npos &&
         leaf.keys.find('\\') == std::string_view::npos;
}

}  // namespace

std::string identity_text(const Hash& hash) { return fmt::format("{:016x}{:016x}", hash.high, hash.low); }

ItemWriter::ItemWriter(Connection& index) : index_(index) {}

void ItemWriter::add(std::int64_t checkpoint_id, const model::Item& item, const model::Sizes& sizes,
                     const model::PerRole<Amount>& stored_by_role) {
  const Amount tree_id = item.tree ? Amount(intern(*item.tree)) : std::nullopt;
  index_.cached("INSERT INTO _item VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
      .run(checkpoint_id, Path{item.location}, Borrowed{item.name}, Borrowed{to_string(item.status)},
           Borrowed{item.format}, tree_id, sizes.tensor_count, sizes.param_count, sizes.min_param_count,
           sizes.logical_bytes, sizes.stored_bytes, item.stamp);
  if (!item.tree) return;

  const std::int64_t item_id = index_.last_id();
  add_stored_bytes(item_id, item.stored_bytes);
  for (std::size_t role = 0; role < stored_by_role.size(); ++role) {
    const model::RoleTotal& total = item.tree->totals[role];
    if (total.tensor_count == 0) continue;
    index_.cached("INSERT INTO _role_size VALUES (?, ?, ?, ?, ?, ?, ?)")
        .run(checkpoint_id, item_id, Borrowed{model::kRoleNames[role]}, total.tensor_count, total.elements,
             total.logical_bytes, stored_by_role[role]);
  }
}

std::int64_t ItemWriter::intern(const model::Tree& tree) {
  const std::string identity = identity_text(tree.identity);
  if (const Amount id = index_.cached("SELECT id FROM _tree WHERE identity = ?").integer_for(Borrowed{identity}))
    return *id;

  index_.cached("INSERT INTO _tree VALUES (NULL, ?, ?)")
      .run(identity, tree.structure ? std::optional(short_hex(*tree.structure)) : std::nullopt);
  const std::int64_t id = index_.last_id();
  Statement& insert = index_.cached("INSERT INTO _form VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (std::size_t i = 0; i < tree.types.size(); ++i) {
    const model::LeafType& type = tree.types[i];
    insert.run(id, i, type.is_tensor, Borrowed{type.value_type}, Borrowed{type.dtype}, Borrowed{type.shape}, type.rank,
               type.elements, type.logical_bytes, Borrowed{type.write_shape}, type.min_elements, Borrowed{type.mesh},
               Borrowed{type.partition_spec});
  }
  add_leaves(id, tree.leaves);
  return id;
}

void ItemWriter::add_leaves(std::int64_t tree_id, std::span<const model::Leaf> leaves) {
  static const std::string insert_many = leaf_insert(kLeavesPerInsert);
  static const std::string insert_one = leaf_insert(1);
  Statement& many = index_.cached(insert_many);
  Statement& one = index_.cached(insert_one);
  for (std::size_t position = 0; position < leaves.size();) {
    Statement& insert = leaves.size() - position >= kLeavesPerInsert ? many : one;
    insert.with(tree_id);
    for (int at = 2; at <= insert.parameter_count(); at += kLeafColumns, ++position) {
      const model::Leaf& leaf = leaves[position];
      insert.bind_from(at, position, leaf.type, Borrowed{to_string(leaf.role)}, Borrowed{leaf.name},
                       Borrowed{leaf.path}, Borrowed{path_gives_keys(leaf) ? std::nullopt : model::Text(leaf.keys)},
                       Borrowed{leaf.slot}, leaf.layer,
                       Borrowed{leaf.pattern == leaf.name ? std::nullopt : leaf.pattern});
    }
    insert.finish();
  }
}

void ItemWriter::add_stored_bytes(std::int64_t item_id, std::span<const Amount> sizes) {
  Statement& insert = index_.cached("INSERT INTO _stored VALUES (?, ?, ?)");
  for (std::size_t first = 0; first < sizes.size(); first += kSizesPerRow) {
    const std::span<const Amount> row = sizes.subspan(first, std::min(kSizesPerRow, sizes.size() - first));
    const Amount largest = *std::max_element(row.begin(), row.end());
    if (!largest) continue;
    const std::size_t width = fmt::format_int(*largest).size();
    digits_.assign(row.size() * width, ' ');
    for (std::size_t i = 0; i < row.size(); ++i) {
      char* field = &digits_[i * width];
      if (const Amount size = row[i]) {
        const fmt::format_int number(*size);
        std::copy_n(number.data(), number.size(), field);
      } else {
        *field = '-';
      }
    }
    insert.run((item_id << kRowNumberBits) + static_cast<std::int64_t>(first / kSizesPerRow), width, Blob{digits_});
  }
}

}  // namespace ckptdb::db
