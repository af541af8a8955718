#include "checkpoint/experiment/files.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "checkpoint/names.h"
#include "checkpoint/tally.h"
#include "decode/json/secret_names.h"
#include "model/experiments/names.h"
#include "model/experiments/places.h"
#include "model/frameworks.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"
#include "util/words.h"

namespace ckptdb::experiment {
namespace {

using storage::Directory;

using model::kTrainerState;

constexpr std::size_t kMostConfigs = 32;
constexpr std::size_t kMostLogs = 10'000;
constexpr int kLevelsInLogTree = 4;
constexpr std::size_t kMostSampledSteps = 10'000;

std::string extension_of(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? "" : lowercase(name.substr(dot + 1));
}

std::string_view stem_of(std::string_view name) { return name.substr(0, name.rfind('.')); }

// These are logs wherever they lie.
std::optional<FileKind> sure_log_kind(std::string_view name) {
  if (name.starts_with('.')) return std::nullopt;
  if (contains(name, ".tfevents.") && !words::kNoEventsExtension.has(extension_of(name))) return FileKind::events;
  if (name.ends_with(".wandb")) return FileKind::wandb;
  if (name.ends_with(".db") && (contains(name, "mlflow") || contains(name, "mlruns"))) return FileKind::mlflow_database;
  return name == kTrainerState ? std::optional(FileKind::trainer_state) : std::nullopt;
}

// Data sets are JSON lines and CSV too, so such a file also needs a log's name or place.
std::optional<FileKind> text_kind(std::string_view name) {
  const std::string extension = extension_of(name);
  if (name.starts_with('.') || contains(name, ".tfevents.")) return std::nullopt;
  if (extension == "csv" || extension == "tsv") return FileKind::csv;
  const bool is_text =
      words::kTableExtension.has(extension) || extension == "json" || words::kTextExtension.has(extension);
  return is_text ? std::optional(FileKind::json_lines) : std::nullopt;
}

bool is_named_log(const storage::Entry& file) {
  return text_kind(file.name) && words::kLog.has_word_of(stem_of(file.name));
}

bool is_unnamed_table(const storage::Entry& file) {
  return words::kTableExtension.has(extension_of(file.name)) && !is_named_log(file) &&
         !words::kData.has_word_of(stem_of(file.name));
}

bool names_data(std::string_view directory) {
  const std::string name = lowercase(name_of(directory));
  return words::kInput.has(name) || words::kData.has(name) || name == "plugins" || words::kSourceTree.has(name) ||
         name == "site-packages" || name == "node_modules";
}

// Where a folder lies, by the names of the directories at and above it.
struct Setting {
  int levels_below_logs = -1;  // -1 outside a directory for logs.
  bool is_among_results = false;

