#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>

#include <sstream>
#include <string>

#include "decode/logs/log.h"

// Saves and restores what a reader knows at some place in a log. A class takes part through a `serialize` method that
// lists its members. Raise kReadersVersion in checkpoint/experiment/files.h whenever such a list changes.
namespace ckptdb {

template <typename Archive>
void serialize(Archive& archive, Error& error) {
  auto& [cause, message, location] = error;
  archive(cause, message, location);
}

namespace model {

template <typename Archive>
void serialize(Archive& archive, LogHead& head) {
  auto& [started, ended, not_before, purged_from, id, name, ending] = head;
  archive(started, ended, not_before, purged_from, id, name, ending);
}

}  // namespace model

namespace logs {

template <typename Archive>
void serialize(Archive& archive, RowLayout& layout) {
  auto& [step_restarts, has_many_runs, has_loose_rows] = layout;
  archive(step_restarts, has_many_runs, has_loose_rows);
}

template <typename... State>
std::string state_as_bytes(const State&... state) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive{bytes}(state...);
  return std::move(bytes).str();
}

// `bytes` must come from state_as_bytes(), with the same types.
template <typename... State>
void restore_state(std::string bytes, State&... state) {
  std::istringstream stream(std::move(bytes));
  cereal::BinaryInputArchive{stream}(state...);
}

// A reader calls these two with the same arguments: the first before its first record, and the second after its last
// whole one.
template <typename... State>
void resume(const Sink& sink, State&... state) {
  if (!sink.resume_from.empty()) restore_state(sink.resume_from, state...);
}

template <typename... State>
void pause(const Sink& sink, const State&... state) {
  if (sink.on_pause) sink.on_pause(state_as_bytes(state...));
}

}  // namespace logs
}  // namespace ckptdb
