#include "checkpoint/run_files.h"

#include <fmt/format.h>

#include "checkpoint/json_files.h"
#include "checkpoint/tally.h"
#include "checkpoint/version.h"
#include "frameworks/registry/registry.h"
#include "storage/local.h"
#include "util/location.h"

namespace ckptdb::checkpoint {

std::vector<const frameworks::Framework*> frameworks_with_run_directory(const storage::Directory& run) {
  std::vector<const frameworks::Framework*> found;
  for (const frameworks::Framework* framework : frameworks::all()) {
    const std::string_view name = framework->run_directory_name();
    if (!name.empty() && run.subdirectory(name) != nullptr) found.push_back(framework);
  }
  return found;
}

RunFiles::RunFiles(const storage::Directory& run, const std::vector<const frameworks::Framework*>& with_run_directory,
                   const Layout& layout)
    : run_(run), layout_(layout) {
  if (run.context().options.no_documents) return;
  for (const frameworks::Framework* framework : with_run_directory) {
    auto directory = std::make_unique<storage::Directory>(
        run.context(), child_of(run.location(), framework->run_directory_name()), run.depth() + 1);
    const bool is_unlisted = !directory->open() && model::is_storage_fault(directory->open().error().cause);
    run_directories_.push_back({framework, std::move(directory), is_unlisted});
  }
}

model::Fingerprint RunFiles::fingerprint() const {
  Tally tally;
  tally.add_fact(fmt::format("{} {} {}", kLayoutVersion, run_.context().options.no_documents, run_.owner()));
  for (const storage::Entry& file : run_.files()) {
    if (is_users_json(file, layout_)) tally.add(file);
  }
  for (const RunDirectory& one : run_directories_) {
    if (one.is_unlisted) tally.add_fact(one.directory->location());
    for (const storage::Entry& file : one.directory->files()) tally.add(file);
  }
  return tally.fingerprint();
}

model::Run RunFiles::read() {
  model::Health health;
  frameworks::Documents documents(run_.context(), health);
  add_json_files(run_, layout_, documents, health);
  for (const RunDirectory& one : run_directories_) {
    if (one.is_unlisted) health.add_optional(one.directory->open().error());
    one.framework->read_run_directory(*one.directory, documents, health);
  }
  return {run_.location(), storage::owner_name(run_.owner()), documents.take(), std::move(health.problems),
          health.met_storage_fault ? std::nullopt : std::optional(fingerprint())};
}

}  // namespace ckptdb::checkpoint
