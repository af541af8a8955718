#include "analysis/values/value_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>
#include <unordered_map>

#include "checkpoint/cold_storage.h"
#include "checkpoint/owned_files.h"
#include "checkpoint/second_look.h"
#include "checkpoint/stamp.h"
#include "decode/values/tensor.h"
#include "formats/value_sink.h"
#include "model/problem_codes.h"
#include "storage/archive/compressed_tar.h"
#include "util/clock.h"
#include "util/key_joiner.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/memory_gate.h"
#include "util/parallel/executor.h"

namespace ckptdb::analysis {
namespace {

// Gathers the values of one item as its format reads them.
class ItemSink final : public formats::ValueSink {
 public:
  using ShareOut = std::function<void(std::function<void()>)>;

  // `request` must outlive the sink.
  ItemSink(ItemRead start, const ValueRequest& request, ShareOut share_out);

  values::Tensor* tensor(std::span<const std::string_view> keys, const values::TensorType& type) override;
  void share_out(std::function<void()> work) override { share_out_(std::move(work)); }
  [[nodiscard]] std::int64_t piece_bytes() const override;
  [[nodiscard]] bool finishes_item() const override;
  [[nodiscard]] bool should_stop() const override;
  void count_bytes(std::int64_t bytes) override;
  void count_chunks(std::int64_t chunks) override;
  void report(const Error& error) override;

  // Call it once all the work is done.
  ItemRead finish() &&;

 private:
  ItemRead read_;
  const ValueRequest& request_;
  std::size_t sample_size_ = 0;
  ShareOut share_out_;
  std::unordered_map<std::string_view, std::size_t> positions_;  // By keys.
  mutable std::atomic<bool> was_stopped_ = false;                // The format has been told to leave data unread.
  std::atomic<bool> has_declined_ = false;

