// An HDF5 file, alone or in a zip, from its first byte to the roles of its variables.
#include <cstring>
#include <sstream>

#include "formats/keras/variables.h"
#include "fuzz/small_reads.h"

namespace {

// Without this, no change to a structure that has a checksum would reach its parser.
bool repair_checksum(const ckptdb::Error& error, std::string& content) {
  constexpr std::string_view kStart = "The HDF5 structure at ";
  if (!error.message.starts_with(kStart)) return false;
  std::size_t at = 0;
  std::size_t length = 0;
  std::string word;
  std::istringstream(error.message.substr(kStart.size())) >> at >> word >> word >> length;
  if (at + length + sizeof(std::uint32_t) > content.size()) return false;
  const std::uint32_t sum = ckptdb::hdf5::checksum_of(std::string_view(content).substr(at, length));
  std::memcpy(&content[at + length], &sum, sizeof sum);
  return true;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace ckptdb;
  std::string content(data, size);
  RangedReader file = test::in_small_reads(content);
  for (const char* name : {"a.h5", "a.keras"}) std::ignore = keras::holds_model(file, name);
  Result<keras::WeightsFile> weights = keras::list_weights(std::move(file));
  for (int left = 3; left > 0 && !weights && repair_checksum(weights.error(), content); --left)
    weights = keras::list_weights(test::in_small_reads(content));
  if (!weights) return 0;
  keras::Variables variables{keras::list_variables({&*weights, 1})};
  for (const keras::Variable& one : variables.all) {
    if (!weights->damage && one.dataset->offset && !weights->reader->require(*one.dataset->offset, one.dataset->bytes))
      std::abort();
  }
  if (keras::is_legacy(*weights)) {
    std::ignore = keras::name_listed(*weights, variables);
  } else {
    keras::name_numbered({&*weights, 1}, variables);
  }
  keras::mark_repeated_submodels(variables.all);
  return 0;
}
