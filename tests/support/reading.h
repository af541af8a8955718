#pragma once

#include <gmock/gmock.h>

#include "checkpoint/locate.h"
#include "model/problem_codes.h"
#include "support/files.h"
#include "support/fixtures.h"
#include "support/memory_source.h"

namespace ckptdb::test {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A checkpoint at `/c`, in memory, to be damaged at will.
class InMemory {
 public:
  InMemory() = default;
  explicit InMemory(const std::string& fixture_path) {
    for (const auto& entry : fs::recursive_directory_iterator(fixture(fixture_path))) {
      if (entry.is_regular_file()) (*this)[fs::relative(entry, fixture(fixture_path))] = read_file(entry);
    }
  }

  std::string& operator[](const std::string& path) { return source_.files["/c/" + path]; }

  void remove(const std::string& prefix) {
    std::erase_if(source_.files, [&](const auto& file) { return file.first.starts_with("/c/" + prefix); });
  }

  // The path of the largest file under `prefix`.
  std::string largest(const std::string& prefix) {
    std::string best;
    for (const auto& [path, content] : source_.files) {
      if (path.starts_with("/c/" + prefix) && (best.empty() || content.size() > (*this)[best].size()))
        best = path.substr(3);
    }
    return best;
  }

  model::Checkpoint read() { return checkpoint::read_at(source_, "/c", {}).value(); }

 private:
  MemorySource source_;
};

inline std::vector<std::string> codes_of(const model::Checkpoint& checkpoint) {
  std::vector<std::string> codes;
  for (const model::Problem& problem : checkpoint.health.problems) codes.emplace_back(to_string(problem.code));
  return codes;
}

inline std::string status_of(const model::Checkpoint& checkpoint) {
  return std::string(to_string(checkpoint.health.status));
}

}  // namespace ckptdb::test
