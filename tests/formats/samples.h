#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace ckptdb::test {

// A small, sound checkpoint that the real library wrote.
struct Sample {
  std::string name;              // It names the tests.
  std::string format;            // Format::id()
  std::string directory;         // In the fixtures.
  std::string file;              // The item's file in that directory, or empty if the directory is the checkpoint.
  std::string data;              // The largest file whose path starts with this holds tensors.
  bool has_unused_tail = false;  // A restore does not need the last bytes of that file.
};

inline std::ostream& operator<<(std::ostream& out, const Sample& sample) { return out << sample.name; }

// Every format needs at least one.
inline std::vector<Sample> format_samples() {
  return {
      {"flax", "flax", "cases/flax-msgpack", "checkpoint_11", "checkpoint_11"},
      {"ocdbt_zarr2", "orbax", "cases/formats/ocdbt-zarr2", "", "ocdbt.process_0/d/", true},
      {"ocdbt_zarr3", "orbax", "cases/formats/ocdbt-zarr3", "", "ocdbt.process_0/d/", true},
      {"zarr2", "orbax", "cases/formats/zarr2", "", "params."},
      {"zarr3", "orbax", "cases/formats/zarr3", "", "params."},
  };
}

}  // namespace ckptdb::test