  static Setting of(std::string_view folder) {
    Setting setting;
    for (int level = 0; level < kLevelsInLogTree && !is_top(folder); ++level, folder = parent_of(folder)) {
      const std::string_view name = name_of(folder);
      const bool is_for_logs = model::is_log_directory(name) && (name != "runs" || level == 0);
      const bool is_for_results = words::kResultsDirectory.has_word_of(name) || words::kWorkDirectory.has(name);
      if (!is_for_logs && !is_for_results && names_data(folder)) break;
      if (name_of(parent_of(folder)) == "data" && level == 0 && name != "runs") break;
      setting.is_among_results |= is_for_results || is_for_logs;
      if (is_for_logs && setting.levels_below_logs < 0) setting.levels_below_logs = level;
    }
    return setting;
  }
};

bool is_vouched_for_logs(const Directory& folder) {
  const storage::RootContext& context = folder.context();
  return std::ranges::any_of(context.options.links, [&](const std::string& text) {
    const model::LinkRule rule = model::LinkRule::parse(text);
    const auto is_named = [&](const storage::Entry& file) {
      return text_kind(file.name) && rule.saves_for(child_of(folder.location(), file.name), context.root);
    };
    return rule.saves_for(folder.location(), context.root) || std::ranges::any_of(folder.files(), is_named);
  });
}

// Many tables below a directory for logs are a job's outputs.
bool takes_any_table(const Directory& folder) {
  constexpr std::ptrdiff_t kMostUnnamed = 16;
  const std::ptrdiff_t count = std::ranges::count_if(folder.files(), is_unnamed_table);
  const int levels = count > 0 ? Setting::of(folder.location()).levels_below_logs : -1;
  return levels == 0 || (levels == 1 && count <= kMostUnnamed) || (count > 0 && is_vouched_for_logs(folder));
}

bool is_mlflow_run(const Directory& folder) {
  return folder.file("meta.yaml") != nullptr && folder.subdirectory("metrics") != nullptr &&
         folder.subdirectory("params") != nullptr;
}

// The Trainer saves its whole history in each `checkpoint-N`. The newest may be unfinished, so one more is tried.
const Directory* step_with_trainer_state(const Directory& run) {
  constexpr std::string_view kPrefix = "checkpoint-";
  constexpr std::size_t kMostTried = 2;
  std::vector<std::pair<std::int64_t, Directory*>> steps;
  for (const auto& below : run.subdirectories()) {
    const Amount step =
        below->name().starts_with(kPrefix) ? parse_digits(below->name().substr(kPrefix.size())) : std::nullopt;
    if (step) steps.emplace_back(*step, below.get());
  }
  std::ranges::stable_sort(steps, std::greater(), &decltype(steps)::value_type::first);
  for (std::size_t i = 0; i < std::min(steps.size(), kMostTried); ++i) {
    if (steps[i].second->open() && steps[i].second->file(kTrainerState) != nullptr) return steps[i].second;
  }
  return nullptr;
}

class Finder {
 public:
  explicit Finder(const Directory& folder) : folder_(folder) {}

  FileSet find_configs(bool is_source_tree) && {
    std::vector<std::pair<const storage::Entry*, FileKind>> unnamed;
    for (const storage::Entry& file : folder_.files()) {
      const std::optional<FileKind> kind = config_kind(file.name);
      if (!kind || (file.name == "meta.yaml" && is_mlflow_run(folder_))) continue;
      if (kind == FileKind::gin || model::names_a_config(file.name)) {
        add(folder_, file, *kind, kMostConfigs);
      } else {
        unnamed.emplace_back(&file, *kind);
      }
    }
    add_config_in(open_below(folder_, model::kHydraDirectory));
    add_wandb_config();
    // People copy `llama_7b.yaml` beside their checkpoints. Many such files are a collection, and not this run's
    // config.
    constexpr std::size_t kMostUnnamed = 4;
    if (unnamed.size() <= kMostUnnamed && set_.files.size() + unnamed.size() <= kMostConfigs && !is_source_tree) {
      for (const auto& [file, kind] : unnamed) add(folder_, *file, kind, kMostConfigs);
    }
    return std::move(set_);
  }

  FileSet find_logs() && {
    const bool takes_tables = takes_any_table(folder_);
    for (const storage::Entry& file : folder_.files()) {
      std::optional<FileKind> kind = sure_log_kind(file.name);
      if (!kind && (is_named_log(file) || (takes_tables && is_unnamed_table(file)))) kind = text_kind(file.name);
      if (!kind || file.size == 0) continue;
      add(folder_, file, *kind, kMostLogs);
      const storage::Entry* wal = kind == FileKind::mlflow_database ? folder_.file(file.name + "-wal") : nullptr;
      if (wal != nullptr) add(folder_, *wal, FileKind::mlflow_wal, kMostLogs);
    }
    if (const Directory* step = step_with_trainer_state(folder_))
      add(*step, *step->file(kTrainerState), FileKind::trainer_state, kMostLogs);
    if (is_mlflow_run(folder_)) {
      add(folder_, *folder_.file("meta.yaml"), FileKind::mlflow_meta, kMostLogs);
      add_all_in(open_below(folder_, "metrics"), FileKind::mlflow_metric, kLevelsInLogTree);
      if (!folder_.context().options.no_documents)
        add_all_in(open_below(folder_, "params"), FileKind::mlflow_parameter, kLevelsInLogTree);
    }
    return std::move(set_);
  }

 private:
  // The crawl uses the same listing later, so this costs no call.
  const Directory* open_below(const Directory& parent, std::string_view name) {
    Directory* directory = parent.subdirectory(name);
    if (directory == nullptr || directory->open()) return directory;
    if (model::is_storage_fault(directory->open().error().cause)) set_.errors.push_back(directory->open().error());
    return nullptr;
  }