  std::mutex mutex_;                                                // Guards all below.
  std::map<std::size_t, std::unique_ptr<values::Tensor>> tensors_;  // By position. Null if not wanted.
  std::map<Cause, Error> first_errors_;
};

// An item's parameters share about 512 sampled elements. A shorter sample is a prefix of a longer one, so any two can
// be compared.
std::size_t sample_size_for(const model::Tree& tree) {
  const std::int64_t parameters = tree.totals[model::index_of(model::Role::param)].tensor_count;
  return std::clamp<std::int64_t>(512 / std::max<std::int64_t>(parameters, 1), 2, 128);
}

ItemSink::ItemSink(ItemRead start, const ValueRequest& request, ShareOut share_out)
    : read_(std::move(start)), request_(request), share_out_(std::move(share_out)) {
  const model::Tree* tree = read_.item.tree.get();
  if (tree == nullptr || request.verification != nullptr) return;
  sample_size_ = sample_size_for(*tree);
  for (std::size_t i = 0; i < tree->leaves.size(); ++i) {
    if (tree->type_of(tree->leaves[i]).is_tensor) positions_.emplace(tree->leaves[i].keys, i);
  }
}

values::Tensor* ItemSink::tensor(std::span<const std::string_view> keys, const values::TensorType& type) {
  const auto found = positions_.find(keys_as_json(keys));
  if (found == positions_.end()) return nullptr;
  const std::size_t position = found->second;
  const std::scoped_lock lock(mutex_);
  const auto [known, is_new] = tensors_.try_emplace(position);
  std::unique_ptr<values::Tensor>& tensor = known->second;
  if (is_new && (!request_.wants_tensor || request_.wants_tensor(read_.item, position))) {
    const bool is_parameter = read_.item.tree->leaves[position].role == model::Role::param;
    tensor =
        std::make_unique<values::Tensor>(type, values::Extras{is_parameter ? sample_size_ : 0, request_.sketch_size});
  }
  if (!tensor) has_declined_ = true;
  // A file may name one key twice, for tensors that differ.
  return tensor && tensor->type() == type ? tensor.get() : nullptr;
}

bool ItemSink::finishes_item() const {
  return !has_declined_ || (request_.finishes_item && request_.finishes_item(read_.item));
}

bool ItemSink::should_stop() const {
  if (request_.should_stop && request_.should_stop()) was_stopped_ = true;
  return was_stopped_;
}

// A piece from a disk should stay in the processor's cache until it has been summed.
std::int64_t ItemSink::piece_bytes() const {
  return (request_.verification != nullptr ? 4 : 1) * (request_.is_remote ? 2 * limits::kMiB : 256 * limits::kKiB);
}

void ItemSink::count_chunks(std::int64_t chunks) {
  if (request_.verification != nullptr) request_.verification->count_chunks(chunks);
}

void ItemSink::count_bytes(std::int64_t bytes) {
  if (request_.on_bytes) request_.on_bytes(bytes);
}

// Keeps each cause's first error in sorted order, so that the outcome does not depend on thread timing.
void ItemSink::report(const Error& error) {
  if (error.cause == Cause::skipped && was_stopped_) return;
  if (request_.verification != nullptr) request_.verification->report(error);
  const std::scoped_lock lock(mutex_);
  Error& first = first_errors_.try_emplace(error.cause, error).first->second;
  if (std::tie(error.location, error.message) < std::tie(first.location, first.message)) first = error;
}

ItemRead ItemSink::finish() && {
  bool has_unfinished = false;
  for (const auto& [position, tensor] : tensors_) {
    std::optional<model::Summary> summary = tensor ? tensor->summary() : std::nullopt;
    has_unfinished |= tensor && !summary;
    if (!summary) continue;
    read_.values.tensors.push_back({std::string(read_.item.tree->leaves[position].keys), std::move(*summary)});
    read_.positions.push_back(position);
    read_.sketches.push_back(tensor->take_sketch());
  }
  read_.was_interrupted |= was_stopped_;
  if (has_unfinished && !read_.was_interrupted && first_errors_.empty()) {
    report({Cause::unsupported, "The stored parts of some tensors overlap or leave gaps"});
  }
  for (auto& [cause, error] : first_errors_) {
    if (error.location.empty()) error.location = read_.item.location;
    if (cause == Cause::unsupported || cause == Cause::limit) {
      read_.values.lacks_decoder = true;
      read_.unread.push_back(model::make_problem(model::Code::not_decoded, error.location, error.message + "."));
    } else if (cause > Cause::lfs_pointer) {
      read_.was_interrupted = true;
      read_.unread.push_back(model::to_problem(error));
    } else if (!read_.values.fault) {
      read_.values.fault = model::to_problem(error);
      if (cause == Cause::corrupt) read_.values.fault->code = model::Code::corrupt_chunk;
    }
  }
  return std::move(read_);
}

// The problem that explains why an item is not complete.
model::Problem problem_of(const model::Item& item, const model::Checkpoint& record) {
  const model::Problem* best = nullptr;
  const auto rank = [&](const model::Problem& one) {
    return std::pair(one.severity, is_within(one.location, item.location));
  };
  for (const model::Problem& problem : record.health.problems) {
    if (best == nullptr || rank(problem) > rank(*best)) best = &problem;
  }
  return best != nullptr ? *best : model::to_problem({Cause::io, "It could not be read", item.location});
}

// The reading of one checkpoint. It stays alive until all the work that it has queued is done.
class CheckpointReading final : public std::enable_shared_from_this<CheckpointReading> {
 public:
  CheckpointReading(checkpoint::Survey survey, const checkpoint::Layout& layout, ValueRequest request, Workers& workers,
                    std::function<void(CheckpointRead)> on_done)
      : survey_(std::move(survey)),
        layout_(layout),
        request_(std::move(request)),
        workers_(workers),
        on_done_(std::move(on_done)) {}

