#include "scan/crawl/crawler.h"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>

#include "checkpoint/experiment/reading.h"
#include "checkpoint/grouping.h"
#include "checkpoint/locate.h"
#include "db/writers/writer.h"
#include "scan/crawl/archive_crawler.h"
#include "scan/crawl/link_plan.h"
#include "scan/crawl/reporters.h"
#include "scan/crawl/shard_share.h"
#include "scan/crawl/sniffer.h"
#include "scan/crawl/trash_tally.h"
#include "storage/archive/archive.h"
#include "storage/archive/compressed_tar.h"
#include "storage/local.h"
#include "storage/open_directories.h"
#include "util/location.h"

namespace ckptdb::scan {
namespace {

using checkpoint::Place;
using storage::Directory;

// A directory outside checkpoints, kept while its children are crawled. It is a run if one of them is a checkpoint.
struct Parent {
  std::unique_ptr<Directory> directory;
  std::optional<std::string> run_directory;
  std::shared_ptr<void> sweep;
  Outline outline;
  std::shared_ptr<Parent> above;
  bool is_ours = true;  // False above --shard-depth, where every shard lists the directory.
  std::atomic<bool> is_known_as_run = false;
  ArchiveVisit* archive = nullptr;
  bool is_crawled_in_order = false;  // Its children are crawled by its own thread.
};

// What lies directly in a folder, and is crawled on its own.
struct Children {
  std::vector<std::unique_ptr<Directory>> directories;
  std::vector<Place> checkpoints;
  ArchiveCrawler::Taken archives;
};

class Crawler {
 public:
  explicit Crawler(const Crawl& job)
      : job_(job), sniffer_(job), layout_(job.context.options, &sniffer_), links_(job.context.root, job.other_roots) {
    for (const model::Link& link : job.known.followed_links) {
      if (!is_within(link.location, job.scope)) links_.add_followed(link);
    }
  }

  Gaps run() && {
    job_.executor.run(guarded(job_.scope, [this] { start(); }), job_.jobs);
    if (!job_.stop && !job_.shard) records_.report_around_scope();
    for (std::vector<model::Link> links; !(links = links_.next_round()).empty();) {
      job_.executor.run(guarded(job_.scope, [&] { follow(links); }), job_.jobs);
    }
    // A followed directory is indexed under its symlink's path, so other links into it now get that path as target.
    for (model::Folder& folder : folders_with_links_) {
      for (model::Link& link : folder.links) {
        if (std::string name = links_.as_crawled(link.target); name != link.location) link.target = std::move(name);
      }
      job_.records.push(std::move(folder), kSmallRecordBytes);
    }
    return gaps_.take();
  }

 private:
  template <typename Function>
  std::unique_ptr<parallel::Task> guarded(std::string location, Function function) {
    return parallel::make_task([this, location = std::move(location), function = std::move(function)]() mutable {
      try {
        const storage::OpenDirectories open_directories;
        if (!job_.stop) function();
      } catch (const std::bad_alloc&) {
        gaps_.add({Cause::limit, "There is not enough memory to index it", location});
      }
    });
  }

  void start() {
    const std::string& scope = job_.scope;
    Result<storage::Entry> entry = job_.context.source->stat(scope);
    if (!entry) return gaps_.add(entry.error());
    std::optional<archive::Turn> turn;
    if (entry->packing() == storage::Packing::streamed) turn.emplace(scope);
    if (entry->kind == storage::Kind::directory) {
      return visit(std::make_unique<Directory>(job_.context, scope, depth_of(scope)), nullptr);
    }
    if (start_in_archive({*job_.context.source, scope, *entry})) return;
    Result<Place> place = place_of_file(std::move(*entry));
    if (!place) return gaps_.add(place.error());
    share_.note_file_as_root(scope);
    if (share_.owns(scope)) visit_checkpoint(std::move(*place), nullptr);
  }

  // Returns false unless the scope is an archive.
  bool start_in_archive(const storage::File& file) {
    const bool was_item =
        job_.known.checkpoints.find(job_.scope) != nullptr && !job_.known.archives.contains(job_.scope);
    if (was_item || !archive::is_named_like_archive(file.entry().name)) return false;
    const ArchiveKind kind = share_.owns(job_.scope) ? archives_.visit(file) : ArchiveKind::folder;
    if (kind == ArchiveKind::none) return false;
    share_.note_file_as_root(job_.scope);
    if (kind == ArchiveKind::checkpoint) report_run(std::string(parent_of(job_.scope)), nullptr);
    return true;
  }