  void add(const Directory& directory, const storage::Entry& file, FileKind kind, std::size_t most) {
    if (set_.files.size() < most) {
      storage::File handle = directory.handle(file);
      std::string name(relative_to(handle.location(), folder_.location()));
      set_.files.push_back({std::move(name), kind, std::move(handle)});
    } else if (set_.errors.empty()) {
      set_.errors.push_back({Cause::limit,
                             fmt::format("The folder has over {} {}, and the rest are left out", most,
                                         most == kMostConfigs ? "configs" : "logs"),
                             directory.location()});
    }
  }

  // MLflow makes a directory for each part of a name such as `val/loss`.
  void add_all_in(const Directory* directory, FileKind kind, int levels_left) {
    if (directory == nullptr || levels_left < 0) return;
    for (const storage::Entry& file : directory->files()) {
      if (!file.name.starts_with('.')) add(*directory, file, kind, kMostLogs);
    }
    for (const auto& below : directory->subdirectories())
      add_all_in(open_below(*directory, below->name()), kind, levels_left - 1);
  }

  void add_config_in(const Directory* directory) {
    const storage::Entry* file = directory != nullptr ? directory->file("config.yaml") : nullptr;
    if (file != nullptr) add(*directory, *file, FileKind::yaml, kMostConfigs);
  }

  // People delete a run's large `.wandb` file once it is synced. The config of the newest run then stands for it.
  void add_wandb_config() {
    const Directory* wandb = open_below(folder_, model::kWandbDirectory);
    if (wandb == nullptr) return;
    std::string_view newest;
    const auto stamp = [](std::string_view run) { return run.substr(std::min(run.find("run-"), run.size())); };
    for (const auto& run : wandb->subdirectories()) {
      if (stamp(run->name()) > stamp(newest)) newest = run->name();
    }
    const Directory* run = open_below(*wandb, newest);
    if (run != nullptr && !run->first_of("*.wandb")) add_config_in(open_below(*run, "files"));
  }

