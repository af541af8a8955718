#include "db/values/value_spool.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "db/connection/file_ops.h"
#include "db/values/moved_items.h"
#include "db/values/spool_file.h"
#include "util/location.h"

namespace ckptdb::db {

template <typename Work>
auto ValueSpool::or_afresh(const Work& work) {
  try {
    return work();
  } catch (const DamagedSpool&) {
    start_afresh();
    return work();
  }
}

SpoolEntries ValueSpool::entries_in(const std::string& file) try {
  return SpoolFile::is_spool(file) ? SpoolFile(file).entries() : SpoolEntries();
} catch (const DamagedSpool&) {
  return {};
}

ValueSpool::ValueSpool(std::string file, std::string index_file)
    : file_(std::move(file)), index_file_(std::move(index_file)) {
  std::error_code error;
  if (stamp_of(file_).empty()) {
    create();
  } else if (std::filesystem::file_size(file_, error) != 0 && !SpoolFile::is_spool(file_)) {
    if (file_ != spool_file_of(resolve_location(index_file_)) || error || ::access(file_.c_str(), R_OK) != 0) {
      throw Fatal(file_ +
                  " is not a file that `ckptdb scrub` wrote, so it was left alone. If it is a damaged one, delete it");
    }
    // Nothing proves that the file is ours, so it is not deleted.
    const std::string kept = unused_damaged_file_of(file_);
    replace_file(file_, kept);
    start_afresh();
    *damage_ += fmt::format(" The old file is kept as {}, and can be deleted.", kept);
  }
  or_afresh([&] { spool_.emplace(file_); });
}

void ValueSpool::create() {
  namespace fs = std::filesystem;
  remove_database(file_);
  create_file(file_);
  std::error_code ignored;
  fs::permissions(file_, fs::status(index_file_, ignored).permissions() | fs::perms::owner_write, ignored);
}

void ValueSpool::start_afresh() {
  spool_.reset();
  create();
  spool_.emplace(file_);
  has_lost_readings_ |= is_relied_on_;
  damage_ = fmt::format(
      "{} was damaged, so it was started afresh. The checkpoints whose results it held will be read again. The index "
      "is not affected.",
      file_);
}

SpoolEntries ValueSpool::entries() {
  return or_afresh([&] { return spool_->entries(); });
}

model::ItemValues ValueSpool::load(const std::string& location) {
  auto part = or_afresh([&] { return spool_->load(location); });
  if (!part) return {location};
  resumed_[location] = part->first.stamp;
  return std::move(part->first);
}

void ValueSpool::add(const model::ItemValues& values, bool is_whole, std::int64_t done_bytes) {
  const auto resumed = resumed_.find(values.location);
  const bool is_rest = resumed != resumed_.end() && resumed->second == values.stamp;
  or_afresh([&] {
    if (!is_rest) return spool_->put(values, is_whole, done_bytes);
    auto part = spool_->load(values.location);
    if (!part || part->first.reader != values.reader) {
      // The first part is gone or out of date, and the rest alone must not pass for the whole item.
      has_lost_readings_ |= !part;
      return spool_->remove(values.location);
    }
    // A tensor that failed its checksum has values, and so is not read again.
    model::ItemValues all = values;
    if (!all.fault) all.fault = part->first.fault;
    std::set<std::string_view> keys;
    for (const model::TensorValues& tensor : values.tensors) keys.insert(tensor.keys);
    for (model::TensorValues& tensor : part->first.tensors) {
      if (!keys.contains(tensor.keys)) all.tensors.push_back(std::move(tensor));
    }
    spool_->put(all, is_whole, saturating_plus(part->second.done_bytes, done_bytes));
  });
  is_relied_on_ = true;
}

void ValueSpool::commit() {
  or_afresh([&] { spool_->commit(); });
}

void ValueSpool::prune(Connection& index) {
  MovedItems items(index);
  Statement has_reading =
      index.prepare("SELECT 1 FROM _value_set WHERE path = ? AND item_id IS NOT NULL AND stamp = ? AND read_ns >= ?");
  or_afresh([&] {
    const SpoolEntries all = spool_->entries();
    std::vector<std::pair<model::ItemValues, SpoolEntry>> moved;
    std::vector<std::string> unwanted;
    for (const auto& [location, entry] : all) {
      const std::optional<MovedItems::Item> item = items.find(location, entry);
      const bool is_wanted = item ? !has_reading.integer_for(Path{item->location}, item->stamp, entry.read_ns)
                                  : entry.is_whole && items.may_come_back(entry);
      // load() verifies the checksum now, while there is still time to read the item again.
      auto reading = is_wanted ? spool_->load(location) : std::nullopt;
      if (is_wanted && !reading) throw DamagedSpool(file_);
      const bool has_moved = is_wanted && item && (item->location != location || item->stamp != entry.stamp);
      if (!is_wanted || has_moved) unwanted.push_back(location);
      if (has_moved) move_reading(moved.emplace_back(std::move(*reading)).first, *item);
    }
    for (const std::string& location : unwanted) spool_->remove(location);
    for (const auto& [values, entry] : moved) spool_->put(values, entry.is_whole, entry.done_bytes);
    spool_->commit();
    spool_->check();
    is_relied_on_ = unwanted.size() - moved.size() < all.size();
  });
}

}  // namespace ckptdb::db
