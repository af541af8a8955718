#include "cli/output/progress_line.h"

#include <unistd.h>

#include <cstdio>
#include <tuple>
#include <utility>

namespace ckptdb::cli {

ProgressLine::ProgressLine(bool is_wanted) : terminal_(is_wanted ? Terminal::of(STDERR_FILENO) : Terminal{}) {}

ProgressLine::~ProgressLine() { wipe(); }

void ProgressLine::wipe() {
  if (std::exchange(has_drawn_, false)) std::ignore = std::fputs("\r\x1b[K", stderr);
}

void ProgressLine::show(std::string_view text) {
  if (!terminal_.width || (has_drawn_ && since_drawn_.seconds() < 0.1)) return;
  std::ignore = std::fputs(("\r" + fit(text, *terminal_.width - 1) + "\x1b[K").c_str(), stderr);
  has_drawn_ = true;
  since_drawn_ = {};
}

}  // namespace ckptdb::cli
