#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ckptdb::config {

std::string json_string(std::string_view text);

// Writes NaN and the infinities as Python does.
std::string json_real(double number);

// The JSON for a number as YAML and Python spell it: `1e-3`, `.5`, `1_000` or `0xff`. `007` is not one.
std::optional<std::string> json_number(std::string_view text);

// Adds an element or members, which are JSON, to those that are in `list` already.
void append_listed(std::string& list, std::string_view more);

}  // namespace ckptdb::config
