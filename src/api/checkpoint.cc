#include "ckptdb/checkpoint.h"

#include "checkpoint/locate.h"
#include "model/problem_codes.h"
#include "storage/archive/archive_source.h"
#include "storage/open/open.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb {
namespace {

std::optional<std::string> owned(model::Text text) { return text ? std::optional(std::string(*text)) : std::nullopt; }

std::optional<std::vector<std::int64_t>> extents_of(model::Text shape) {
  if (!shape) return std::nullopt;
  std::vector<std::int64_t> extents;
  for (const std::string_view digits : split(shape->substr(1, shape->size() - 2), ',')) {
    if (const Amount extent = parse_digits(digits)) extents.push_back(*extent);
  }
  return extents;
}

Item public_item(const model::Item& item) {
  Item result{item.location, item.name, std::string(to_string(item.status))};
  for (std::size_t i = 0; item.tree && i < item.tree->leaves.size(); ++i) {
    const model::Leaf& leaf = item.tree->leaves[i];
    const model::LeafType& type = item.tree->type_of(leaf);
    if (!type.is_tensor) continue;
    result.tensors.push_back({std::string(leaf.path), std::string(to_string(leaf.role)), owned(leaf.name),
                              owned(leaf.slot), owned(type.dtype), extents_of(type.shape), type.min_elements,
                              type.logical_bytes, item.stored_bytes.empty() ? std::nullopt : item.stored_bytes[i]});
  }
  return result;
}

Checkpoint public_checkpoint(const model::Checkpoint& record) {
  Checkpoint result{record.location,      record.step,        std::string(to_string(record.health.status)),
                    record.saved_at,      record.files.bytes, record.sizes().param_count,
                    record.architecture()};
  for (const model::Item& item : record.items) result.items.push_back(public_item(item));
  for (const model::Metric& metric : record.metrics) result.metrics.emplace(metric.name, metric.value);
  for (const model::Problem& problem : record.health.problems) {
    result.problems.push_back({problem.location, std::string(to_string(problem.severity)),
                               std::string(to_string(problem.code)), problem.message});
  }
  return result;
}

}  // namespace

const char* version() { return CKPTDB_VERSION; }

Checkpoint read_checkpoint(const std::string& location) try {
  const std::string resolved = resolve_location(location);
  const auto source = archive::with_archives(storage::open(resolved, {.follow_symlinks = true}));
  const Result<model::Checkpoint> record = checkpoint::read_at(*source, resolved, {.follow_symlinks = true});
  if (!record) throw Fatal(record.error().location + ": " + record.error().message);
  return public_checkpoint(*record);
} catch (const std::runtime_error& error) {
  throw Failure(error.what());
}

}  // namespace ckptdb
