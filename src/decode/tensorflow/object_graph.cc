#include "decode/tensorflow/object_graph.h"

#include <algorithm>

#include "util/limits.h"
#include "util/protobuf.h"
#include "util/text.h"

namespace ckptdb::tensorflow {
namespace {

// Many variables may share the names above them, so these bound what a small graph can make us copy.
constexpr std::size_t kLongestPath = 1024;
constexpr std::size_t kMostEdges = 4 * limits::kLeaves;

// Keras 3's optimizers keep the weights that they update under this name.
constexpr std::string_view kTrainedWeights = "_trainable_variables";

class GraphReader {
 public:
  explicit GraphReader(const Bundle& bundle) : bundle_(bundle), graph_{std::vector<Variable>(bundle.tensors.size())} {}

  Result<ObjectGraph> read(std::string_view message) && {
    bool is_sound = true;
    const bool is_message = protobuf::for_each_field(message, [&](const protobuf::Field& node) {
      if (node.key == bytes_key(1) && !is_over_limit()) is_sound &= add_node(node.bytes);
    });
    if (is_over_limit()) return fail(Cause::limit, "The object graph is over the limit on the number of objects");
    const auto is_node = [&](std::uint64_t id) { return id < nodes_.size(); };
    if (!is_message || !is_sound || nodes_.empty() || !std::ranges::all_of(edges_, is_node, &Edge::to) ||
        !std::ranges::all_of(slots_, is_node, &Slot::weight) || !std::ranges::all_of(slots_, is_node, &Slot::state))
      return fail(Cause::corrupt, "The object graph is malformed");
    find_paths();
    find_state_of_optimizers();
    return std::move(graph_);
  }

 private:
  struct Edge {
    std::uint64_t to;
    std::string_view name;
  };
  struct Slot {
    std::uint64_t weight;
    std::uint64_t state;
    std::string_view name;
  };
  struct Node {
    std::size_t first_edge;
    std::size_t edge_count = 0;
    std::optional<std::size_t> tensor{};
    bool is_optimizer = false;
    bool is_reached = false;
    std::size_t parent = 0;
    std::string_view name{};  // In `parent`.
  };

  static constexpr std::uint64_t bytes_key(int number) { return protobuf::key_of(number, protobuf::kBytes); }
  static std::string_view text_at(std::string_view message, int number) {
    return protobuf::last_field(message, bytes_key(number)).bytes;
  }
  static std::uint64_t number_at(std::string_view message, int number) {
    return protobuf::last_field(message, protobuf::key_of(number, protobuf::kVarint)).number;
  }

  [[nodiscard]] bool is_over_limit() const {
    return nodes_.size() > limits::kLeaves || edges_.size() + slots_.size() > kMostEdges;
  }
  [[nodiscard]] std::span<const Edge> edges_of(const Node& node) const {
    return std::span(edges_).subspan(node.first_edge, node.edge_count);
  }
  Variable* variable_at(std::size_t id) { return nodes_[id].tensor ? &graph_.variables[*nodes_[id].tensor] : nullptr; }

  bool add_node(std::string_view message) {
    Node node{edges_.size()};
    const bool is_message = protobuf::for_each_field(message, [&](const protobuf::Field& field) {
      if (is_over_limit()) return;
      if (field.key == bytes_key(1)) edges_.push_back({number_at(field.bytes, 1), text_at(field.bytes, 2)});
      if (field.key == bytes_key(2) && !node.tensor) {
        node.tensor = bundle_.find(text_at(field.bytes, 3));
        if (node.tensor) graph_.variables[*node.tensor].full_name = text_at(field.bytes, 2).substr(0, kLongestPath);
      }
      if (field.key == bytes_key(3)) {
        slots_.push_back({number_at(field.bytes, 1), number_at(field.bytes, 3), text_at(field.bytes, 2)});
        node.is_optimizer = true;
      }
    });
    node.edge_count = edges_.size() - node.first_edge;
    node.is_optimizer |= has_parts_of_optimizer(edges_of(node));
    graph_.has_optimizer |= node.is_optimizer;
    nodes_.push_back(node);
    return is_message;
  }

