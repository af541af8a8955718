#include "decode/zarr/inventory.h"

#include <algorithm>
#include <span>

#include "util/limits.h"
#include "util/memory_gate.h"

namespace ckptdb::zarr {

// The layers of a model repeat a few texts, and comparing with those is quicker than hashing.
Result<const Metadata*> Inventory::keep_metadata(std::string_view json, Version version) {
  constexpr std::size_t kMostCompared = 16;
  for (const auto& known : std::span(metadata_).last(std::min(metadata_.size(), kMostCompared))) {
    if (known->version == version && known->json == json) return known.get();
  }
  std::shared_ptr<const Metadata> parsed = CKPTDB_TRY(parse_metadata(json, version));
  return parsed ? metadata_.emplace_back(std::move(parsed)).get() : nullptr;
}

void Inventory::close_arrays_before(std::string_view key) {
  while (!open_.empty() && !key.starts_with(arrays_[open_.back()].prefix)) open_.pop_back();
}

void Inventory::add_array(std::string_view key, Version version, const Metadata* metadata) {
  close_arrays_before(key);
  open_.push_back(arrays_.size());
  key.remove_suffix(metadata_name(version).size());
  claim_waiting_keys(arrays_.emplace_back(Array{prefixes_.keep(key), metadata}));
}

// Keys that are not this array's chunks keep waiting, since they may belong to an array with a shorter prefix.
void Inventory::claim_waiting_keys(Array& array) {
  std::vector<std::pair<std::string, Waiting>> unclaimed;
  for (; !waiting_.empty(); waiting_.pop_back()) {
    const Waiting& last = waiting_.back();
    const std::string_view key = std::string_view(waiting_keys_).substr(last.key_start);
    if (!key.starts_with(array.prefix)) break;
    if (!array.count_if_chunk(key, last.length, last.is_whole)) unclaimed.emplace_back(key, last);
    waiting_keys_.resize(last.key_start);
  }
  for (const auto& [key, value] : unclaimed) {
    waiting_.push_back({waiting_keys_.size(), value.length, value.is_whole});
    waiting_keys_ += key;
  }
}

Result<> Inventory::add_value(std::string_view key, std::int64_t length, bool is_whole) {
  close_arrays_before(key);
  for (auto open = open_.rbegin(); open != open_.rend(); ++open) {
    if (arrays_[*open].count_if_chunk(key, length, is_whole)) return {};
  }
  const std::size_t held_bytes = waiting_keys_.size() + waiting_.size() * sizeof(Waiting);
  if (held_bytes > limits::kLeafKeyBytes) return fail(Cause::limit, "An array has more chunks than the limits allow");
  MemoryGate::admit(held_bytes);
  waiting_.push_back({waiting_keys_.size(), length, is_whole});
  waiting_keys_ += key;
  return {};
}

void Inventory::finish() {
  const auto by_prefix = [](const Array& a, const Array& b) { return a.prefix < b.prefix; };
  if (!std::is_sorted(arrays_.begin(), arrays_.end(), by_prefix)) {
    std::stable_sort(arrays_.begin(), arrays_.end(), by_prefix);
  }
  open_.clear();
}

const Array* Inventory::find(std::string_view prefix) {
  if (likely_next_ >= arrays_.size() || arrays_[likely_next_].prefix != prefix) {
    const auto is_before = [&](const Array& array) { return array.prefix < prefix; };
    likely_next_ = std::partition_point(arrays_.begin(), arrays_.end(), is_before) - arrays_.begin();
    if (likely_next_ == arrays_.size() || arrays_[likely_next_].prefix != prefix) return nullptr;
  }
  return &arrays_[likely_next_++];
}

}  // namespace ckptdb::zarr
