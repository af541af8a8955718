#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdlib>

#include "support/fixtures.h"
#include "support/program.h"

namespace ckptdb::test {

// Runs commands in a scratch directory, whose ckptdb.sqlite is absent until index() is called.
class Inspecting : public testing::Test {
 protected:
  Finished run(const std::vector<std::string>& arguments, const std::function<void()>& in_child = {}) {
    return run_ckptdb(arguments, [&] {
      ::setenv("TZ", "UTC", 1);
      if (::chdir(scratch.path().c_str()) != 0) ::_exit(127);
      if (in_child) in_child();
    });
  }

  void index(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), "index");
    ASSERT_EQ(run(arguments).exit_code, 0);
  }

  void expect_failure(const std::vector<std::string>& arguments, const std::string& advice) {
    const Finished finished = run(arguments);
    EXPECT_EQ(finished.exit_code, 2);
    EXPECT_EQ(finished.out, "");
    EXPECT_THAT(finished.err, testing::HasSubstr(advice));
  }

  // A lone _METADATA file, with the tree of `cases/tiny` but for one change to its text.
  void write_tiny_metadata(const std::string& name, const std::string& from = "", const std::string& to = "") {
    std::string text = read_file(fixture("cases/tiny/1/state/_METADATA"));
    for (std::size_t at = 0; !from.empty() && (at = text.find(from, at)) != std::string::npos; at += to.size()) {
      text.replace(at, from.size(), to);
    }
    write_file(scratch / name, text);
  }

  static std::string lab(const std::string& path) { return fixture("lab/" + path); }
  static std::ptrdiff_t line_count(const std::string& text) { return std::count(text.begin(), text.end(), '\n'); }

  TempDir scratch;
};

}  // namespace ckptdb::test
