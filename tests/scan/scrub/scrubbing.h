#pragma once

#include <gmock/gmock.h>

#include "scan/scrub/scrub.h"
#include "support/archive.h"
#include "support/fixtures.h"
#include "support/weights.h"

namespace ckptdb::test {

class Scrubbing : public ArchiveTest {
 protected:
  // `path` is a directory, which becomes a checkpoint of one safetensors file.
  void save_weights(const std::string& path, const Weights& weights) const {
    write_safetensors(at(path + "/model.safetensors"), weights);
  }

  // `checkpoint|state` for each planned checkpoint, in order.
  Lines scrub(scrub::Request request = {}) {
    request.index_file = db;
    outcome = scrub::scrub(request);
    Lines states;
    for (const scrub::CheckpointOutcome& one : outcome.checkpoints)
      states.push_back(one.location.substr(root.size() + 1) + "|" + std::string(to_string(one.state)));
    return states;
  }

  Lines scrub_again() { return scrub({.selection = {.again_seconds = 0}}); }

  [[nodiscard]] Lines scrubbed() const {
    return rows("SELECT checkpoint FROM checkpoints WHERE scrubbed_at ORDER BY 1");
  }
  [[nodiscard]] Lines digests() const { return rows("SELECT item, keys, digest FROM tensor_values ORDER BY 1, 2"); }
  [[nodiscard]] Lines errors() const {
    return rows("SELECT checkpoint, code FROM findings WHERE severity = 'error' ORDER BY 1, 2");
  }

  scrub::Outcome outcome;
};

}  // namespace ckptdb::test
