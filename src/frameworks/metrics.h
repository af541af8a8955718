#pragma once

#include <string>

#include "decode/json/json.h"
#include "model/checkpoint.h"

namespace ckptdb::frameworks {

// Adds the numbers at any depth of `metrics`, with nested names joined by `/`.
void add_metrics(json::Value metrics, const std::string& location, model::Checkpoint& checkpoint);

}  // namespace ckptdb::frameworks
