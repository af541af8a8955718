#pragma once

#include <string>
#include <vector>

#include "decode/hdf5/space.h"

// The B-trees and heaps in which HDF5 keeps what does not fit in an object's header.
namespace ckptdb::hdf5 {

struct Link {
  std::string name;
  Address address;  // kNoAddress for a soft or external link.
};

// The members of a group of the older kind, which h5py writes by default.
Result<std::vector<Link>> read_symbol_table(Space& space, Address tree, Address heap);

// The link messages or attribute messages of an object of the newer kind that has more than a few.
Result<std::vector<std::string>> read_dense_messages(Space& space, Address tree, Address heap);

}  // namespace ckptdb::hdf5
