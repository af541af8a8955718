#include "checkpoint/documents.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "checkpoint/names.h"
#include "decode/json/canonical.h"
#include "formats/json_file.h"
#include "model/problem_codes.h"
#include "storage/local.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::checkpoint {
namespace {

bool is_users_json(const storage::Entry& file) {
  return file.name.ends_with(".json") && !is_one_of(file.name, {"_strings.json", "zarr.json"});
}

using MetricsByName = std::map<std::string, double>;

// `json.dump(..., default=str)` writes a JAX scalar as a string.
std::optional<double> metric_value(json::Value value) {
  if (const auto truth = value.boolean()) return *truth ? 1 : 0;
  const std::optional<std::string_view> text = value.string();
  if (!text) return value.number();
  double number = 0;
  const auto [end, error] = std::from_chars(text->begin(), text->end(), number);
  return error == std::errc{} && end == text->end() ? std::optional(number) : std::nullopt;
}

// False once there are too many.
bool flatten(json::Value value, const std::string& name, MetricsByName& out, std::size_t& name_bytes) {
  const auto below = [&](std::string_view key) {
    return name.empty() ? std::string(key) : fmt::format("{}/{}", name, key);
  };
  name_bytes += name.size();
  if (out.size() == limits::kMetrics || name_bytes > limits::kSideJsonBytes) return false;
  if (const auto number = metric_value(value)) out[name.empty() ? "metric" : name] = *number;
  std::size_t index = 0;
  for (const json::Value element : value.elements()) {
    if (!flatten(element, below(std::to_string(index++)), out, name_bytes)) return false;
  }
  const auto members = json::sorted_members(value);
  return std::all_of(members.begin(), members.end(),
                     [&](const auto& member) { return flatten(member.second, below(member.first), out, name_bytes); });
}

}  // namespace

void Documents::add(std::string name, std::string json, const std::string& location) {
  if (!wanted_) return;
  bytes_ += json.size();
  MemoryGate::admit(bytes_);
  if (json.size() > limits::kDocumentBytes) {
    health_.add_optional({Cause::limit, "The document is over the limit of 1.0 MiB", location});
    return;
  }
  const auto has_name = [&](const model::Document& other) { return other.name == name; };
  if (std::none_of(documents_.begin(), documents_.end(), has_name))
    documents_.push_back({std::move(name), std::move(json)});
}

void Documents::add_file(std::string_view name, const Result<storage::File>& file) {
  if (!wanted_) return;
  const Result<json::Document> document = formats::read_json(file, limits::kDocumentBytes);
  if (!document) return health_.add_optional(document.error());
  if (document->was_cut()) return health_.add_optional({Cause::limit, "The JSON is nested too deep", file->location()});
  add(escape_bytes(name), json::to_redacted(document->root()), file->location());
}

void Documents::add_custom_metadata(std::string name, json::Value metadata, const std::string& location) {
  const json::Value custom = metadata["custom_metadata"].exists() ? metadata["custom_metadata"] : metadata["custom"];
  if (wanted_ && !formats::is_blank(custom)) add(std::move(name), json::to_redacted(custom), location);
}

void Documents::add_json_files(const storage::Directory& directory) {
  std::size_t count = 0;
  for (const storage::Entry& file : directory.files()) {
    if (!wanted_ || !is_users_json(file)) continue;
    if (++count > limits::kDocumentsPerDirectory) {
      return health_.warn(model::Code::limit_exceeded, directory.location(),
                          fmt::format("Only its first {} JSON files are indexed.", limits::kDocumentsPerDirectory));
    }
    add_file(file.name, directory.handle(file));
  }
}

void add_metrics(json::Value metrics, const std::string& location, model::Checkpoint& checkpoint) {
  if (formats::is_blank(metrics)) return;
  MetricsByName by_name;
  for (model::Metric& earlier : checkpoint.metrics) by_name.emplace(std::move(earlier.name), earlier.value);
  if (std::size_t name_bytes = 0; !flatten(metrics, "", by_name, name_bytes)) {
    checkpoint.health.warn(model::Code::limit_exceeded, location,
                           "It has more metrics than the limit; only the first are indexed.");
  }
  checkpoint.metrics.clear();
  for (const auto& [name, value] : by_name) checkpoint.metrics.push_back({name, value});
}

RunFiles::RunFiles(const storage::Directory& run, bool has_metadata_directory) : run_(run) {
  if (!has_metadata_directory || run.context().options.no_documents) return;
  const Result<>& opened =
      metadata_.emplace(run.context(), child_of(run.location(), "metadata"), run.depth() + 1).open();
  metadata_is_unlisted_ = !opened && model::is_storage_fault(opened.error().cause);
}

model::Fingerprint RunFiles::fingerprint() const {
  Tally tally;
  tally.add_fact(fmt::format("{} {} {} {}", kReaderVersion, run_.context().options.no_documents, run_.owner(),
                             metadata_is_unlisted_));
  for (const storage::Entry& file : run_.files()) {
    if (is_users_json(file)) tally.add(file);
  }
  if (metadata_) {
    for (const storage::Entry& file : metadata_->files()) tally.add(file);
  }
  return tally.fingerprint();
}

model::Run RunFiles::read() {
  model::Health health;
  Documents documents(run_.context(), health);
  documents.add_json_files(run_);
  if (metadata_) {
    if (metadata_is_unlisted_) health.add_optional(metadata_->open().error());
    if (metadata_->has("_ROOT_METADATA")) {
      const auto root = formats::read_json(metadata_->find("_ROOT_METADATA"), limits::kSideJsonBytes);
      root ? documents.add_custom_metadata("custom_metadata", root->root(), metadata_->location())
           : health.add_optional(root.error());
    }
    if (metadata_->file("metadata") != nullptr) documents.add_file("custom_metadata", metadata_->find("metadata"));
  }
  return {run_.location(), storage::owner_name(run_.owner()), documents.take(), std::move(health.problems),
          health.met_storage_fault ? std::nullopt : std::optional(fingerprint())};
}

}  // namespace ckptdb::checkpoint
