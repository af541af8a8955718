#include "cli/options/command.h"
#include "scan/scan.h"
#include "util/utf8.h"

namespace ckptdb::cli {
namespace {

ExitCode run_forget(const Arguments& arguments) {
  const std::string root = arguments.text("ROOT").value_or("");
  scan::forget(arguments.index_file(), root);
  output::note("Forgot " + printable(root) + ". Its files are untouched.");
  return kDone;
}

}  // namespace

Command forget_command() {
  return {"forget",
          "Drop a root and its history from the index",
          {{"ROOT", "A root, as the `roots` view lists it"}},
          {},
          "ckptdb forget /data/old-cluster",
          run_forget};
}

}  // namespace ckptdb::cli
