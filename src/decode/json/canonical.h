#pragma once

#include <map>
#include <string>

#include "decode/json/json.h"

namespace ckptdb::json {

// An object's members by name. If a name is repeated, the last one counts, as in Python.
std::map<std::string_view, Value> sorted_members(Value object);

// Strict, compact JSON with sorted names. A non-finite number becomes the string "NaN", "Infinity" or "-Infinity".
std::string to_canonical(Value value);

// Works like to_canonical, with "[redacted]" in place of what looks like a secret.
std::string to_redacted(Value value);

}  // namespace ckptdb::json
