#include "analysis/values/sampler.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "checkpoint/cold_storage.h"
#include "checkpoint/owned_files.h"
#include "decode/values/tensor.h"
#include "formats/shard_set.h"
#include "model/values.h"
#include "model/words.h"
#include "normalise/vocabulary.h"
#include "util/key_joiner.h"
#include "util/location.h"
#include "util/spread.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

using Outcome = SampleVerdict::Outcome;

// A sample uses few items and files, because each one's header must be read.
constexpr std::size_t kMostItemsWithParams = 4;
constexpr std::size_t kMostOtherItems = 2;
constexpr std::size_t kWindowsPerFile = 3;

// What the windows of one checkpoint have shown so far.
struct SampleFindings {
  bool takes_any_role;  // No tensor is known to be a weight or optimizer state, so all are sampled.
  std::int64_t bytes_left;
  bool has_values = false;
  bool has_nan = false;
  std::optional<std::string> non_finite_tensor{};
  std::map<Cause, Error> errors{};
};

// A state dict does not say which of its tensors are trained, and a mask such as `attn_bias` is infinite by design.
bool may_be_mask(const Sampler::TensorFacts& tensor) {
  std::string_view key = std::string_view(tensor.path).substr(tensor.path.find_last_of("./") + 1);
  key = key.substr(0, key.find(':'));  // As in `kernel:0`.
  if (tensor.role == model::Role::optimizer || all_digits(key)) return false;
  return !words::kWeight.has(key) || (key == "bias" && tensor.rank > 1);
}

// Takes the sample of one directory or file, on the calling thread.
class SampleSink final : public formats::ValueSink {
 public:
  SampleSink(const Sampler::TensorsByKeys& facts, std::optional<formats::SampleSize> size, SampleFindings& findings)
      : facts_(facts), size_(size), findings_(findings) {}

  values::Tensor* tensor(std::span<const std::string_view> keys, const values::TensorType& type) override {
    const Sampler::TensorFacts* facts = wanted(keys);
    if (facts == nullptr || type.packed_bytes) return nullptr;
    values::Tensor& tensor = tensors_.try_emplace(facts, type).first->second;
    return tensor.type() == type ? &tensor : nullptr;
  }

  [[nodiscard]] std::optional<formats::SampleSize> sample_size() const override { return size_; }
  [[nodiscard]] bool is_worth_sampling(std::span<const std::string_view> keys) const override {
    return wanted(keys) != nullptr;
  }

  // A compressed block can be decoded only whole, and may be a little larger than its content.
  [[nodiscard]] std::int64_t piece_bytes() const override {
    return size_ ? size_->window_bytes + size_->window_bytes / 8 : 2 * limits::kMiB;
  }

  void share_out(std::function<void()> work) override { work(); }
  [[nodiscard]] bool should_stop() const override { return findings_.bytes_left < 0; }
  void count_bytes(std::int64_t bytes) override { findings_.bytes_left -= bytes; }
  void count_chunks(std::int64_t /*chunks*/) override {}
  void report(const Error& error) override {
    if (error.cause != Cause::skipped || !should_stop()) findings_.errors.try_emplace(error.cause, error);
  }

  void finish() {
    for (const auto& [facts, tensor] : tensors_) {
      const values::Statistics& seen = tensor.statistics();
      findings_.has_values |= seen.count > 0;
      const bool counts_infinity = !findings_.takes_any_role && !may_be_mask(*facts);
      const std::int64_t bad = counts_infinity
                                   ? model::diverged_count(facts->role, facts->rank, seen.nan_count, seen.inf_count)
                                   : seen.nan_count;
      if (bad == 0) continue;
      findings_.non_finite_tensor = std::min(facts->path, findings_.non_finite_tensor.value_or(facts->path));
      findings_.has_nan |= seen.nan_count > 0;
    }
  }

 private:
  [[nodiscard]] const Sampler::TensorFacts* wanted(std::span<const std::string_view> keys) const {
    const auto found = facts_.find(keys_as_json(keys));
    if (found == facts_.end()) return nullptr;
    return findings_.takes_any_role || model::must_be_finite(found->second.role) ? &found->second : nullptr;
  }

  const Sampler::TensorsByKeys& facts_;
  std::optional<formats::SampleSize> size_;
  SampleFindings& findings_;
  std::map<const Sampler::TensorFacts*, values::Tensor> tensors_;
};

// With no `size`, all the item's wanted values are read.
void sample_item(const checkpoint::SurveyedItem& item, const Sampler::TensorsByKeys& facts,
                 std::optional<formats::SampleSize> size, SampleFindings& findings) {
  std::vector<formats::ItemPlace> places;
  if (size && item.place.file && item.format->has_readable_parts()) {
    for (storage::File& file : formats::data_files(item.place)) places.push_back({.file = std::move(file)});
    keep_spread(places, std::max<std::size_t>(1, size->windows / kWindowsPerFile));
    size->windows = std::max<std::size_t>(1, size->windows / std::max<std::size_t>(1, places.size()));
  } else {
    places.push_back(item.place);
  }
  for (const formats::ItemPlace& place : places) {
    SampleSink sink(facts, size, findings);
    item.format->read_values(place, sink);
    sink.finish();
  }
}

