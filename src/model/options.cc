#include "model/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "util/location.h"
#include "util/result.h"
#include "util/text.h"

namespace ckptdb::model {
namespace {

bool has_relative_exclude(const RootOptions& options) {
  return std::ranges::any_of(options.excludes, [](std::string_view glob) {
    return contains(glob.substr(0, glob.find_last_not_of('/')), "/") && !glob.starts_with('/') && !is_url(glob);
  });
}

constexpr std::array kRootOptions = {
    RootOption{.name = "exclude",
               .list = {&RootOptions::excludes, &OptionChanges::excludes},
               .effect = OptionEffect::files_seen,
               .help = "Skip files and directories whose name matches. A GLOB with a slash matches their path",
               .value_name = "GLOB",
               .depends_on_root = has_relative_exclude},
    RootOption{.name = "label",
               .list = {&RootOptions::labels, &OptionChanges::labels},
               .effect = OptionEffect::nothing_scanned,
               .help = "Label runs by their path under the root, like '{team}/{project}'",
               .value_name = "PATTERN"},
    RootOption{.name = "role",
               .list = {&RootOptions::roles, &OptionChanges::roles},
               .effect = OptionEffect::checkpoint_rows,
               .help = "Assign ROLE to the leaves whose path matches GLOB. With ITEM:GLOB, only in items of that name. "
                       "The first match wins",
               .value_name = "GLOB=ROLE"},
    RootOption{.name = "steps",
               .list = {&RootOptions::steps, &OptionChanges::steps},
               .effect = OptionEffect::checkpoint_rows,
               .help = "Treat the number in names that match as a training step, as in 'ppo_networks_*'",
               .value_name = "GLOB"},
    RootOption{.name = "experiments",
               .list = {&RootOptions::experiments, &OptionChanges::experiments},
               .effect = OptionEffect::files_seen,
               .help = "Treat the directories that match as experiments, as in 'outputs/*/*'",
               .value_name = "GLOB",
               .depends_on_root = [](const RootOptions& options) { return !options.experiments.empty(); }},
    RootOption{.name = "link",
               .list = {&RootOptions::links, &OptionChanges::links},
               .effect = OptionEffect::files_seen,
               .help = "Say where a run's logs and configs are, as in 'checkpoints/{name}=tb_logs/{name}'",
               .value_name = "SAVES=LOGS",
               .depends_on_root = [](const RootOptions& options) { return !options.links.empty(); }},
    RootOption{.name = "formats",
               .list = {&RootOptions::formats, &OptionChanges::formats},
               .effect = OptionEffect::checkpoint_rows,
               .help = "Read only these formats, separated by commas (default: all)",
               .value_name = "LIST"},
    RootOption{.name = "unpack",
               .list = {&RootOptions::unpack, &OptionChanges::unpack},
               .effect = OptionEffect::files_seen,
               .help = "Read through compressed tars of up to this size (default: 1G). Nothing is written to disk",
               .value_name = "SIZE"},
    RootOption{.name = "one-file-system",
               .flag = {&RootOptions::one_file_system, &OptionChanges::one_file_system},
               .effect = OptionEffect::files_seen,
               .help = "Stay on the root's file system",
               .opposite = "no-one-file-system",
               .letter = 'x',
               .depends_on_root = [](const RootOptions& options) { return options.one_file_system; }},
    RootOption{.name = "follow-symlinks",
               .flag = {&RootOptions::follow_symlinks, &OptionChanges::follow_symlinks},
               .effect = OptionEffect::files_seen,
               .help = "Follow symlinks that lead out of the root",
               .opposite = "no-follow-symlinks"},
    RootOption{.name = "no-documents",
               .flag = {&RootOptions::no_documents, &OptionChanges::no_documents},
               .effect = OptionEffect::checkpoint_rows,
               .help = "Store no configs or custom metadata",
               .opposite = "documents"},
    RootOption{.name = "no-logs",
               .flag = {&RootOptions::no_logs, &OptionChanges::no_logs},
               .effect = OptionEffect::files_seen,
               .help = "Read no training logs",
               .opposite = "logs"},
    RootOption{.name = "anonymous",
               .flag = {&RootOptions::anonymous, &OptionChanges::anonymous},
               .effect = OptionEffect::nothing_scanned,
               .help = "Read a public bucket with no credentials",
               .opposite = "no-anonymous"},
};

// Empty if the option has its default value.
std::string lines_of(const RootOption& option, const RootOptions& options) {
  if (option.flag) return options.*option.flag.value ? fmt::format("{}=true\n", option.name) : "";
  std::string text;
  for (const std::string& value : options.*option.list.value) {
    if (contains(value, "\n")) throw Fatal(fmt::format("--{} cannot hold a newline; match one with ?", option.name));
    text += fmt::format("{}={}\n", option.name, value);
  }
  return text;
}

}  // namespace

RoleRule parse_role_rule(const std::string& text) {
  const std::size_t equals = text.rfind('=');
  const auto role = equals == std::string::npos ? std::nullopt : parse_role(std::string_view(text).substr(equals + 1));
  if (!role)
    throw Fatal(fmt::format("--role '{}': expected GLOB=ROLE or ITEM:GLOB=ROLE, with one of {}", text,
                            joined(kRoleNames, ", ")));
  return {text.substr(0, equals), *role};
}

std::int64_t parse_size(std::string_view option, const std::string& text) {
  double number = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed).ptr;
  const std::string unit = lowercase(end + static_cast<int>(*end == ' '));
  for (const std::string prefix : {"", "k", "m", "g", "t", "p"}) {
    const bool is_unit = unit == prefix || unit == prefix + "b" || (!prefix.empty() && unit == prefix + "ib");
    if (is_unit && number >= 1 && number < 0x1p63) return static_cast<std::int64_t>(number);
    number *= 1024;
  }
  throw Fatal(fmt::format("--{} '{}': expected a size of one byte or more, like 200M, 1.5G or 1T", option, text));
}

