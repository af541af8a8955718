#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "frameworks/documents.h"
#include "frameworks/save.h"
#include "model/item_hints.h"
#include "util/text.h"

namespace ckptdb::frameworks {

struct StepName {
  Amount step;
  std::string series;       // The name without its step.
  bool is_certain = false;  // The name alone shows that it is a training step.
};

// 500 for `step-500`, if `prefix` is `step-`.
inline Amount number_after(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) ? parse_digits(name.substr(prefix.size())) : std::nullopt;
}

// What a framework's files say about a directory, weakest first.
enum class Mark : std::uint8_t {
  none,
  model,      // Its files are one model. Steps and saves that lie in it are checkpoints of their own.
  save,       // It is a save or a part of one, and the items under it belong together.
  committed,  // It also has a commit record of its own, so it was saved by a call of its own.
  whole,      // It is all of one save, even where its items have commit records of their own.
};

// How a trainer lays out a save: its markers, step names, commits and side files. The tensors in it are left to a
// formats::Format. A framework has no state, and any thread may call any method. All directories given are open.
class Framework {
 public:
  virtual ~Framework() = default;

  // Names.

  // The name that an unfinished save will have when it is done.
  [[nodiscard]] virtual std::string_view without_temporary_suffix(std::string_view name) const { return name; }

  // Overrules the common rules, for a name that only this framework gives.
  [[nodiscard]] virtual std::optional<StepName> parse_step(std::string_view /*name*/) const { return std::nullopt; }

  // Whether the framework gives this name to a part of a save.
  [[nodiscard]] virtual bool is_item_name(std::string_view /*name*/) const { return false; }

  // Markers.

  [[nodiscard]] virtual Mark mark_of(const storage::Directory& /*directory*/) const { return Mark::none; }

  // Whether the framework would keep a tree of arrays right here, with no list of its leaves.
  [[nodiscard]] virtual bool expects_bare_tree(const storage::Directory& /*directory*/) const { return false; }

  // Whether one directory with Mark::model is a part of another, as a pipeline's text encoder is.
  [[nodiscard]] virtual bool is_component(const storage::Directory& /*model*/,
                                          const storage::Directory& /*below*/) const {
    return false;
  }

  // Whether a file of this name is no document of the user's, or is one that the framework reads itself.
  [[nodiscard]] virtual bool is_own_file(std::string_view /*name*/) const { return false; }

  // The id of the format that all its saves are in, if there is one. With `--formats`, a marked directory without
  // items is a checkpoint only if that format is read.
  [[nodiscard]] virtual std::string_view own_format() const { return {}; }

  // Files that mark a directory. They are looked for where a listing may be too costly.
  [[nodiscard]] virtual std::span<const std::string_view> marker_files() const { return {}; }

  // Commits and side files.

  // Is called for every checkpoint before its items are read, and passes over those that are not its own.
  virtual void read_commit(Save& /*save*/) const {}

  // Says what the layout proves about the item at `location`, just before it is read. Rules go after the user's.
  virtual void hint_item(const Save& /*save*/, std::string_view /*location*/, model::ItemHints& /*hints*/) const {}

  // Like read_commit(), but after the items and the JSON files beside them.
  virtual void read_side_files(Save& /*save*/) const {}

  // The subdirectory of a run in which the framework keeps what concerns all steps, if it has one.
  [[nodiscard]] virtual std::string_view run_directory_name() const { return {}; }

  virtual void read_run_directory(storage::Directory& /*directory*/, Documents& /*documents*/,
                                  model::Health& /*health*/) const {}
};

}  // namespace ckptdb::frameworks
