#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "decode/tensorflow/bundle.h"
#include "formats/value_sink.h"

// Reads the data of a bundle.
namespace ckptdb::tensorflow {

struct OpenBundle {
  Bundle bundle;
  std::map<std::int64_t, storage::File> shards;  // By number. Those that are missing or too short are left out.
};

// Reads only as much of these slices as the sink wants, and so verifies no checksum.
void read_unverified(const OpenBundle& open, const std::vector<const Slice*>& slices, formats::ValueSink& sink);

// Verifies the checksums of all the slices. With a `sink`, which is also `check`, the same reads give it the values,
// and the tensors that it does not want are left out.
void read_verified(const std::shared_ptr<const OpenBundle>& open, formats::DataCheck& check, formats::ValueSink* sink);

// The error for a slice whose bytes have the checksum `crc`, if that is not the stored one.
Result<> verify(const OpenBundle& open, const Slice& slice, std::uint32_t crc);

}  // namespace ckptdb::tensorflow