  const Directory& folder_;
  FileSet set_;
};

}  // namespace

std::optional<FileKind> config_kind(std::string_view name) {
  if (name == "trainer_config") return FileKind::flat_config;
  const std::string extension = extension_of(name);
  if (name.starts_with('.') || !is_one_of(extension, {"json", "yaml", "yml", "toml", "gin"})) return std::nullopt;
  if (json::names_a_secrets_file(name)) return std::nullopt;
  if (extension == "json") return model::names_a_config(name) ? std::optional(FileKind::json) : std::nullopt;
  if (words::kOtherYaml.has_word_of(name)) {
    return std::nullopt;
  }
  if (extension == "gin") return FileKind::gin;
  return extension == "toml" ? FileKind::toml : FileKind::yaml;
}

bool may_be_printed_output(std::string_view name) {
  return words::kTextExtension.has(extension_of(name)) && !Names("metrics tfevents").has_word_of(name);
}

bool has_named_log(const Directory& folder) { return std::ranges::any_of(folder.files(), is_named_log); }

bool may_hold_logs(std::string_view location) {
  const std::string_view name = name_of(location);
  return Setting::of(location).levels_below_logs >= 0 || words::kTrackerDirectory.has(name) ||
         words::kTrackerDirectory.has(name_of(parent_of(location))) || name_of(parent_of(location)) == "runs";
}

bool holds_records(const Directory& folder) {
  const storage::RootContext& context = folder.context();
  if (std::ranges::any_of(folder.files(),
                          [](const storage::Entry& file) { return sure_log_kind(file.name).has_value(); }) ||
      folder.has(model::kHydraDirectory) || folder.has(model::kWandbDirectory) || is_mlflow_run(folder) ||
      step_with_trainer_state(folder) != nullptr ||
      model::is_vouched_experiment(folder.location(), context.root, context.options) || is_vouched_for_logs(folder))
    return true;
  const auto is_text = [](const storage::Entry& file) { return text_kind(file.name) || config_kind(file.name); };
  if (std::ranges::none_of(folder.files(), is_text)) return false;
  const Setting setting = Setting::of(folder.location());
  const auto is_config = [](const storage::Entry& file) {
    return config_kind(file.name) && model::names_a_config(file.name);
  };
  if (setting.levels_below_logs >= 0 && (std::ranges::any_of(folder.files(), is_config) || takes_any_table(folder)))
    return true;
  if (setting.is_among_results) return has_named_log(folder);
  const auto is_plain_log = [](const storage::Entry& file) {
    return is_named_log(file) && words::kPlainLog.has_word_of(stem_of(file.name));
  };
  return model::is_split_directory(folder.name()) && !names_data(parent_of(folder.location())) &&
         std::ranges::any_of(folder.files(), is_plain_log);
}

model::Fingerprint FileSet::fingerprint(const model::RootOptions& options) const {
  checkpoint::Tally tally;
  tally.add_fact(kReadersVersion);
  if (options.no_documents) tally.add_fact("no documents");
  for (const FoundFile& found : files) {
    tally.add(found.file.entry());
    tally.add_fact(found.name);
  }
  for (const Error& error : errors) tally.add_fact(error.location + error.message);
  return tally.fingerprint();
}

FileSet find_files(const Directory& folder, model::Subject subject, bool is_source_tree) {
  const model::RootOptions& options = folder.context().options;
  if (subject == model::Subject::configs)
    return options.no_documents ? FileSet{} : Finder(folder).find_configs(is_source_tree);
  return options.no_logs ? FileSet{} : Finder(folder).find_logs();
}

std::shared_ptr<const NearbySteps::Listed> NearbySteps::list(const std::string& directory) {
  constexpr std::size_t kMostKept = 4096;
  if (const std::scoped_lock lock(mutex_); recent_.contains(directory)) return recent_[directory];
  auto listed = std::make_shared<Listed>();
  Directory listing(context_, directory);
  std::ignore = listing.open();  // The crawl reports a failure.
  const auto add_step = [&](std::string_view name) {
    const Amount step = checkpoint::step_at(child_of(directory, name), context_.options).step;
    if (step) listed->steps.push_back(*step);
  };
  for (const auto& below : listing.subdirectories()) {
    add_step(below->name());
    if (words::kSavesDirectory.has(lowercase(below->name()))) listed->for_saves.push_back(below->location());
    if (words::kSavesDirectory.has(lowercase(listing.name())) && !all_digits(below->name()))
      listed->by_name.emplace(model::telling_part(below->name()), below->location());
  }
  for (const storage::Entry& file : listing.files()) {
    if (layout_.may_be_item_file(file.name)) add_step(file.name);
  }
  const std::scoped_lock lock(mutex_);
  if (recent_.size() == kMostKept) recent_.clear();
  return recent_[directory] = listed;
}

// The search goes up from the log until it has met saves.
std::vector<std::int64_t> NearbySteps::of(const std::string& folder) {
  std::vector<std::int64_t> steps;
  std::vector<std::string> names;
  const auto add = [&](const Listed& listed) { steps.insert(steps.end(), listed.steps.begin(), listed.steps.end()); };
  std::string above = folder;
  for (int level = 0; level <= kLevelsInLogTree; ++level, above = parent_of(above)) {
    const std::shared_ptr<const Listed> listed = list(above);
    add(*listed);
    for (const std::string& directory : listed->for_saves) {
      const std::shared_ptr<const Listed> saves = list(directory);
      add(*saves);
      for (const std::string& name : names) {
        for (auto [one, end] = saves->by_name.equal_range(name); one != end; ++one) add(*list(one->second));
      }
    }
    const bool is_part_of_logs = may_hold_logs(above) || model::is_split_directory(name_of(above));
    if (above.size() <= context_.root.size() || !listed->for_saves.empty() || (!is_part_of_logs && !steps.empty()))
      break;
    if (std::string name = model::telling_part(name_of(above)); !name.empty()) names.push_back(std::move(name));
  }
  std::ranges::sort(steps);
  steps.erase(std::unique(steps.begin(), steps.end()), steps.end());
  if (steps.size() > kMostSampledSteps) steps.erase(steps.begin(), steps.end() - kMostSampledSteps);
  return steps;
}

}  // namespace ckptdb::experiment