std::string sentence_for(const Error& error) {
  return fmt::format("{}{}{}.", error.location, error.location.empty() ? "" : ": ", error.message);
}

// The errors are sorted by cause, so damage comes before what could not be read.
SampleVerdict verdict_on(const SampleFindings& findings) {
  if (findings.non_finite_tensor && !findings.takes_any_role) {
    return {Outcome::bad, fmt::format("The tensor {} holds NaN or infinity.", *findings.non_finite_tensor),
            !findings.has_nan};
  }
  const Error* error = findings.errors.empty() ? nullptr : &findings.errors.begin()->second;
  if (error != nullptr && error->cause < Cause::limit) {
    return {error->cause <= Cause::lfs_pointer ? Outcome::bad : Outcome::not_read, sentence_for(*error)};
  }
  if (findings.non_finite_tensor) {
    return {Outcome::not_judged,
            fmt::format("The tensor {} holds NaN, and its role is not known.", *findings.non_finite_tensor)};
  }
  if (findings.has_values) return {Outcome::sound};
  return {Outcome::not_judged, error != nullptr ? sentence_for(*error) : "It has no weights that ckptdb can decode."};
}

}  // namespace

SampleVerdict Sampler::sample(std::int64_t checkpoint_id, const checkpoint::Survey& survey,
                              const checkpoint::Layout& layout) {
  std::map<std::string, Item> items = items_of(checkpoint_id, false);
  SampleFindings findings{.takes_any_role = items.empty(), .bytes_left = limits_.most_bytes};
  if (findings.takes_any_role) items = items_of(checkpoint_id, true);

  std::vector<const checkpoint::SurveyedItem*> chosen;
  std::vector<const checkpoint::SurveyedItem*> without_params;
  std::int64_t wanted_bytes = 0;
  for (const checkpoint::SurveyedItem& item : survey.items) {
    const auto found = items.find(item.place.location());
    if (found == items.end()) continue;
    (found->second.has_params ? chosen : without_params).push_back(&item);
    wanted_bytes = saturating_plus(wanted_bytes, found->second.wanted_bytes);
  }
  const bool reads_whole =
      wanted_bytes <= limits_.whole_bytes && std::cmp_less_equal(survey.tally.files.count, 2 * limits_.size.windows);
  if (!reads_whole) {
    keep_spread(chosen, kMostItemsWithParams);
    keep_spread(without_params, kMostOtherItems);
  }
  chosen.insert(chosen.end(), without_params.begin(), without_params.end());
  for (const checkpoint::SurveyedItem* item : chosen) {
    const formats::SampleSize share{std::max<std::size_t>(1, limits_.size.windows / chosen.size()),
                                    limits_.size.window_bytes};
    sample_item(*item, *tensors_of(items.at(item->place.location()).tree_id),
                reads_whole ? std::nullopt : std::optional(share), findings);
  }

  if (!findings.errors.empty()) {
    // A checkpoint that is deleted or replaced while it is read must not be reported as damaged.
    const Result<checkpoint::Survey> again = checkpoint::survey_again(survey.place, layout);
    if (!again || again->tally.fingerprint() != survey.tally.fingerprint()) {
      return {Outcome::not_read, "Its files changed while they were read."};
    }
  }
  SampleVerdict verdict = verdict_on(findings);
  verdict.is_billed = checkpoint::is_cold(survey);
  return verdict;
}

std::map<std::string, Sampler::Item> Sampler::items_of(std::int64_t checkpoint_id, bool takes_any_role) {
  const std::scoped_lock lock(mutex_);
  db::Statement& row = index_.cached(R"(
    SELECT i.item, i.tree_id, s.role, s.logical_bytes FROM items AS i JOIN role_sizes AS s USING (checkpoint_id, item_id)
    WHERE checkpoint_id = ? AND s.tensor_count > 0)");
  std::map<std::string, Item> items;
  for (row.with(checkpoint_id); row.step();) {
    const model::Role role = model::parse_role(row.text(2)).value_or(model::Role::other);
    if (!takes_any_role && !model::must_be_finite(role)) continue;
    Item& item = items.try_emplace(row.path(0), Item{row.integer(1)}).first->second;
    item.has_params |= role == model::Role::param;
    item.wanted_bytes = saturating_plus(item.wanted_bytes, row.amount(3).value_or(INT64_MAX));
  }
  return items;
}

std::shared_ptr<const Sampler::TensorsByKeys> Sampler::tensors_of(std::int64_t tree_id) {
  constexpr std::size_t kMostTrees = 16;
  const std::scoped_lock lock(mutex_);
  if (const auto known = trees_.find(tree_id); known != trees_.end()) return known->second;
  if (trees_.size() == kMostTrees) trees_.clear();
  auto tensors = std::make_shared<TensorsByKeys>();
  db::Statement& row =
      index_.cached("SELECT keys, path, role, rank FROM tree_tensors WHERE tree_id = ? AND elements > 0");
  for (row.with(tree_id); row.step();) {
    tensors->emplace(row.text(0),
                     TensorFacts{std::string(row.text(1)), model::parse_role(row.text(2)).value_or(model::Role::other),
                                 row.amount(3)});
  }
  return trees_[tree_id] = std::move(tensors);
}

}  // namespace ckptdb::analysis