  // Sniffing would open the file, so a format that reproduces the indexed fingerprint is trusted instead.
  Result<Place> place_of_file(storage::Entry entry) {
    Place place{&job_.context, job_.scope, nullptr, std::make_unique<storage::Entry>(std::move(entry))};
    if (const db::KnownRows::Row* known = job_.known.checkpoints.find(job_.scope)) {
      for (const auto& format : layout_.formats()) {
        place.file_format = format.get();
        checkpoint::Survey survey = checkpoint::survey(std::move(place), layout_);
        place = std::move(survey.place);
        if (known->fingerprint == survey.tally.fingerprint()) return place;
      }
    }
    return checkpoint::open_place(job_.context, job_.scope, layout_);
  }

  void follow(const std::vector<model::Link>& links) {
    for (const model::Link& link : links) {
      spawn_visit(std::make_unique<Directory>(job_.context, link.location, depth_of(link.location)), nullptr);
    }
  }

  [[nodiscard]] std::size_t depth_of(const std::string& location) const {
    return depth_under(location, job_.context.root);
  }

  [[nodiscard]] bool is_ours(const std::string& location, const Parent* parent) const {
    return (parent != nullptr && parent->is_ours) || share_.owns(location);
  }

  void spawn_visit(std::unique_ptr<Directory> directory, std::shared_ptr<Parent> parent) {
    if (parent && parent->is_crawled_in_order) return job_.stop ? void() : visit(std::move(directory), parent);
    std::string location = directory->location();
    job_.executor.spawn(guarded(std::move(location), [this, directory = std::move(directory), parent]() mutable {
      visit(std::move(directory), std::exchange(parent, nullptr));
    }));
  }

  void spawn_checkpoint(Place place, std::shared_ptr<Parent> parent) {
    if (parent && parent->is_crawled_in_order) return job_.stop ? void() : visit_checkpoint(std::move(place), parent);
    std::string location = place.location;
    job_.executor.spawn(guarded(std::move(location), [this, place = std::move(place), parent]() mutable {
      visit_checkpoint(std::move(place), std::exchange(parent, nullptr));
    }));
  }

  void spawn_archive(storage::Entry entry, const std::shared_ptr<Parent>& parent) {
    const std::string location = child_of(parent->directory->location(), entry.name);
    auto work = [this, location, entry = std::move(entry), parent] {
      if (archives_.visit({*job_.context.source, location, entry}) == ArchiveKind::checkpoint)
        report_run(parent->directory->location(), parent.get());
    };
    parent->is_crawled_in_order ? work() : job_.executor.spawn(guarded(location, std::move(work)));
  }

  void visit_archive_top(std::unique_ptr<Directory> top, ArchiveVisit& archive) {
    const auto holder = std::make_shared<Parent>();
    holder->archive = &archive;
    visit(std::move(top), holder);
  }

  void visit(std::unique_ptr<Directory> directory, const std::shared_ptr<Parent>& parent) {
    auto here = std::make_shared<Parent>();
    here->is_ours = (parent && parent->is_ours) || !share_.is_above_split(*directory);
    const bool is_this_shards = is_ours(directory->location(), parent.get());
    if (here->is_ours && !is_this_shards) return;
    if (parent && parent->is_ours) {
      here->sweep = parent->sweep;
    } else if (here->is_ours) {
      here->sweep = expect_walk(*directory);
    }

    if (!directory->open()) {
      if (is_this_shards && experiment::may_hold_logs(directory->location()))
        records_.report_unlisted(directory->location(), directory->open().error());
      return gaps_.add(directory->open().error());
    }
    const Result<bool> is_checkpoint = checkpoint::starts_checkpoint(layout_.facts_of(*directory));
    if (!is_checkpoint) return note_undecided(directory->location(), is_checkpoint.error());
    const bool is_mount_point = is_a_mount_point(*directory, parent.get());
    share_.note_directory(*directory, !here->is_ours, is_mount_point);
    // This row lets a shard keep its checkpoints under a mount point that is unmounted during a later scan.
    if (is_mount_point && !is_this_shards) report_folder({.location = directory->location(), .is_mount_point = true});
    if (!*is_checkpoint) {
      here->archive = parent ? parent->archive : nullptr;
      here->is_crawled_in_order =
          here->archive != nullptr || (directory->archive() != nullptr && directory->archive()->is_streamed);
      here->directory = std::move(directory);
      here->above = parent;
      return visit_folder(here, is_this_shards, is_mount_point);
    }
    if (!is_this_shards) return;
    if (is_mount_point) report_folder({.location = directory->location(), .is_mount_point = true});
    if (!here->is_ours) here->sweep = expect_walk(*directory);
    visit_checkpoint(checkpoint::place_of(std::move(directory)), parent);
  }

