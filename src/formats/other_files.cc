#include "formats/other_files.h"

#include <algorithm>
#include <array>
#include <string>

#include "util/text.h"

namespace ckptdb::formats {
namespace {

// Nobody gives these to a checkpoint, or they belong to another format.
bool is_other_extension(std::string_view extension) {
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

// Side files of saves, and the blobs of stores and caches, which are named by a hash.
bool is_plumbing(std::string_view name) {
  return contains(name, "tfevents") ||
         is_one_of(name, {"checkpoint", "orbax.checkpoint", "metadata", "metrics", "index", "latest", "readme",
                          "license", "makefile", "dockerfile"}) ||
         (name.size() >= 32 && name.find_first_not_of("0123456789abcdef") == std::string_view::npos);
}

}  // namespace

bool is_for_other_things(std::string_view name) {
  if (name.starts_with('.') || name.starts_with('_')) return true;
  const std::string lower = lowercase(name);
  const std::size_t dot = lower.rfind('.');
  return is_plumbing(lower) ||
         (dot != std::string::npos && is_other_extension(std::string_view(lower).substr(dot + 1)));
}

}  // namespace ckptdb::formats
