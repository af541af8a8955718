#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "decode/hdf5/indexes.h"
#include "decode/hdf5/space.h"

// The groups and datasets of an HDF5 file, as far as h5py writes them. Anything else gives Cause::unsupported.
namespace ckptdb::hdf5 {

constexpr std::size_t kMostDepth = 64;

struct Dataset {
  std::optional<std::string_view> dtype;  // NumPy's name for a type of numbers. It is static.
  std::int64_t element_bytes = 0;
  bool is_text = false;
  bool is_big_endian = false;
  std::vector<std::int64_t> shape;
  std::int64_t bytes = 0;
  Amount offset;              // In the reader's file. None if the elements were never written, or there is an obstacle.
  std::string_view obstacle;  // Why the elements do not lie in one piece, such as "is compressed". It is static.
};

struct Object {
  std::map<std::string, std::vector<std::string>, std::less<>> attributes;  // With their strings, if those are wanted.
  std::optional<Dataset> dataset;
  std::vector<Link> links;
};

// Chooses, by name, the attributes whose strings are read.
using WantsText = bool (*)(std::string_view attribute);

Result<Object> read_object(Space& space, Address address, WantsText wants_text);

// Objects by their paths, such as `a/b`. The root's is empty. Their `links` are only those that were not followed: soft
// and external links, and second names of an object.
using Objects = std::map<std::string, Object, std::less<>>;

Result<Objects> read_objects(Space& space, WantsText wants_text);

}  // namespace ckptdb::hdf5
