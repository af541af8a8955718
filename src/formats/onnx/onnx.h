#pragma once

#include <memory>

#include "formats/format.h"

// An `.onnx` file, with the files that hold its external data.
namespace ckptdb::onnx {

std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::onnx
