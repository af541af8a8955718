#pragma once

#include <array>
#include <memory>
#include <optional>
#include <ranges>
#include <vector>

#include "checkpoint/names.h"
#include "formats/format.h"
#include "frameworks/signs.h"

// Gathers facts about directories, and decides nothing. checkpoint/grouping.h decides from them.
namespace ckptdb::checkpoint {

class DirectoryFacts;

// The formats and options with which one root is read. Threads may share it.
class Layout {
 public:
  // Without a `sniffer`, nothing is remembered about the files that were opened.
  explicit Layout(const model::RootOptions& options, formats::Sniffer* sniffer = nullptr);

  [[nodiscard]] const std::vector<std::unique_ptr<formats::Format>>& formats() const { return formats_; }
  [[nodiscard]] const model::RootOptions& options() const { return options_; }
  [[nodiscard]] const std::vector<model::RoleRule>& role_rules() const { return role_rules_; }

  // The facts stay with the directory, so ask for them before anything is taken out of it.
  DirectoryFacts& facts_of(storage::Directory& directory) const;

  // For a file that the user named, whatever it is called. Returns null if the file is not an item.
  [[nodiscard]] Result<formats::Format*> named_file_format(const storage::File& file) const;

  // These three go by the name alone.
  [[nodiscard]] bool may_be_item_file(std::string_view location,
                                      formats::Likelihood at_least = formats::Likelihood::unlikely) const;
  [[nodiscard]] bool may_be_one_of_parts(std::string_view name) const;
  [[nodiscard]] bool is_formats_own_file(std::string_view name) const;

 private:
  friend class DirectoryFacts;

  model::RootOptions options_;
  std::vector<std::unique_ptr<formats::Format>> formats_;
  std::vector<formats::FileFormat*> file_formats_;
  std::vector<formats::DirectoryFormat*> directory_formats_;
  formats::Sniffer& sniffer_;
  std::vector<model::RoleRule> role_rules_;
};

// How clearly a directory holds the steps of a run.
enum class Steps : std::uint8_t {
  none,
  numbered,  // A checkpoint in the directory has a number in its name, which may count something else.
  certain,   // A subdirectory is a checkpoint, and is named by a step word or by a number alone.
};

// What the name and the listing of one directory show. Each fact is gathered when it is first asked for, and only once,
// so a data set is not listed or opened without need. Only one thread may use the facts at a time.
class DirectoryFacts {
 public:
  DirectoryFacts(storage::Directory& directory, const Layout& layout);

  [[nodiscard]] storage::Directory& listing() const { return directory_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] std::string_view name() const { return directory_.name(); }
  [[nodiscard]] bool is_temporary() const { return is_temporary_; }
  [[nodiscard]] const StepName& step() const { return step_; }

  // A file that only repeats the step of its directory, as in `step_9/model_9.pt`, has none of its own. Nor has a part.
  bool file_has_step(std::string_view name);

  // Whether the directory is named for a step alone, and its numbered files count up from 0 or 1 and were written
  // together, as with `step_9/critic_1.pt` and `critic_2.pt`.
  bool numbers_its_parts();

  // Lists the directory. The facts below are empty if that fails.
  const Result<>& open() { return directory_.open(); }

  [[nodiscard]] auto subdirectories() const {
    return directory_.subdirectories() |
           std::views::transform([this](const auto& below) -> DirectoryFacts& { return layout_.facts_of(*below); });
  }

  // The evidence of which frameworks saved the directory.
  const std::vector<frameworks::FoundSign>& signs();

  // The items among the directory's files.
  const formats::Claims& files();

  // The format that takes the directory itself for an item, by its marker files.
  struct Fit {
    formats::DirectoryFormat* format = nullptr;
    bool is_by_stray_file = false;
  };
  const Result<Fit>& fit(bool is_below_item);

  // The format in which the directory holds a tree of arrays with no list of its leaves, or null.
  formats::DirectoryFormat* bare_tree();

  // steps_in() caches its answer here, because the answer takes the facts of many subdirectories.
  std::optional<Result<Steps>> held_steps;

 private:
  formats::Claims claim_files() const;
  [[nodiscard]] Amount own_step_of(std::string_view name) const;

  storage::Directory& directory_;
  const Layout& layout_;
  bool is_temporary_;
  StepName step_;
  std::optional<std::vector<frameworks::FoundSign>> signs_;
  std::optional<formats::Claims> files_;
  std::optional<bool> numbers_its_parts_;
  std::array<std::unique_ptr<Result<Fit>>, 2> fits_;
  std::optional<formats::DirectoryFormat*> bare_tree_;
};

}  // namespace ckptdb::checkpoint
