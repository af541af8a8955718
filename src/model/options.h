#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/role.h"

namespace ckptdb::model {

struct RoleRule {
  std::string glob;  // It may start with `ITEM:`.
  Role role;
};

// Throws Fatal unless `text` is `GLOB=ROLE` or `ITEM:GLOB=ROLE`.
RoleRule parse_role_rule(const std::string& text);

using OptionList = std::vector<std::string>;

template <typename T>
using Plain = T;

// The options that a root remembers from one scan to the next. Each field has a row in root_options().
template <template <typename> typename Field>
struct OptionFields {
  Field<OptionList> excludes{};
  Field<OptionList> labels{};
  Field<OptionList> roles{};
  Field<OptionList> steps{};
  Field<OptionList> experiments{};
  Field<OptionList> links{};
  Field<OptionList> formats{};
  Field<OptionList> unpack{};  // The last value counts.
  Field<bool> one_file_system{};
  Field<bool> follow_symlinks{};
  Field<bool> no_documents{};
  Field<bool> no_logs{};
  Field<bool> anonymous{};

  bool operator==(const OptionFields&) const = default;
};

// The values that a root has.
using RootOptions = OptionFields<Plain>;

// The values that one command was given. Each one that is set replaces what the root remembers.
using OptionChanges = OptionFields<std::optional>;

// K, M, G, T and P are powers of 1024, with or without `B` or `iB`. Throws Fatal, which names `option`.
std::int64_t parse_size(std::string_view option, const std::string& text);

// The value of `--unpack`, if it is set. It may be 0. Throws Fatal if it is no size.
std::optional<std::int64_t> most_unpacked_bytes(const RootOptions& options);

// What a new value of an option changes.
enum class OptionEffect : std::uint8_t {
  nothing_scanned,  // A subdirectory of the root can still be scanned alone.
  files_seen,       // The whole root is scanned.
  checkpoint_rows,  // The whole root is scanned, and every checkpoint in it is read again.
};

template <typename T>
struct OptionField {
  T RootOptions::* value = nullptr;
  std::optional<T> OptionChanges::* change = nullptr;

  explicit operator bool() const { return value != nullptr; }
};

// Describes one option. It has either a `list` or a `flag`.
struct RootOption {
  std::string_view name;  // The same on the command line, in a config file and in the index.
  OptionField<OptionList> list{};
  OptionField<bool> flag{};
  OptionEffect effect;
  std::string_view help;
  std::string_view value_name{};  // What the help calls a list's value.
  std::string_view opposite{};    // The flag that turns a flag off again.
  char letter = 0;
  // Whether the option's value would mean something else if a subdirectory were the root. Null means never.
  bool (*depends_on_root)(const RootOptions&) = nullptr;
};

// All the options, in the order in which they are stored and documented.
std::span<const RootOption> root_options();

// The index stores options as one `name=value` a line. Encoding throws Fatal if a value holds a newline.
std::string encode(const RootOptions& options);
RootOptions decode_options(std::string_view text);

// Has a line for every option that is set, even if it is set to false or to an empty list.
std::string encode(const OptionChanges& changes);

// An empty string in a list is dropped, which is how a user clears the list.
RootOptions with_changes(RootOptions options, const OptionChanges& changes);

// The options for reading a path that the user names. Options that narrow a crawl or what it stores are reset.
RootOptions for_named_path(RootOptions options);

// Whether going from one set of options to the other requires a scan of the whole root.
bool must_scan_whole(const RootOptions& before, const RootOptions& after);

// The options that affect a checkpoint's rows, as text for its fingerprint.
std::string fingerprint_text(const RootOptions& options);

// Whether `--exclude` drops a file or directory under `root`, by its own name or path: its ancestors are not tested.
bool is_excluded(const std::vector<std::string>& globs, std::string_view root, const std::string& location);

}  // namespace ckptdb::model
