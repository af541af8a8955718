#include "scan/crawl/trash_tally.h"

#include "checkpoint/tally.h"
#include "model/trash.h"
#include "storage/local.h"
#include "util/location.h"

namespace ckptdb::scan {
namespace {

void add_own_file(const storage::Entry& file, checkpoint::Tally& tally) {
  if (!file.is_link()) tally.add(file);
}

void add_tree(storage::Directory& directory, checkpoint::Tally& tally) {
  if (!directory.open()) return;
  for (const storage::Entry& file : directory.files()) add_own_file(file, tally);
  for (const auto& below : directory.take_subdirectories()) add_tree(*below, tally);
}

class TrashTally {
 public:
  std::vector<model::Folder> count(storage::Directory& trash) && {
    if (!trash.open()) return {};
    for (const storage::Entry& file : trash.files()) add_own_file(file, rest_);
    for (const auto& batch : trash.subdirectories())
      add_names_in(*batch, batch->name().ends_with(model::kBatchOfRunBelow));
    add_folder(trash.location(), trash.owner(), rest_);
    return std::move(folders_);
  }

 private:
  void add_folder(std::string location, std::uint32_t owner, const checkpoint::Tally& tally) {
    if (tally.files.count == 0) return;
    folders_.push_back({std::move(location), storage::owner_name(owner), tally.files, {}, false, tally.fingerprint()});
  }

  void add_names_in(storage::Directory& directory, bool holds_runs) {
    if (!directory.open()) return;
    for (const storage::Entry& file : directory.files()) {
      checkpoint::Tally own;
      add_own_file(file, file.name.starts_with(model::kBatchFilePrefix) ? rest_ : own);
      add_folder(child_of(directory.location(), file.name), file.owner, own);
    }
    for (const auto& below : directory.subdirectories()) {
      checkpoint::Tally own;
      const bool is_batchs_own = below->name().starts_with(model::kBatchFilePrefix);
      holds_runs && !is_batchs_own ? add_names_in(*below, false) : add_tree(*below, is_batchs_own ? rest_ : own);
      add_folder(below->location(), below->owner(), own);
    }
  }

  std::vector<model::Folder> folders_;
  checkpoint::Tally rest_;
};

}  // namespace

std::vector<model::Folder> tally_trash(const storage::Directory& run) {
  storage::Directory trash(run.context(), child_of(run.location(), model::kTrashName), run.depth() + 1);
  return TrashTally().count(trash);
}

}  // namespace ckptdb::scan
