#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "decode/pickle/contents.h"

// A TorchScript program, as `torch.jit.save` writes it: a pickle of modules, a pickle of constants, and their code.
namespace ckptdb::torch {

// docs/limits.md lists these for users.
constexpr std::int64_t kMostCodeFileBytes = std::int64_t{64} << 20;
constexpr std::int64_t kMostCodeBytes = std::int64_t{1} << 30;
constexpr std::size_t kMostDeclaredBytes = std::size_t{32} << 20;

// The members that hold the constants' storages start with this, and so do the keys of those storages.
constexpr std::string_view kConstantsFolder = "constants/";

// What the program's code declares. The code is only searched, line by line.
struct ScriptClasses {
  using Parameters = std::set<std::string, std::less<>>;

  std::map<std::string, Parameters, std::less<>> by_name;  // A name is qualified, as in `__torch__.models.Net`.
  std::size_t bytes = 0;

  // `path` is that of the file below `code/`, such as `__torch__/models.py`.
  Result<> add_file(std::string_view path, std::string_view code);
};

// A module's tensors get the keys that they have in its state dict, and a constant gets its name in the code, such as
// `CONSTANTS.c0`. Whatever is no weight is marked as a buffer.
pickle::Contents list_script(const pickle::Document& modules, const pickle::Document& constants,
                             const ScriptClasses& classes);

}  // namespace ckptdb::torch
