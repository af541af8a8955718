#pragma once

#include <string>

#include "analysis/common/scope.h"
#include "cli/output/terminal.h"

// For the parts of a command's output that are sentences.
namespace ckptdb::cli {

// Shortens locations by the directory that all of a scope's lie in.
class ShortPaths {
 public:
  explicit ShortPaths(const analysis::Scope& scope);

  [[nodiscard]] std::string operator()(std::string_view location) const;

  // ` in /that/directory`, or nothing if there is none.
  [[nodiscard]] std::string where() const { return base_.empty() ? "" : " in " + base_; }

 private:
  std::string base_;
};

// Any bytes as indented lines, broken at spaces to fit a terminal, each ending in a newline.
std::string paragraph(std::string_view text, std::size_t indent, const output::Terminal& terminal,
                      output::Style style = output::Style::plain);

// A bar of at most `width` columns, in eighths of a column.
std::string share_bar(double share, std::size_t width);

}  // namespace ckptdb::cli
