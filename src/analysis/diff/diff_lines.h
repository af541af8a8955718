#pragma once

#include <string>
#include <vector>

#include "analysis/diff/diff.h"

namespace ckptdb::analysis {

// Changes as people read them. A likely rename is one line, not two.
struct DiffLine {
  ChangeKind kind;
  bool is_rename = false;
  std::vector<std::string> groups;  // Roles, or optimizer slots: `param`, `mu`, `nu`.
  std::string name;                 // `layers_{0..5}/mlp/up/kernel`, or empty for all that the groups have.
  std::string detail;               // `[96,10] → [96,100]`
  std::int64_t tensor_count = 0;
};

// `float32[96,10]`, with what is known of either part.
std::string type_and_shape(const LeafRow& tensor);

// With `folds`, one change to many layers, or to a weight and its optimizer slots, takes one line.
std::vector<DiffLine> diff_lines(const Comparison& comparison, bool folds);

}  // namespace ckptdb::analysis
