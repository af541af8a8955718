#include <algorithm>
#include <optional>
#include <string>

#include "checkpoint/experiment/reading.h"
#include "checkpoint/names.h"
#include "checkpoint/notes.h"
#include "decode/config/config.h"
#include "decode/config/mentions.h"
#include "decode/json/canonical.h"
#include "decode/json/secret_names.h"
#include "model/words.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::experiment {
namespace {

Result<std::string> config_as_json(FileKind kind, std::string_view text) {
  if (kind == FileKind::yaml) return config::yaml_to_json(text);
  if (kind == FileKind::json) return std::string(text);
  if (contains(text, std::string_view("\0", 1))) return fail(Cause::corrupt, "The file is not UTF-8 text");
  if (kind == FileKind::toml) return config::toml_to_json(text);
  return kind == FileKind::gin ? config::gin_to_json(text) : config::flat_config_to_json(text);
}

// wandb wraps each setting as {"value": ...}, and adds notes of its own.
std::string without_wandb_wrappers(json::Value config) {
  std::string members;
  for (const auto& [name, wrapper] : config.members()) {
    if (name == "_wandb" || !wrapper["value"].exists()) continue;
    if (!members.empty()) members += ',';
    append_json_string(members, name);
    (members += ':') += json::to_canonical(wrapper["value"]);
  }
  return '{' + members + '}';
}

bool is_from_wandb(const FoundFile& found, json::Value config) {
  return found.name.ends_with("/files/config.yaml") || config["wandb_version"].exists() ||
         config["_wandb"]["value"].exists();
}

// The redacted JSON, or none if the file holds no named values.
Result<std::optional<std::string>> read_config(const FoundFile& found) {
  const Buffer text = CKPTDB_TRY(found.file.read_all(limits::kDocumentBytes));
  const std::string converted = CKPTDB_TRY(config_as_json(found.kind, text.view()));
  json::Document config = CKPTDB_TRY(json::Document::parse(converted));
  if (config.was_cut()) return fail(Cause::limit, "The config is nested too deep");
  // To YAML, lines such as `lr=0.1` are one long string.
  if (found.kind == FileKind::yaml && config.root().string()) {
    return fail(Cause::corrupt, "The YAML starts with plain text. A setting needs a colon and then an ordinary space");
  }
  if (config.root().type() != json::Type::object) return std::nullopt;
  if (is_from_wandb(found, config.root())) {
    config = CKPTDB_TRY(json::Document::parse(without_wandb_wrappers(config.root())));
  }
  return json::to_redacted(config.root());
}

// A loop may keep a `best.json` above its `checkpoints`.
std::optional<FileKind> kind_that_may_point(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  const bool is_note =
      words::kInUse.has_any(words) || words::kChosenStep.has_any(words) || words::kSummary.has_any(words);
  if (!is_note || json::names_a_secrets_file(name) || !Names("*.json *.yaml *.yml").has(name)) return config_kind(name);
  return name.ends_with(".json") ? FileKind::json : FileKind::yaml;
}

// A config that does not parse is searched line by line.
void add_mentions_in(const FoundFile& found, const Result<std::optional<std::string>>& json,
                     std::vector<model::Mention>& mentions) {
  if (json && *json) {
    if (const auto parsed = json::Document::parse(**json))
      config::add_mentions(parsed->root(), found.file.location(), mentions);
  } else if (!json && !model::is_storage_fault(json.error().cause)) {
    const Result<Buffer> text = found.file.read_all(limits::kDocumentBytes);
    if (text) config::add_mentions_in_lines(text->view(), found.file.location(), mentions);
  }
}

}  // namespace

bool add_mentions_in_folder(const storage::Directory& folder, std::vector<model::Mention>& mentions) {
  constexpr int kMostConfigsInFolder = 256;
  constexpr std::int64_t kLongestConfigInFolder = 256 * limits::kKiB;
  const auto is_passing = [](const Error& error) { return error.cause == Cause::io || error.cause == Cause::changed; };
  if (words::kInstalledCode.has(folder.location())) return true;
  const Result<> pointers = checkpoint::add_mentions_in_pointer_files(folder, mentions);
  bool is_whole = pointers || !is_passing(pointers.error());
  if (folder.context().options.no_documents) return is_whole;
  std::vector<model::Mention> found;
  int reads_left = kMostConfigsInFolder;
  for (const storage::Entry& entry : folder.files()) {
    const std::optional<FileKind> kind =
        entry.size <= kLongestConfigInFolder ? kind_that_may_point(entry.name) : std::nullopt;
    if (!kind || --reads_left < 0) continue;
    const FoundFile config{entry.name, *kind, folder.handle(entry)};
    const Result<std::optional<std::string>> json = read_config(config);
    is_whole &= json || !is_passing(json.error());
    add_mentions_in(config, json, found);
  }
  // The config may belong to no experiment, so as little of it as possible enters the index.
  std::ranges::copy_if(found, std::back_inserter(mentions), [](const model::Mention& one) {
    const bool is_path =
        contains(one.value, "/") || words::kWeightsFile.has(one.value) || checkpoint::parse_step(one.value).is_certain;
    return one.kind == model::MentionKind::best || all_digits(one.value) || (is_path && !one.value.starts_with("http"));
  });
  return is_whole;
}

model::Reading read_configs(const storage::Directory& folder, const FileSet& files) {
  model::Reading reading = start_reading(folder, files, model::Subject::configs);
  for (const FoundFile& found : files.files) {
    Result<std::optional<std::string>> json = in_file(read_config(found), found.file.location());
    add_mentions_in(found, json, reading.mentions);
    if (json) {
      if (const auto parsed = json::Document::parse(json->value_or("{}"))) add_clues(parsed->root(), reading.clues);
      if (*json) reading.configs.push_back({escape_bytes(found.name), std::move(**json)});
      continue;
    }
    // A file that only might have been a config raises no problem, unless storage failed.
    Error& error = json.error();
    const bool is_named = found.kind == FileKind::gin || model::names_a_config(name_of(found.name));
    if (!model::is_storage_fault(error.cause)) error.message += ". Its settings are left out";
    if (is_named || error.cause == Cause::io || error.cause == Cause::changed) add_error(reading, error);
  }
  return reading;
}

}  // namespace ckptdb::experiment
