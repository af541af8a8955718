#include "checkpoint/experiment/reading.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/experiments/names.h"
#include "util/text.h"

namespace ckptdb::experiment {

namespace {

void add_clues_under(json::Value object, const std::string& prefix, std::string& clues) {
  constexpr std::size_t kMostClueBytes = 2048;
  for (const auto& [key, value] : object.members()) {
    const std::string name = prefix + std::string(key);
    if (name.size() < kMostClueBytes) add_clues_under(value, name + '/', clues);
    const std::string_view text = value.string().value_or("");
    if (text.empty() || clues.size() + text.size() > kMostClueBytes || contains(text, "\n") ||
        !model::may_name_its_run(name))
      continue;
    const std::string clue = model::key_of_path(text);
    if (!clue.empty()) clues += (contains(text, "/") ? "/" : "") + clue + '\n';
  }
}

}  // namespace

void add_clues(json::Value settings, std::string& clues) { add_clues_under(settings, "", clues); }

model::Reading start_reading(const storage::Directory& folder, const FileSet& files, model::Subject subject) {
  model::Reading reading{
      .folder = folder.location(), .subject = subject, .fingerprint = files.fingerprint(folder.context().options)};
  for (const FoundFile& found : files.files)
    reading.modified_ms = std::max(reading.modified_ms, found.file.entry().modified_ns / 1'000'000);
  for (const Error& error : files.errors) add_error(reading, error);
  return reading;
}

void add_error(model::Reading& reading, const Error& error) {
  constexpr std::size_t kMostProblems = 20;
  model::Problem problem = model::to_problem(error);
  problem.severity = model::Severity::warning;
  const bool is_first_fault = model::is_storage_fault(error.cause) && reading.fingerprint;
  if (model::is_storage_fault(error.cause)) {
    reading.fingerprint.reset();
    problem.message +=
        fmt::format(" Until then, the folder's {} are not brought up to date.", to_string(reading.subject));
  } else {
    problem.message = error.message + (error.message.ends_with('?') ? "" : ".");
  }
  if (is_first_fault || reading.problems.size() < kMostProblems) reading.problems.push_back(std::move(problem));
}

}  // namespace ckptdb::experiment
