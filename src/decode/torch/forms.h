#pragma once

#include "decode/torch/archive.h"

// What archive.cc needs of each form.
namespace ckptdb::torch {

Result<> read_zip(RangedReader& file, Archive& archive);
Result<std::optional<pickle::Pickle>> preview_zip(RangedReader& file, pickle::Bounds bounds);

Result<> read_legacy(RangedReader& file, Archive& archive);
Result<std::optional<pickle::Pickle>> preview_legacy(RangedReader& file, pickle::Bounds bounds);

// Fills in the archive's contents and imports from the saved object.
Result<> list_saved_object(const pickle::Pickle& saved, Archive& archive);

}  // namespace ckptdb::torch