  [[nodiscard]] std::shared_ptr<void> expect_walk(const Directory& directory) const {
    return job_.context.source->expect_walk(directory.location(), [&context = job_.context](const std::string& below) {
      return model::is_excluded(context.options.excludes, context.root, below);
    });
  }

  // Before Linux 5.8 only the parent's device shows a mount point, and the scope's parent is not listed.
  [[nodiscard]] bool is_a_mount_point(const Directory& directory, const Parent* parent) const {
    if (directory.archive() != nullptr) return false;
    if (directory.is_mount_point()) return true;
    if (parent != nullptr) return parent->directory->device() != directory.device();
    return job_.known.scope_is_mount_point && directory.location() == job_.scope;
  }

  void visit_folder(const std::shared_ptr<Parent>& here, bool is_this_shards, bool is_mount_point) {
    Directory& directory = *here->directory;
    const std::vector<std::string>& anchors = job_.known.anchors;
    if (directory.was_listed_empty() && std::count(anchors.begin(), anchors.end(), directory.location()) > 0) {
      gaps_.add(&Gaps::empty_anchors, directory.location());
    }
    const formats::Claims& files = layout_.facts_of(directory).files();
    for (const Error& error : files.errors) {
      // The row of an archive that is cut short says so for all its members.
      if (directory.archive() == nullptr || error.cause != Cause::truncated) gaps_.add(error);
    }
    here->outline = Outline::of(directory);
    Children children{.checkpoints = checkpoint::take_places(directory, files.found)};
    records_.visit(here->outline, is_this_shards);
    if (is_this_shards) children.archives = archives_.take_from(directory);
    if (is_this_shards) tally_folder(*here, is_mount_point);
    offer_links(directory);
    here->run_directory = checkpoint::run_directory_in(directory);
    children.directories = directory.take_subdirectories();

    // From here on, other threads read `directory`.
    if (children.archives.had_checkpoint) report_run(directory.location(), here.get());
    if (directory.archive() != nullptr && directory.archive()->is_streamed) put_in_stream_order(children);
    for (auto child = children.directories.rbegin(); child != children.directories.rend(); ++child) {
      if (!links_.is_covered_elsewhere((*child)->location())) spawn_visit(std::move(*child), here);
    }
    for (Place& place : children.checkpoints) {
      if (is_ours(place.location, here.get())) spawn_checkpoint(std::move(place), here);
    }
    for (storage::Entry& archive : children.archives.to_visit) spawn_archive(std::move(archive), here);
  }

  // A compressed tar can only be read forwards, so its members are visited in their order in the stream. The list of
  // directories is a stack, and so is sorted the other way.
  void put_in_stream_order(Children& children) const {
    std::map<const Directory*, std::int64_t> offsets;
    for (const auto& one : children.directories) {
      const auto position = checkpoint::stream_position_of(*job_.context.source, one->location());
      offsets[one.get()] = position ? position->offset : 0;
    }
    std::ranges::sort(children.directories, std::greater(), [&](const auto& one) { return offsets[one.get()]; });
    std::ranges::sort(children.checkpoints, {}, [](const Place& one) { return one.file->detail->position; });
  }

  void tally_folder(const Parent& here, bool is_mount_point) {
    const Directory& directory = *here.directory;
    model::Folder folder = folder_of(directory, layout_, is_mount_point);
    if (here.archive != nullptr && here.archive->location == folder.location) {
      experiment::add_mentions_in_folder(directory, folder.mentions);
      here.archive->top = std::move(folder);
    } else if (folder.needs_row()) {
      report_folder(std::move(folder), &directory);
    }
    report_trash(directory);
  }

  void report_trash(const Directory& directory) {
    if (!directory.has_trash()) return;
    for (model::Folder& folder : tally_trash(directory)) report_folder(std::move(folder));
  }

  void report_folder(model::Folder folder, const Directory* directory = nullptr) {
    // A link's stored target depends on which other links are followed, so an unchanged listing proves nothing.
    const bool must_wait = job_.context.options.follow_symlinks && !folder.links.empty();
    if (must_wait) folder.fingerprint = 0;
    const bool is_unchanged = job_.known.folders.see(folder.location, folder.fingerprint);
    if (directory != nullptr && (must_wait || !is_unchanged) &&
        !experiment::add_mentions_in_folder(*directory, folder.mentions))
      folder.fingerprint = 0;
    if (must_wait) {
      const std::scoped_lock lock(mutex_);
      folders_with_links_.push_back(std::move(folder));
    } else if (!is_unchanged) {
      const std::size_t bytes = kSmallRecordBytes * (1 + folder.links.size() + folder.mentions.size());
      job_.records.push(std::move(folder), bytes);
    }
  }

