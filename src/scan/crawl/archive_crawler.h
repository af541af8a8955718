#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "checkpoint/archives.h"
#include "scan/crawl/crawler.h"

// Opens archives for a crawl, and stores the row that stands for each. That row is the folder of the archive's top. It
// also has the bytes that belong to no member, the archive's own problem, and the fingerprint that lets a later scan
// leave the archive closed.
namespace ckptdb::scan {

enum class ArchiveKind : std::uint8_t { none, folder, checkpoint };

// What the crawl of one archive has found. One thread crawls all of it, so that the archive's own row can be stored
// last.
struct ArchiveVisit {
  std::string location;
  model::Folder top{};  // The files directly in the archive, if they are no checkpoint.
  bool is_checkpoint = false;
};

// Any thread may call any method.
class ArchiveCrawler {
 public:
  // Crawls an archive's top directory, and all below it, on the calling thread.
  using VisitTop = std::function<void(std::unique_ptr<storage::Directory>, ArchiveVisit&)>;

  struct Taken {
    std::vector<storage::Entry> to_visit;
    bool had_checkpoint = false;  // An archive that has been visited already is itself a checkpoint.
  };

  ArchiveCrawler(const Crawl& job, const checkpoint::Layout& layout, formats::Sniffer& sniffer, GapLog& gaps,
                 VisitTop visit_top)
      : job_(job), layout_(layout), sniffer_(sniffer), gaps_(gaps), visit_top_(std::move(visit_top)) {}

  // Takes the archives that hold checkpoints out of a folder. A compressed tar is visited while its pages are at hand.
  Taken take_from(storage::Directory& directory);

  ArchiveKind visit(const storage::File& file);

 private:
  Result<ArchiveKind> crawl(const storage::File& file);
  bool note_unread(const storage::File& file, const Error& why);

  const Crawl& job_;
  const checkpoint::Layout& layout_;
  formats::Sniffer& sniffer_;
  GapLog& gaps_;
  VisitTop visit_top_;
};

}  // namespace ckptdb::scan