  // Keras's newer optimizers record no slots, and the older ones have none for plain SGD.
  static bool has_parts_of_optimizer(std::span<const Edge> edges) {
    const auto has = [&](std::string_view name) { return std::ranges::count(edges, name, &Edge::name) > 0; };
    return (has("iter") && has("decay")) || ((has("_iterations") || has("iterations")) && has("_variables"));
  }

  // Goes breadth first, as TensorFlow does, and calls `visit` for each node that is reached for the first time.
  template <typename Follows, typename Visit>
  void spread(std::vector<std::size_t> queue, const Follows& follows, const Visit& visit) {
    for (std::size_t next = 0; next < queue.size(); ++next) {
      for (const Edge& edge : edges_of(nodes_[queue[next]])) {
        Node& below = nodes_[edge.to];
        if (below.is_reached || !follows(edge)) continue;
        below.is_reached = true;
        below.parent = queue[next];
        below.name = edge.name;
        visit(edge.to);
        queue.push_back(edge.to);
      }
    }
  }

  [[nodiscard]] std::string path_to(std::size_t id) const {
    std::string path;
    for (; id != 0; id = nodes_[id].parent) {
      if (path.size() + nodes_[id].name.size() >= kLongestPath) return {};
      path.insert(0, "/").insert(1, nodes_[id].name);
    }
    return path.erase(0, 1);
  }

  void find_paths() {
    nodes_.front().is_reached = true;
    spread(
        {0}, [&](const Edge& edge) { return !nodes_[edge.to].is_optimizer; },
        [&](std::size_t id) {
          if (Variable* variable = variable_at(id)) variable->path = path_to(id);
        });
  }

  // An optimizer owns what only it leads to, but for the weights that it updates.
  void find_state_of_optimizers() {
    std::vector<std::size_t> optimizers;
    std::vector<bool> is_list_of_weights(nodes_.size());
    for (std::size_t id = 0; id < nodes_.size(); ++id) {
      if (!nodes_[id].is_optimizer) continue;
      optimizers.push_back(id);
      for (const Edge& edge : edges_of(nodes_[id])) {
        if (edge.name == kTrainedWeights) is_list_of_weights[edge.to] = true;
        if (Variable* count = is_count_of_updates(edge.name) ? variable_at(edge.to) : nullptr)
          count->counts_updates = true;
      }
    }
    for (std::size_t id = 0; id < nodes_.size(); ++id) {
      if (is_list_of_weights[id])
        std::ranges::for_each(edges_of(nodes_[id]), [&](Edge edge) { mark_trained(edge.to); });
    }
    for (const Slot& slot : slots_) {
      mark_trained(slot.weight);
      if (Variable* state = variable_at(slot.state)) {
        state->is_optimizer_state = true;
        state->slot = slot.name.substr(0, kLongestPath);
        state->weight = nodes_[slot.weight].tensor;
      }
    }
    spread(
        std::move(optimizers), [](const Edge& /*edge*/) { return true; },
        [&](std::size_t id) {
          if (Variable* variable = variable_at(id)) variable->is_optimizer_state |= !variable->is_trained;
        });
  }

  void mark_trained(std::size_t id) {
    if (Variable* weight = variable_at(id)) weight->is_trained = true;
  }

  const Bundle& bundle_;
  ObjectGraph graph_;
  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  std::vector<Slot> slots_;
};

}  // namespace

bool is_count_of_updates(std::string_view name) { return is_one_of(name, {"iter", "iterations", "_iterations"}); }

Result<ObjectGraph> read_object_graph(std::string_view stored, const Bundle& bundle) {
  ByteCursor in(stored);
  const std::uint64_t length = in.varint();
  in.bytes(4);
  const std::string_view message = in.bytes(length);
  if (in.failed()) return fail(Cause::corrupt, "The object graph is shorter than its length says");
  return GraphReader(bundle).read(message);
}

}  // namespace ckptdb::tensorflow
