#pragma once

#include <gtest/gtest.h>

#include "scan/scan.h"
#include "support/files.h"
#include "support/views.h"
#include "support/watched_source.h"

namespace ckptdb::test {

// An empty directory `root` to put checkpoints in, and an index outside it. Paths given to methods are relative to it.
class ArchiveTest : public testing::Test {
 protected:
  ArchiveTest();

  [[nodiscard]] std::string at(std::string_view path) const;

  // Copies a fixture from cases/. The default is a manager's step: the item `state`, and metrics.
  void put(std::string_view path, std::string_view from = "tiny/1") const;
  void link(std::string_view path, const std::string& target) const;

  // Removes the files that hold the arrays of a default checkpoint.
  void damage(std::string_view path) const;

  // Scans `root` into `db`, unless the request says otherwise, through `hooks`.
  scan::Outcome index(scan::Request request = {});
  scan::Outcome index_only(std::string_view path, const scan::OptionChanges& options = {});

  // The message of the Fatal that index() throws, or nothing.
  std::string failure_of(const scan::Request& request = {});

  // The files that a scan opens, sorted.
  Lines files_read_by(const scan::Request& request = {});

  // Makes one kind of call on one path fail, until `hooks` is cleared.
  void break_call(Call call, std::string_view path, Cause cause = Cause::io);

  // Rows, with `root` written as `~`.
  [[nodiscard]] Lines rows(const std::string& sql) const;
  [[nodiscard]] Lines checkpoints() const { return rows("SELECT checkpoint FROM checkpoints ORDER BY 1"); }
  [[nodiscard]] Lines statuses() const { return rows("SELECT checkpoint, status FROM checkpoints ORDER BY 1"); }
  [[nodiscard]] Lines problems() const { return rows("SELECT location, code FROM problems ORDER BY 1, 2"); }
  [[nodiscard]] Lines removals() const { return rows("SELECT checkpoint, reason FROM removed_checkpoints ORDER BY 1"); }

  // `status|added|changed|unchanged|removed`
  [[nodiscard]] std::string last_scan() const;

  // The present state of a new index, made with no hooks.
  [[nodiscard]] Lines fresh_state(scan::Request request = {}) const;

  // The rows that only one of `db` and `state` has. Empty if they are the same.
  [[nodiscard]] std::string difference_from(const Lines& state) const;

  TempDir scratch;
  std::string root = scratch / "archive";
  std::string db = scratch / "index.sqlite";
  StorageHooks hooks;
  scan::Environment environment;
};

// Runs SQL as a user's own program would, with the right to write.
void execute_in(const std::string& file, const std::string& sql);

// The names in a directory, sorted.
Lines names_in(const std::string& directory);

}  // namespace ckptdb::test
