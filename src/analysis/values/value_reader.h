#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/common/root_storage.h"
#include "decode/values/sketch.h"
#include "model/values.h"

// Reads the values of a checkpoint from storage, in any format.
namespace ckptdb::analysis {

// Receives what `check --deep` learns from one checkpoint. Any thread may call the last two methods.
class Verification {
 public:
  virtual ~Verification() = default;
  virtual void take_record(const model::Checkpoint& record) = 0;
  virtual void count_chunks(std::int64_t chunks) = 0;
  virtual void report(const Error& error) = 0;
};

// Each function may be left empty, and may be called on any thread.
struct ValueRequest {
  std::function<bool(const model::Item& item)> wants_item{};

  // Called once for each tensor that the format can read.
  std::function<bool(const model::Item& item, std::size_t position)> wants_tensor{};

  // Whether earlier readings have covered all the item's tensors that were declined so far.
  std::function<bool(const model::Item& item)> finishes_item{};

  std::function<bool()> should_stop{};
  std::function<void(std::int64_t bytes)> on_bytes{};
  std::function<void()> on_tick{};  // read_values_at() calls it ten times a second, on its caller's thread.
  std::function<void()> on_cold{};  // read_values_at() calls it first if the reading is billed.
  std::size_t sketch_size = 0;      // A power of two, or 0 for no sketches.
  bool is_remote = false;
  Verification* verification = nullptr;  // If it is set, the data is only verified, and gives no values.
};

struct ItemRead {
  model::Item item;
  model::ItemValues values;
  std::vector<std::size_t> positions{};    // In the item's tree, for each of values.tensors.
  std::vector<values::Sketch> sketches{};  // One for each of values.tensors. Empty unless asked for.
  std::vector<model::Problem> unread{};    // What could not be read, though it is not known to be damaged.
  bool was_interrupted = false;            // By a stop or a storage fault, so another try could read more.
};

// The error is Cause::changed if the files changed meanwhile, and Cause::missing if they are gone.
using CheckpointRead = Result<std::vector<ItemRead>>;

// Call it from a task of `workers`. `on_done` may run later, on any worker's thread.
void start_reading_values(checkpoint::Survey survey, const checkpoint::Layout& layout, ValueRequest request,
                          Workers& workers, std::function<void(CheckpointRead)> on_done);

// Reads the items at or under `location` of the checkpoint that starts at `checkpoint`, on all cores.
CheckpointRead read_values_at(const std::string& checkpoint, const std::string& location,
                              const model::RootOptions& options, ValueRequest request = {});

// More threads than this would use more memory, and be no faster.
unsigned jobs_for_values(bool is_remote);

// Why some of the items' tensors have no values.
std::vector<model::Problem> reading_problems(const std::vector<ItemRead>& items);

// Damage, or else weights that are not finite.
std::optional<model::Problem> first_value_fault(const std::vector<ItemRead>& items);

// Like first_value_fault(), but what could not be read is a problem too.
std::optional<model::Problem> first_value_problem(const CheckpointRead& read);

}  // namespace ckptdb::analysis