std::optional<std::int64_t> most_unpacked_bytes(const RootOptions& options) {
  if (options.unpack.empty()) return std::nullopt;
  return options.unpack.back() == "0" ? 0 : parse_size("unpack", options.unpack.back());
}

std::span<const RootOption> root_options() { return kRootOptions; }

std::string encode(const RootOptions& options) {
  std::string text;
  for (const RootOption& option : kRootOptions) text += lines_of(option, options);
  return text;
}

RootOptions decode_options(std::string_view text) {
  RootOptions options;
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view name = line.substr(0, line.find('='));
    const auto option = std::ranges::find(kRootOptions, name, &RootOption::name);
    if (option == kRootOptions.end()) continue;
    if (option->flag) options.*option->flag.value = true;
    if (option->list) (options.*option->list.value).emplace_back(line.substr(std::min(name.size() + 1, line.size())));
  }
  return options;
}

std::string encode(const OptionChanges& changes) {
  const RootOptions values = with_changes({}, changes);
  std::string text;
  for (const RootOption& option : kRootOptions) {
    const bool is_set =
        option.flag ? (changes.*option.flag.change).has_value() : (changes.*option.list.change).has_value();
    if (!is_set) continue;
    const std::string lines = lines_of(option, values);
    text += lines.empty() ? fmt::format("{}=\n", option.name) : lines;
  }
  return text;
}

RootOptions with_changes(RootOptions options, const OptionChanges& changes) {
  const auto change = [&](const auto& field) {
    options.*field.value = (changes.*field.change).value_or(options.*field.value);
  };
  for (const RootOption& option : kRootOptions) {
    if (option.flag) {
      change(option.flag);
    } else {
      change(option.list);
      std::erase(options.*option.list.value, "");
    }
  }
  return options;
}

RootOptions for_named_path(RootOptions options) {
  options.excludes = options.formats = options.labels = {};
  options.one_file_system = options.no_documents = options.no_logs = false;
  return options;
}

bool must_scan_whole(const RootOptions& before, const RootOptions& after) {
  return std::ranges::any_of(kRootOptions, [&](const RootOption& option) {
    return option.effect != OptionEffect::nothing_scanned && lines_of(option, before) != lines_of(option, after);
  });
}

std::string fingerprint_text(const RootOptions& options) {
  std::string text;
  for (const RootOption& option : kRootOptions) {
    if (option.effect != OptionEffect::checkpoint_rows) continue;
    text += lines_of(option, options);
  }
  return text;
}

bool is_excluded(const std::vector<std::string>& globs, std::string_view root, const std::string& location) {
  return std::any_of(globs.begin(), globs.end(), [&](std::string glob) {
    while (glob.size() > 1 && glob.ends_with('/')) glob.pop_back();
    if (!contains(glob, "/")) return glob_matches(glob, std::string(name_of(location)));
    if (glob.starts_with('/') || is_url(glob)) return glob_matches(glob, location);
    // With `./` in front, `*/tmp` also matches a `tmp` directly in the root.
    const std::string relative(relative_to(location, root));
    return glob_matches(glob, relative) || glob_matches(glob, "./" + relative);
  });
}

}  // namespace ckptdb::model
