#pragma once

#include <memory>
#include <vector>

#include "formats/format.h"
#include "model/options.h"

// The formats that `--formats` asks for. Each value is a list with commas between its names.
namespace ckptdb::formats {

// Throws Fatal if a name is unknown.
void check_format_names(const model::OptionList& lists);

// In the order of make_formats(). If there are no lists, it gives all.
std::vector<std::unique_ptr<Format>> make_selected_formats(const model::OptionList& lists);

}  // namespace ckptdb::formats
