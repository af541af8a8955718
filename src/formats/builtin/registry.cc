#include "formats/builtin/registry.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

#include "formats/bundles/bundle_format.h"
#include "formats/dcp/dcp.h"
#include "formats/keras/keras.h"
#include "formats/onnx/onnx.h"
#include "formats/orbax/orbax.h"
#include "formats/tensorflow/tensorflow.h"
#include "util/text.h"

namespace ckptdb::formats {
namespace {

// People may copy a name from `items.format`, such as `zarr3`, which is more specific than a format's id.
std::string id_for(std::string_view typed) {
  const std::string name = lowercase(trimmed(typed));
  if (is_one_of(name, {"ocdbt+zarr2", "ocdbt+zarr3", "zarr2", "zarr3"})) return "orbax";
  if (name == "torchscript") return "torch";
  return name == "msgpack" ? "flax" : name;
}

std::vector<std::string> ids_in(const model::OptionList& lists) {
  std::vector<std::string> ids;
  for (const std::string& list : lists) {
    for (const std::string_view name : split(list, ',')) {
      if (std::string id = id_for(name); !id.empty()) ids.push_back(std::move(id));
    }
  }
  return ids;
}

}  // namespace

std::vector<std::unique_ptr<Format>> make_formats() {
  std::vector<std::unique_ptr<Format>> formats;
  // These two go first, because their items' other files may have names that any format would open.
  formats.push_back(tensorflow::make_format());
  formats.push_back(onnx::make_format());
  // PyTorch goes next. Flax's files may have any name, so Flax would otherwise open PyTorch's files too.
  formats.push_back(make_torch());
  formats.push_back(make_flax());
  formats.push_back(orbax::make_format());
  formats.push_back(make_safetensors());
  formats.push_back(make_gguf());
  formats.push_back(make_npz());
  formats.push_back(make_equinox());
  formats.push_back(dcp::make_format());
  formats.push_back(keras::make_format());
  formats.push_back(make_pickle());
  formats.push_back(bundles::make_stable_baselines());
  formats.push_back(bundles::make_nemo());
  return formats;
}

void check_format_names(const model::OptionList& lists) {
  if (lists.empty()) return;
  std::vector<std::string> known = {"all"};
  for (const auto& format : make_formats()) known.emplace_back(format->id());
  std::ranges::sort(known);
  const auto refuse = [&](std::string_view name) {
    throw Fatal(fmt::format("--formats '{}': expected some of {}", name, joined(known, ", ")));
  };
  const std::vector<std::string> ids = ids_in(lists);
  if (ids.empty()) refuse(lists.front());
  for (const std::string& id : ids) {
    if (!std::ranges::binary_search(known, id)) refuse(id);
  }
}

std::vector<std::unique_ptr<Format>> make_selected_formats(const model::OptionList& lists) {
  std::vector<std::unique_ptr<Format>> formats = make_formats();
  const std::vector<std::string> ids = ids_in(lists);
  if (!ids.empty() && std::ranges::count(ids, "all") == 0) {
    std::erase_if(formats, [&](const auto& format) { return std::ranges::count(ids, format->id()) == 0; });
  }
  return formats;
}

}  // namespace ckptdb::formats
