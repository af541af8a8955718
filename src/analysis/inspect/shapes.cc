#include "analysis/inspect/shapes.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "analysis/inspect/name_folding.h"
#include "util/result.h"
#include "util/text.h"

namespace ckptdb::analysis {

std::vector<std::int64_t> extents_of(std::string_view shape) {
  std::vector<std::int64_t> extents;
  for (const std::string_view digits : numbers_in(shape)) extents.push_back(parse_digits(digits).value_or(0));
  return extents;
}

std::string KnownShape::text() const {
  if (whole) return *whole;
  return piece ? "≥ " + *piece : "?";
}

bool KnownShape::differs_from(const KnownShape& other) const {
  if (whole && other.whole) return whole != other.whole;
  if (whole) return other.differs_from(*this);
  if (!piece || (!other.whole && !other.piece)) return false;
  const std::vector<std::int64_t> ours = extents_of(*piece);
  const std::vector<std::int64_t> theirs = extents_of(other.whole ? *other.whole : *other.piece);
  if (ours.size() != theirs.size()) return true;
  return other.whole && !std::equal(ours.begin(), ours.end(), theirs.begin(), std::less_equal());
}

bool is_transpose(std::string_view a, std::string_view b) {
  std::vector<std::int64_t> first = extents_of(a);
  std::vector<std::int64_t> second = extents_of(b);
  std::sort(first.begin(), first.end());
  std::sort(second.begin(), second.end());
  return a != b && first == second;
}

ShapePattern::ShapePattern(const std::string& typed) {
  std::string text = lowercase(typed);
  for (std::size_t at = 0; (at = text.find("×")) != std::string::npos;) text.replace(at, sizeof "×" - 1, ",");
  std::replace(text.begin(), text.end(), 'x', ',');
  std::erase_if(text, [](char c) { return contains("[]() ", {&c, 1}); });
  if (text == "scalar" || (text.empty() && !typed.empty())) return;
  if (text.ends_with(',') && contains(typed, ",")) text.pop_back();  // Python's (512,).

  for (const std::string_view dimension : split(text, ',')) {
    if (dimension == "..." && !last_) {
      last_.emplace();
    } else if (!dimension.empty() && dimension.find_first_not_of("0123456789*?") == std::string_view::npos) {
      (last_ ? *last_ : first_).emplace_back(dimension);
    } else {
      throw Fatal(fmt::format(
          "--shape '{}': expected extents such as 512x64, with * for any one and at most one ... for any number",
          typed));
    }
  }
}

bool ShapePattern::matches(std::string_view shape) const {
  const std::vector<std::string_view> extents = numbers_in(shape);
  if (last_ ? extents.size() < first_.size() + last_->size() : extents.size() != first_.size()) return false;
  const auto fits = [](const std::string& glob, std::string_view extent) {
    return glob_matches(glob, std::string(extent));
  };
  return std::equal(first_.begin(), first_.end(), extents.begin(), fits) &&
         (!last_ || std::equal(last_->rbegin(), last_->rend(), extents.rbegin(), fits));
}

}  // namespace ckptdb::analysis
