#include "formats/flax/file_names.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "util/text.h"

namespace ckptdb::flax {
namespace {

// Returns the prefix of a name that Flax made as `<prefix><step>`, where the step may be a float.
std::optional<std::string_view> prefix_of(std::string_view name) {
  if (name.ends_with("_tmp")) return name.substr(0, name.size() - 3);
  if (name.empty() || !is_digit(name.back())) return std::nullopt;
  return name.substr(0, name.find_last_not_of("0123456789.") + 1);
}

// Nobody gives these to a checkpoint, or they belong to another format.
bool is_for_other_things(std::string_view extension) {
  static constexpr auto kSorted = std::to_array<std::string_view>(
      {"7z",    "arrow",    "avi",       "bib",         "bmp",   "bz2",   "c",      "cc",   "cfg",   "cif",
       "conf",  "cpp",      "css",       "csv",         "cu",    "db",    "distcp", "eqx",  "err",   "flac",
       "gguf",  "gif",      "gin",       "gz",          "h",     "h5",    "hdf5",   "html", "ini",   "ipynb",
       "jinja", "jpeg",     "jpg",       "js",          "json",  "jsonl", "lock",   "log",  "md",    "mkv",
       "mov",   "mp3",      "mp4",       "nc",          "npy",   "npz",   "o",      "obj",  "ocdbt", "ogg",
       "onnx",  "out",      "parquet",   "pb",          "pbtxt", "pdb",   "pdf",    "ply",  "png",   "py",
       "pyc",   "pyi",      "rst",       "safetensors", "sh",    "so",    "sqlite", "stl",  "svg",   "tar",
       "tex",   "tfrecord", "tfrecords", "tgz",         "tif",   "tiff",  "toml",   "tsv",  "txt",   "wandb",
       "wav",   "webm",     "webp",      "xml",         "xz",    "yaml",  "yml",    "zip",  "zst"});
  static_assert(std::ranges::is_sorted(kSorted));
  return std::ranges::binary_search(kSorted, extension);
}

// Side files of saves, hidden files, and the blobs of stores and caches, which are named by a hash.
bool is_plumbing(std::string_view name) {
  return name.starts_with('.') || contains(name, "tfevents") ||
         is_one_of(name, {"checkpoint", "orbax.checkpoint", "metadata", "metrics", "index", "latest", "readme",
                          "license", "makefile", "dockerfile"}) ||
         (name.size() >= 32 && name.find_first_not_of("0123456789abcdef") == std::string_view::npos);
}

bool is_numbered_like_step(std::string_view name) {
  const std::optional<std::string_view> prefix = prefix_of(name);
  return prefix && (prefix->empty() || prefix->ends_with('_'));
}

bool speaks_of_weights(std::string_view name) {
  return std::ranges::any_of(std::array{"checkpoint", "ckpt", "step", "epoch", "model", "param", "weight", "state"},
                             [&](std::string_view word) { return contains(name, word); });
}

}  // namespace

bool has_default_name(std::string_view name) { return prefix_of(name) == "checkpoint_"; }

std::string_view without_extension(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  const bool has_extension = dot != std::string_view::npos && dot > 0 && !all_digits(name.substr(dot + 1));
  return has_extension ? name.substr(0, dot) : name;
}

formats::Likelihood likelihood_of(std::string_view name) {
  using formats::Likelihood;
  if (name.starts_with('_') && !name.ends_with(".msgpack")) return Likelihood::none;
  if (has_default_name(name)) return Likelihood::likely;
  const std::string lower = lowercase(name);
  const std::string_view extension =
      std::string_view(lower).substr(std::min(lower.size(), without_extension(lower).size() + 1));
  if (is_one_of(extension, {"msgpack", "mpack", "flax"})) return Likelihood::possible;
  if (is_for_other_things(extension) || is_plumbing(lower)) return Likelihood::none;
  if (is_one_of(extension, {"pt", "pth"})) return Likelihood::unlikely;
  return is_numbered_like_step(lower) || speaks_of_weights(lower) ? Likelihood::possible : Likelihood::unlikely;
}

}  // namespace ckptdb::flax