  void start() {
    std::optional<archive::Turn> turn;
    if (checkpoint::archive_of(survey_) != nullptr) members_ = checkpoint::owned_files(survey_);
    for (const auto& [file, item] : members_) {
      const storage::Detail& detail = *file.entry().detail;
      is_in_order_ |= detail.packing != storage::Packing::none;
      if (!turn && detail.packing == storage::Packing::streamed)
        turn.emplace(detail.archive->outermost, detail.position);
    }
    const Result<model::Checkpoint> record = [&] {
      const MemoryGate gate;
      return checkpoint::read_when_steady(survey_, layout_);
    }();
    if (!record) return on_done_(fail(record.error()));
    if (request_.verification != nullptr) request_.verification->take_record(*record);
    if (record->health.status == model::Status::incomplete) return on_done_(fail_as_changing());
    for (const checkpoint::SurveyedItem& surveyed : survey_.items) {
      const auto item = std::ranges::find(record->items, surveyed.place.location(), &model::Item::location);
      if (item == record->items.end() || item->stamp != checkpoint::stamp_of(surveyed.place)) {
        has_changed_ = true;
      } else if (!request_.wants_item || request_.wants_item(*item)) {
        start_item(surveyed, *item, *record);
        if (item->status == model::Status::complete && sinks_.back().finishes_item())
          verify_members(surveyed, sinks_.back());
      }
    }
    finish_part();
  }

 private:
  [[nodiscard]] tl::unexpected<Error> fail_as_changing() const {
    return fail(Cause::changed, "It is being written, or changed while it was read", survey_.place.location);
  }

  void start_item(const checkpoint::SurveyedItem& surveyed, const model::Item& item, const model::Checkpoint& record) {
    ItemRead read{item,
                  {item.location, item.stamp.value_or(0), unix_nanoseconds(),
                   fmt::format("{} {}", surveyed.format->id(), surveyed.format->version())}};
    read.values.file_id = item.data_files.id;
    if (request_.verification != nullptr) return surveyed.format->check_data(surveyed.place, add_sink(std::move(read)));
    if (item.status == model::Status::damaged) {
      read.values.fault = problem_of(item, record);
    } else if (item.status != model::Status::complete) {
      read.unread.push_back(problem_of(item, record));
      read.was_interrupted = true;
    }
    ItemSink& sink = add_sink(std::move(read));
    if (item.status == model::Status::complete) surveyed.format->read_values(surveyed.place, sink);
  }

  // A zip has a CRC for each member. The side files are verified with the first item.
  void verify_members(const checkpoint::SurveyedItem& surveyed, ItemSink& sink) {
    for (const checkpoint::OwnedFile& one : members_) {
      if (one.item != &surveyed && (one.item != nullptr || sinks_.size() > 1)) continue;
      share_out([&sink, &file = one.file, &source = *survey_.place.context->source] {
        const Result<> verified = source.verify(file.location(), file.entry(), [&](std::int64_t bytes) {
          sink.count_bytes(bytes);
          return !sink.should_stop();
        });
        if (!verified) sink.report(verified.error());
      });
    }
  }

  ItemSink& add_sink(ItemRead read) {
    return sinks_.emplace_back(std::move(read), request_,
                               [this](std::function<void()> work) { share_out(std::move(work)); });
  }

  void share_out(std::function<void()> work) {
    // Beyond this many queued parts, the caller does the work itself. That bounds the queue's memory.
    constexpr int kMostWaiting = 128;
    if (parts_left_ > kMostWaiting || is_in_order_) return work();
    ++parts_left_;
    workers_.add([self = shared_from_this(), work = std::move(work)] {
      work();
      self->finish_part();
    });
  }

  void finish_part() {
    if (--parts_left_ == 0) on_done_(gather());
  }

