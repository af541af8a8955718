#pragma once

#include <string_view>

#include "cli/output/terminal.h"
#include "util/clock.h"

namespace ckptdb::cli {

// One line on standard error that is redrawn in place, and wiped at the end. It shows only on a terminal.
class ProgressLine {
 public:
  explicit ProgressLine(bool is_wanted);
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // Draws ten times a second at most.
  void show(std::string_view text);

  // Makes room for other output. The next show() draws the line again.
  void wipe();

 private:
  Terminal terminal_;
  Stopwatch since_drawn_;
  bool has_drawn_ = false;
};

}  // namespace ckptdb::cli
