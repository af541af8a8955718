#include "checkpoint/archives.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "checkpoint/grouping.h"
#include "checkpoint/survey.h"
#include "formats/file_names.h"
#include "formats/tensor_file.h"
#include "model/words.h"
#include "storage/archive/archive.h"
#include "storage/archive/compressed_tar.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::checkpoint {
namespace {

// Bounds the archives that are opened in vain in one directory. A pattern is a name without its digits.
class ArchiveBudget {
 public:
  [[nodiscard]] bool lasts_for(std::string_view name) const {
    constexpr int kMostMisses = 64;
    constexpr int kMissesOfPattern = 8;
    constexpr int kMissesOfDataPattern = 2;
    // A name that suggests saves gets its chance after the others have used up theirs.
    const bool is_for_saves = formats::is_named_for_weights(name) || parse_step(name).is_certain;
    if (misses_ >= (is_for_saves ? 2 : 1) * kMostMisses) return false;
    const auto found = misses_by_pattern_.find(without_digits(name));
    return found == misses_by_pattern_.end() ||
           found->second < (names_a_data_set(name) ? kMissesOfDataPattern : kMissesOfPattern);
  }

  void note(std::string_view name, bool is_hit) {
    int& in_a_row = misses_by_pattern_[without_digits(name)];
    in_a_row = is_hit ? 0 : in_a_row + 1;
    misses_ = is_hit ? std::max(misses_ - 1, 0) : misses_ + 1;
  }

 private:
  static std::string without_digits(std::string_view name) {
    std::string pattern(name);
    std::erase_if(pattern, is_digit);
    return pattern;
  }

  std::map<std::string, int> misses_by_pattern_;
  int misses_ = 0;
};

// Every format looks at the same two ends of a file, which this fetches once. It is for one thread.
class SharedEnds final : public storage::OpenFile {
 public:
  explicit SharedEnds(RangedReader reader) : reader_(std::move(reader)) {}

  Result<> read(std::int64_t offset, std::span<char> out) override {
    CKPTDB_TRY(reader_.read(offset, std::ssize(out))).copy(out.data(), out.size());
    return {};
  }

 private:
  RangedReader reader_;
};

Result<bool> is_claimed_by_a_format(const storage::File& file) {
  const auto ends = std::make_shared<SharedEnds>(CKPTDB_TRY(formats::open_reader(file)));
  const storage::File shared = file.member(file.location(), {.name = file.entry().name, .size = file.size()}, ends);
  return CKPTDB_TRY(Layout(model::RootOptions{}).named_file_format(shared)) != nullptr;
}

// Only a fault of storage leaves the answer open.
Result<bool> unless_storage_failed(Result<bool> answer) {
  return answer || model::is_storage_fault(answer.error().cause) ? std::move(answer) : false;
}

Result<bool> holds_checkpoint(DirectoryFacts& directory) {
  if (!directory.open()) return unless_storage_failed(fail(directory.open().error()));
  if (!directory.files().found.empty() || CKPTDB_TRY(unless_storage_failed(starts_checkpoint(directory)))) return true;
  for (const Error& error : directory.files().errors) CKPTDB_TRY(unless_storage_failed(fail(error)));
  for (DirectoryFacts& below : directory.subdirectories()) {
    if (CKPTDB_TRY(holds_checkpoint(below))) return true;
  }
  bool holds_archive = false;
  formats::Sniffer sniffer;
  find_archives(directory, sniffer, [&](const FoundArchive& /*found*/) { holds_archive = true; });
  return holds_archive;
}

// A fault may hide every checkpoint, so names decide whether the archive matters.
bool fault_may_hide_saves(const storage::ArchiveFacts& archive, const Layout& layout) {
  if (!archive.fault) return false;
  const std::string_view name = name_of(archive.location);
  const std::string_view struck = relative_to(archive.fault_struck, archive.location);
  if (layout.may_be_item_file(archive.fault_struck, formats::Likelihood::likely)) return true;
  if (names_a_data_set(name)) return false;
  const auto names_saves = [](std::string_view one) {
    return words::kTrainingState.has_word_of(one) || words::kOutput.has_word_of(one) || parse_step(one).is_certain;
  };
  return archive.fault->cause == Cause::limit || archive.fault_struck == archive.location || names_saves(name) ||
         std::ranges::any_of(split(struck, '/'), names_saves);
}

// The files in an archive that holds no checkpoints are not worth remembering, so this uses a layout of its own.
Result<bool> is_archive_of_checkpoints(const storage::Directory& parent, const storage::File& file) {
  const Layout layout(parent.context().options);
  const std::unique_ptr<storage::Directory> top = CKPTDB_TRY(open_archive(parent.context(), file, parent.depth() + 1));
  if (!top) return false;
  return fault_may_hide_saves(*top->archive(), layout) ? true : holds_checkpoint(layout.facts_of(*top));
}

std::vector<const storage::Entry*> unclaimed_archives_in(DirectoryFacts& directory) {
  const storage::Directory& listing = directory.listing();
  std::vector<const storage::Entry*> files;
  for (const storage::Entry& file : listing.files()) {
    if (file.size == 0 || !archive::is_named_like_archive(file.name)) continue;
    const bool is_alias = file.is_link() && is_within(file.detail->link_target, listing.context().root) &&
                          archive::is_named_like_archive(name_of(file.detail->link_target));
    const bool is_claimed = std::ranges::binary_search(directory.files().found, file.name, {}, &formats::Claim::name);
    if (!is_alias && !is_claimed) files.push_back(&file);
  }
  return files;
}

// The listing alone shows these, so they cost no request.
Result<> require_worth_opening(const storage::File& file) {
  const storage::Entry& entry = file.entry();
  const bool is_compressed = archive::is_named_like_compressed_tar(entry.name);
  if (entry.detail && entry.detail->archived) return fail(Cause::archived, "It is in cold storage", file.location());
  return is_compressed ? archive::require_small_enough(file) : Result<>();
}

}  // namespace

