#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "decode/tensorflow/bundle.h"

// `tf.train.Checkpoint` stores the graph of the objects that it saved. A tensor's key is only the shortest of its paths
// in that graph, and often leads through an optimizer, so the graph is what tells a weight from a slot.
namespace ckptdb::tensorflow {

constexpr std::string_view kObjectGraphKey = "_CHECKPOINTABLE_OBJECT_GRAPH";

// What is known about one tensor of a bundle.
struct Variable {
  std::string path;       // From the root, and through no optimizer where there is such a path. It may be empty.
  std::string full_name;  // The name that the program gave it, which need not be unique.
  bool is_optimizer_state = false;
  bool is_trained = false;  // An optimizer lists it, or has a slot for it.
  bool counts_updates = false;
  std::string slot{};
  std::optional<std::size_t> weight{};  // The position of the tensor that this one is a slot for.
};

struct ObjectGraph {
  std::vector<Variable> variables;  // One for each tensor of the bundle.
  bool has_optimizer = false;
};

// Whether an optimizer's variable of this name counts its updates.
bool is_count_of_updates(std::string_view name);

// `stored` is the stored form of the string tensor kObjectGraphKey.
Result<ObjectGraph> read_object_graph(std::string_view stored, const Bundle& bundle);

}  // namespace ckptdb::tensorflow
