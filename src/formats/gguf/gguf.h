#pragma once

#include <memory>

#include "formats/format.h"

namespace ckptdb::gguf {

// A `.gguf` file as llama.cpp reads it, or a split set of them.
std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::gguf