  CheckpointRead gather() {
    std::vector<ItemRead> items;
    for (ItemSink& sink : sinks_) items.push_back(std::move(sink).finish());
    const std::vector<model::Problem> problems = reading_problems(items);
    if (has_changed_ || !problems.empty()) {
      // A checkpoint may be deleted or overwritten while it is being read, and that must not be reported as damage.
      const checkpoint::SecondLook look = CKPTDB_TRY(checkpoint::look_again(survey_, layout_, problems));
      if (has_changed_ || look.motion != checkpoint::Motion::at_rest) return fail_as_changing();
    }
    return items;
  }

  checkpoint::Survey survey_;
  const checkpoint::Layout& layout_;
  ValueRequest request_;
  Workers& workers_;
  std::function<void(CheckpointRead)> on_done_;
  std::deque<ItemSink> sinks_;
  std::atomic<int> parts_left_ = 1;  // Counts start() and each queued part.
  bool has_changed_ = false;
  std::vector<checkpoint::OwnedFile> members_;  // Its files, if it lies in an archive.
  bool is_in_order_ = false;                    // They are compressed, so one thread reads them.
};

}  // namespace

void start_reading_values(checkpoint::Survey survey, const checkpoint::Layout& layout, ValueRequest request,
                          Workers& workers, std::function<void(CheckpointRead)> on_done) {
  std::make_shared<CheckpointReading>(std::move(survey), layout, std::move(request), workers, std::move(on_done))
      ->start();
}

unsigned jobs_for_values(bool is_remote) {
  return std::clamp(2 * parallel::usable_cores(), is_remote ? 24U : 4U, is_remote ? 24U : 48U);
}

CheckpointRead read_values_at(const std::string& checkpoint, const std::string& location,
                              const model::RootOptions& options, ValueRequest request) {
  const RootStorage storage({checkpoint, options});
  checkpoint::Survey survey = CKPTDB_TRY(storage.survey(checkpoint));
  if (request.on_cold && checkpoint::is_cold(survey)) request.on_cold();
  request.is_remote = storage.is_remote();
  request.wants_item = [&](const model::Item& item) { return is_within(item.location, location); };
  CheckpointRead result;
  Workers workers;
  const auto start = [&](std::size_t /*number*/) {
    start_reading_values(std::move(survey), storage.layout(), request, workers,
                         [&](CheckpointRead read) { result = std::move(read); });
  };
  workers.run(1, jobs_for_values(request.is_remote), start, [&] {
    if (request.on_tick) request.on_tick();
  });
  return result;
}

std::vector<model::Problem> reading_problems(const std::vector<ItemRead>& items) {
  std::vector<model::Problem> problems;
  for (const ItemRead& one : items) {
    if (one.values.fault) problems.push_back(*one.values.fault);
    problems.insert(problems.end(), one.unread.begin(), one.unread.end());
  }
  return problems;
}

std::optional<model::Problem> first_value_fault(const std::vector<ItemRead>& items) {
  for (const ItemRead& one : items) {
    if (one.values.fault) return one.values.fault;
    for (std::size_t i = 0; i < one.positions.size(); ++i) {
      const model::Leaf& leaf = one.item.tree->leaves[one.positions[i]];
      const model::Summary& summary = one.values.tensors[i].summary;
      const Amount rank = one.item.tree->type_of(leaf).rank;
      if (model::diverged_count(leaf.role, rank, summary.nan_count, summary.inf_count) == 0) continue;
      return model::make_problem(model::Code::non_finite_weights, one.item.location,
                                 fmt::format("The tensor {} holds NaN or infinity.", leaf.path));
    }
  }
  return std::nullopt;
}

std::optional<model::Problem> first_value_problem(const CheckpointRead& read) {
  if (!read) return model::to_problem(read.error());
  if (std::optional<model::Problem> fault = first_value_fault(*read)) return fault;
  const auto unread = std::ranges::find_if(*read, [](const ItemRead& one) { return !one.unread.empty(); });
  return unread != read->end() ? std::optional(unread->unread.front()) : std::nullopt;
}

}  // namespace ckptdb::analysis
