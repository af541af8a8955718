#include "util/sort_runs.h"

#include <gtest/gtest.h>

#include <utility>

namespace ckptdb::test {
namespace {

TEST(SortRuns, GivesWhatAStableSortGives) {
  const auto by_first = [](const auto& a, const auto& b) { return a.first < b.first; };
  for (int number = 0; number < 20'000; ++number) {
    std::vector<std::pair<int, int>> values;
    for (int rest = number; rest > 0; rest /= 3) values.emplace_back(rest % 3, rest);
    auto expected = values;
    std::stable_sort(expected.begin(), expected.end(), by_first);
    sort_runs(values, by_first);
    ASSERT_EQ(values, expected);
  }
}

}  // namespace
}  // namespace ckptdb::test
