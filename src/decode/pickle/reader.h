#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "decode/pickle/document.h"
#include "util/ranged_reader.h"

namespace ckptdb::pickle {

// docs/limits.md lists these for users.
constexpr std::size_t kMostDocumentBytes = std::size_t{256} << 20U;
constexpr std::int64_t kMostOpcodes = std::int64_t{1} << 27;

// PyTorch unpickles the bytes that are passed to this function with no restriction.
constexpr std::string_view kLoadsInnerPickle = "_load_from_bytes";

using OpcodeSet = std::array<bool, 256>;

struct Pickle {
  // After an error, its root is a dict of the containers and objects that were not yet in their places, each under the
  // text that came before it. That tells what kind of thing the pickle holds, but not the true path to anything.
  Document document;
  std::int64_t end = 0;
  std::optional<Error> error;
  std::vector<Ref> globals{};  // All that it names, even if the root does not lead to them.
  OpcodeSet opcodes{};         // Those that it uses.
  bool has_gaps = false;       // It refers back to a value that a Fold has taken, and has None in that place.
};

// Protocols 2 to 5 say so in their first two bytes.
inline bool starts_like_pickle(std::string_view head) {
  return head.size() >= 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

// How much of a pickle to read. To stop before its end gives Cause::limit.
struct Bounds {
  std::int64_t end = std::numeric_limits<std::int64_t>::max();  // A pickle that goes on past it is cut short.
  std::int64_t opcodes = kMostOpcodes;
  std::int64_t fetches = std::numeric_limits<std::int64_t>::max();  // Views asked of the input.
};

// Values that are about to join a list, or keys and values that are about to join a dict.
struct Members {
  const Document& document;
  Ref container;
  std::span<const Ref> refs;
  bool follow_a_gap;  // See Pickle::has_gaps.

  [[nodiscard]] Value operator[](std::size_t index) const { return {document, refs[index]}; }
};

// Returns true if it has taken the members. They then do not join their container, and their memory is used again.
using Fold = std::function<bool(const Members& members)>;

// Reads the pickle that starts at `offset`. Long texts and byte strings are stepped over without being fetched.
Pickle read_pickle(RangedReader& input, std::int64_t offset = 0, Bounds bounds = {}, const Fold& fold = {});

}  // namespace ckptdb::pickle