  void offer_links(const Directory& directory) {
    if (!job_.context.options.follow_symlinks) return;
    for (const auto& [why, entry] : directory.skipped()) {
      if (why != storage::Skipped::Why::link_to_directory) continue;
      links_.offer({child_of(directory.location(), entry.name), entry.detail->link_target});
    }
  }

  void visit_checkpoint(Place place, const std::shared_ptr<Parent>& parent) {
    const std::string run(parent_of(place.location));
    checkpoint::Survey survey = checkpoint::survey(std::move(place), layout_);
    ArchiveVisit* archive = parent ? parent->archive : nullptr;
    if (report_checkpoint(survey)) {
      const bool is_whole_archive = archive != nullptr && archive->location == survey.place.location;
      is_whole_archive ? void(archive->is_checkpoint = true) : report_run(run, parent.get());
    }
    records_.report_inside(survey);
    for (const frameworks::SaveDirectory& own : survey.directories) report_trash(*own.listing);
    if (survey.nested.empty()) return;
    auto holder = std::make_shared<Parent>();
    if (parent) holder->sweep = parent->sweep;
    const storage::ArchiveFacts* around = checkpoint::archive_of(survey);
    holder->is_crawled_in_order = archive != nullptr || (around != nullptr && around->is_streamed);
    for (Place& nested : survey.nested) spawn_checkpoint(std::move(nested), holder);
  }

  // Returns false if the checkpoint turned out to be gone.
  bool report_checkpoint(const checkpoint::Survey& survey) {
    const std::string& location = survey.place.location;
    db::KnownRows::Row* known = job_.known.checkpoints.find(location);
    for (const Error& error : survey.errors) gaps_.add(&Gaps::unseen_in_checkpoints, error.location);
    if (known == nullptr || !survey.errors.empty() || known->fingerprint != survey.tally.fingerprint()) {
      const MemoryGate gate;
      Result<model::Checkpoint> record = checkpoint::read_when_steady(survey, layout_);
      if (!record) {
        gaps_.add(record.error());
        return false;
      }
      if (record->health.met_storage_fault) gaps_.add_storage_fault();
      ++job_.progress.checkpoints_read;
      db::make_ready_to_store(*record);
      const std::size_t bytes = record->memory_bytes();
      job_.records.push(std::move(*record), bytes);
    }
    if (known != nullptr) known->was_seen = true;
    ++job_.progress.checkpoints;
    job_.progress.bytes += survey.tally.files.bytes;
    return true;
  }

  void report_run(const std::string& location, Parent* parent) {
    if (parent == nullptr || !parent->directory) {
      runs_.report_unlisted(location);
    } else if (!parent->is_known_as_run.exchange(true)) {
      runs_.report(*parent->directory, parent->run_directory);
      std::vector<const Outline*> listed;
      for (const Parent* one = parent; one != nullptr && one->directory; one = one->above.get())
        listed.push_back(&one->outline);
      records_.report_run(location, listed);
    }
  }

  void note_undecided(const std::string& location, Error error) {
    if (error.location != location) error.message += " (" + std::string(relative_to(error.location, location)) + ")";
    error.location = location;
    gaps_.add(std::move(error));
  }

  const Crawl& job_;
  RememberingSniffer sniffer_;
  checkpoint::Layout layout_;
  LinkPlan links_;
  GapLog gaps_;
  ShardShare share_{job_, gaps_};
  RecordReporter records_{job_, layout_, gaps_};
  RunReporter runs_{job_, layout_, gaps_, records_};
  ArchiveCrawler archives_{job_, layout_, sniffer_, gaps_, std::bind_front(&Crawler::visit_archive_top, this)};

  std::mutex mutex_;  // Guards folders_with_links_.
  std::vector<model::Folder> folders_with_links_;
};

}  // namespace

model::Folder folder_of(const Directory& directory, const checkpoint::Layout& layout, bool is_mount_point) {
  checkpoint::Tally tally;
  tally.add(directory, layout);
  if (is_mount_point) tally.add_fact("mount point");
  return {directory.location(), storage::owner_name(directory.owner()),
          tally.files,          std::move(tally.links),
          is_mount_point,       tally.fingerprint()};
}

Gaps crawl(const Crawl& job) { return Crawler(job).run(); }

}  // namespace ckptdb::scan
