#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/experiments/facts.h"

// What the names of directories, logs and settings say about which experiment they belong to.
namespace ckptdb::model {

// A name in lower case without the words that any run may have: `expa` for `ckpt_expA`, and nothing for `tb_logs`.
std::string telling_part(std::string_view name);

// The same for a file, whose extension and split do not count either: `expa` for `expA_train_log.csv`.
std::string telling_stem(std::string_view file_name);

// The same for a series of saves: `expa` for `expA_epoch.pt`.
std::string telling_series(std::string_view series);

// Whether two telling names differ only as `actor` and `critic` do, and not as `fold1` and `fold2`.
bool names_parts_of_one_job(std::string_view one, std::string_view other);

// The nearest directory that holds both. Empty if they lie on different storage.
std::string_view common_ancestor(std::string_view one, std::string_view other);

// The number of directories from `ancestor` down to `location`.
std::size_t levels_below(std::string_view location, std::string_view ancestor);

// The telling names on the way from `ancestor` down to a log. Dates, hosts, versions and a tracker's own names are left
// out.
std::vector<std::string> names_of_log(const LogFacts& log, std::string_view ancestor);

enum class NameFit : std::uint8_t {
  none,
  partial,  // The log's name has the experiment's in it, or the two lie in differently named trees.
  whole,
};
NameFit fit_by_name(const LogFacts& log, std::string_view experiment);

// Whether a setting of this name may say what its job is called, or where it writes.
bool may_name_its_run(std::string_view setting);

// Whether a path, which may be relative or from before a move, means `target`. `base` holds both it and the path's
// file.
bool names_the_place(std::string_view path, std::string_view target, std::string_view base);

// The name under which a path is looked up: the last telling part of it.
std::string key_of_path(std::string_view path);

// What `--link 'checkpoints/{name}=tb_logs/{name}'` vouches for. Both sides are paths under the root, or absolute.
struct LinkRule {
  std::string saves;
  std::string logs;

  // Throws Fatal if the text is malformed.
  static LinkRule parse(const std::string& text);

  // The place of the saves, as a pattern, if `location` lies at or under the place of some logs.
  [[nodiscard]] std::optional<std::string> saves_for(std::string_view location, std::string_view root) const;
};

}  // namespace ckptdb::model
