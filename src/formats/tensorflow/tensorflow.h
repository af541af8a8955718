#pragma once

#include <memory>

#include "formats/format.h"

// TensorFlow's bundles, and the graph of a SavedModel. The table of frameworks joins the two into one checkpoint.
namespace ckptdb::tensorflow {

std::unique_ptr<formats::Format> make_format();

}  // namespace ckptdb::tensorflow