Result<std::unique_ptr<storage::Directory>> open_archive(const storage::RootContext& context, const storage::File& file,
                                                         std::size_t depth) {
  if (file.entry().kind != storage::Kind::file || !archive::is_named_like_archive(name_of(file.location())))
    return nullptr;
  const Result<archive::Archive> opened = archive::Archive::open(file);
  if (!opened && opened.error().cause == Cause::unsupported) return nullptr;
  if (!opened) return fail(opened.error());
  if (opened->catalogue().is_zip && CKPTDB_TRY(is_claimed_by_a_format(file))) return nullptr;
  auto top = std::make_unique<storage::Directory>(context, file.location(), depth);
  CKPTDB_TRY(top->open());
  // In a bucket, a directory may have the same name.
  return top->archive() != nullptr ? std::move(top) : nullptr;
}

std::string how_archives_are_read(const storage::RootContext& context) {
  // Raise it when the same archive would give other rows.
  constexpr int kVersion = 1;
  static const std::string versions = fmt::format("{} {}", kVersion, reader_versions());
  model::RootOptions options = context.options;
  options.labels = options.unpack = {};
  options.anonymous = false;
  const auto depends_on_root = [&](const model::RootOption& one) {
    return one.depends_on_root != nullptr && one.depends_on_root(options);
  };
  return fmt::format("{} {} {}", versions, model::encode(options),
                     std::ranges::any_of(model::root_options(), depends_on_root) ? context.root : "");
}

bool names_a_data_set(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  return !words::kTrainingState.has_any(words) && !words::kOutput.has_any(words) && !parse_step(name).is_certain &&
         (words::kInput.has_any(words) || words::kDataSet.has_any(words));
}

void find_archives(DirectoryFacts& directory, formats::Sniffer& sniffer,
                   const std::function<void(const FoundArchive&)>& on_found) {
  const std::vector<const storage::Entry*> files = unclaimed_archives_in(directory);
  if (files.empty()) return;
  const storage::Directory& listing = directory.listing();
  const formats::Question question{"archive",
                                   static_cast<std::uint32_t>(hash_of(how_archives_are_read(listing.context())).low)};
  ArchiveBudget budget;
  for (const storage::Entry* entry : files) {
    if (!budget.lasts_for(entry->name)) continue;
    const storage::File file = listing.handle(*entry);
    std::optional<archive::Turn> turn;
    const auto judge = [&](const storage::File& /*file*/) -> Result<bool> {
      if (CKPTDB_TRY(archive::needs_turn(file))) turn.emplace(file.location());
      return is_archive_of_checkpoints(listing, file);
    };
    const Result<> is_worth_it = require_worth_opening(file);
    const Result<bool> answer =
        is_worth_it ? in_file(sniffer.sniff(question, file, judge), file.location()) : fail(is_worth_it.error());
    // An archive that is passed over unopened costs nothing, so only a data set's count against the budget.
    budget.note(entry->name, is_worth_it ? answer.value_or(false) : !names_a_data_set(entry->name));
    if (answer.value_or(true))
      on_found({*entry, answer ? std::nullopt : std::optional(answer.error()), turn.has_value()});
  }
}

std::optional<StreamPosition> stream_position_of(storage::Source& source, const std::string& location) {
  if (std::ranges::none_of(split(parent_of(location), '/'), archive::is_named_like_archive)) return std::nullopt;
  const Result<storage::Entry> entry = source.stat(location);
  if (!entry || entry->packing() != storage::Packing::streamed) return std::nullopt;
  return StreamPosition{entry->detail->archive->outermost, entry->detail->position};
}

}  // namespace ckptdb::checkpoint
