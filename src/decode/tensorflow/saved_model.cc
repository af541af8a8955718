#include "decode/tensorflow/saved_model.h"

#include "util/protobuf_file.h"

namespace ckptdb::tensorflow {
namespace {

Result<> read_meta_graph(RangedReader& file, protobuf::Range graph, SavedModel& model) {
  using namespace protobuf;
  constexpr std::size_t kMostAssetsChecked = 1000;
  return for_each_field(file, graph, [&](const Field& field, Range value) -> Result<> {
    model.needs_variables |= field.key == key_of(3, kBytes) && value.length > 0;  // Its saver.
    if (field.key == key_of(6, kBytes) && model.assets.size() < kMostAssetsChecked)
      model.assets.emplace(last_field(CKPTDB_TRY(read_short(file, value)), key_of(2, kBytes)).bytes);
    return {};
  });
}

}  // namespace

Result<SavedModel> read_saved_model(RangedReader& file) {
  using namespace protobuf;
  SavedModel model;
  bool has_graph = false;
  CKPTDB_TRY(for_each_field(file, {0, file.size()}, [&](const Field& field, Range value) -> Result<> {
    // People give this name to a frozen GraphDef, whose first field is a node and not a version.
    if (field.key == key_of(1, kBytes)) return fail(Cause::unsupported, "It is a bare graph, and not a SavedModel");
    if (field.key != key_of(2, kBytes)) return {};
    has_graph = true;
    return read_meta_graph(file, value, model);
  }));
  if (!has_graph) return fail(Cause::truncated, "The file ends before its graph");
  return model;
}

}  // namespace ckptdb::tensorflow
