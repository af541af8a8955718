#include "storage/archive/compressed_tar.h"

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "decode/zip/member.h"
#include "util/byte_cursor.h"
#include "util/human.h"
#include "util/limits.h"

namespace ckptdb::archive {
namespace {

constexpr std::int64_t kPageBytes = 4 * limits::kKiB;
constexpr std::int64_t kChunkBytes = 64 * limits::kKiB;
constexpr std::size_t kMostPages = 24 * limits::kMiB / kPageBytes;
constexpr std::size_t kMostChunks = 12 * limits::kMiB / kChunkBytes;
constexpr std::int64_t kIdleWindowBytes = 24 * limits::kMiB;
constexpr std::size_t kMostIdle = 6;
constexpr std::int64_t kMostPassesInTurn = 32;

// A tar's identity, and an offset in what it decompresses to.
using Spot = std::pair<Hash, std::int64_t>;

}  // namespace

// All the memory that compressed tars take. Only the thread that has the turn uses it, apart from the queue.
class Workshop {
 public:
  void take(std::pair<std::string, std::int64_t> place) {
    std::unique_lock lock(mutex_);
    const auto mine = waiting_.insert(std::move(place));
    is_free_.wait(lock, [&] { return !is_taken_ && waiting_.begin() == mine; });
    waiting_.erase(mine);
    is_taken_ = true;
    ++turn_;
    repeated_bytes.clear();
  }

  void give_back() {
    // The decompressors that this thread has freed would otherwise stay in its heap.
    if (std::exchange(has_made_decompressor_, false)) ::malloc_trim(0);
    const std::scoped_lock lock(mutex_);
    is_taken_ = false;
    is_free_.notify_all();
  }

  // Pages of earlier turns make room first, and then those of the highest rank.
  void keep_page(const Spot& spot, std::int64_t rank, std::string_view bytes) {
    if (pages_.contains(spot)) return;
    std::optional<Spot> evicted;
    if (pages_.size() >= kMostPages) {
      const auto [turn, lowered_rank, worst] = *by_worth_.begin();
      if (turn == turn_ && -lowered_rank <= rank) return;
      evicted = worst;
      by_worth_.erase(by_worth_.begin());
    }
    replace(pages_, evicted, spot, bytes);
    by_worth_.emplace(turn_, -rank, spot);
  }

  void keep_chunk(const Spot& spot, std::string_view bytes) {
    if (chunks_.contains(spot)) return;
    const bool is_full = chunks_.size() >= kMostChunks;
    replace(chunks_, is_full ? std::optional(chunks_by_age_.front()) : std::nullopt, spot, bytes);
    if (is_full) chunks_by_age_.pop_front();
    chunks_by_age_.push_back(spot);
  }

  // What is at hand from `spot` on, which may be nothing.
  [[nodiscard]] std::string_view find(const Spot& spot) const {
    for (const auto& [kept, unit] : {std::pair{&chunks_, kChunkBytes}, {&pages_, kPageBytes}}) {
      const auto found = kept->find({spot.first, spot.second / unit * unit});
      if (found != kept->end() && spot.second % unit < std::ssize(found->second))
        return std::string_view(found->second).substr(spot.second % unit);
    }
    return {};
  }

  // The idle decompressor that is closest behind `offset`, or a new one.
  Result<std::unique_ptr<Decompressor>> take_decompressor(const CompressedTar& tar, std::int64_t offset) {
    const auto reach = [&](const Idle& one) {
      return one.identity == tar.identity && one.decompressor->position() <= offset ? one.decompressor->position() : -1;
    };
    if (const auto best = std::ranges::max_element(idle_, {}, reach); best != idle_.end() && reach(*best) >= 0) {
      std::unique_ptr<Decompressor> found = std::move(best->decompressor);
      idle_.erase(best);
      return found;
    }
    std::int64_t windows = tar.codec.window_bytes;
    for (const Idle& one : idle_) windows += one.window_bytes;
    for (; !idle_.empty() && (windows > kIdleWindowBytes || idle_.size() >= kMostIdle); idle_.pop_front())
      windows -= idle_.front().window_bytes;
    has_made_decompressor_ = true;
    return Decompressor::make(tar.codec);
  }

  void put_back(const CompressedTar& tar, std::unique_ptr<Decompressor> decompressor) {
    idle_.push_back({tar.identity, tar.codec.window_bytes, std::move(decompressor)});
  }

  std::map<Hash, std::int64_t> repeated_bytes;  // How much of each tar this turn has decompressed after its first pass.

 private:
  struct Idle {
    Hash identity;
    std::int64_t window_bytes;
    std::unique_ptr<Decompressor> decompressor;
  };

  // Each thread has a heap of its own, which would keep what it freed. So new bytes take the memory of the old.
  static void replace(std::map<Spot, std::string>& kept, const std::optional<Spot>& old, const Spot& spot,
                      std::string_view bytes) {
    std::string memory = old ? std::move(kept.extract(*old).mapped()) : std::string();
    kept.emplace(spot, std::move(memory.assign(bytes)));
  }

  std::mutex mutex_;  // Guards the next two.
  std::multiset<std::pair<std::string, std::int64_t>> waiting_;
  bool is_taken_ = false;
  std::condition_variable is_free_;

  std::int64_t turn_ = 0;
  bool has_made_decompressor_ = false;
  std::map<Spot, std::string> pages_;
  std::set<std::tuple<std::int64_t, std::int64_t, Spot>> by_worth_;
  std::map<Spot, std::string> chunks_;  // The latest that were decompressed for a read.
  std::deque<Spot> chunks_by_age_;
  std::deque<Idle> idle_;
};

namespace {

std::mutex workshop_mutex;
std::shared_ptr<Workshop> shared_workshop;  // Guarded by workshop_mutex.
thread_local Workshop* workshop_in_hand = nullptr;

// Headers have fields of zeros among other bytes, which tensors seldom do.
bool looks_like_structure(std::string_view page) {
  std::size_t zero_words = 0;
  for (std::size_t at = 0; at + 8 <= page.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, &page[at], 8);
    zero_words += word == 0 ? 1 : 0;
  }
  return zero_words > 0 && zero_words < page.size() / 8;
}

// The first pass over a tar. Formats keep their metadata at the start of a file, at its end, or in headers between the
// tensors. So the closer a page is to one of those, the lower is its rank, and the longer it is kept.
class FirstPass {
 public:
  FirstPass(const CompressedTar& tar, const storage::File& file, std::unique_ptr<Decompressor> decompressor,
            std::int64_t most_bytes)
      : tar_(tar), file_(file), decompressor_(std::move(decompressor)), most_bytes_(most_bytes) {}

  // As tar::Reader::Fetch. It takes the tar to end where it stops decompressing, and failure() then says why.
  std::string_view fetch(std::int64_t offset, std::int64_t length) {
    wanted_.clear();
    while (std::ssize(wanted_) < length) {
      const std::int64_t in_chunk = offset + std::ssize(wanted_) - (end() - std::ssize(chunk_));
      if (in_chunk < std::ssize(chunk_)) {
        wanted_.append(chunk_, in_chunk, length - wanted_.size());
      } else if (!advance()) {
        break;
      }
    }
    return wanted_;
  }

  Result<> enter(const tar::Member& member) {
    member_start_ = member.offset;
    member_end_ = member.offset + member.bytes;
    structure_bytes_ = 0;
    return member_end_ > most_bytes_ ? fail(too_large()) : Result<>();
  }

  // The checksums lie after the tar's end mark.
  void finish() {
    while (advance()) {
    }
    if (!failure_ && tar_.codec.compression == Compression::gzip) check_gzip_trailer();
  }

  [[nodiscard]] std::int64_t end() const { return decompressor_->position(); }
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

 private:
  [[nodiscard]] Error too_large() const {
    return {Cause::limit, fmt::format("The tar expands to over the limit of {}", human_bytes(most_bytes_))};
  }

  bool advance() {
    if (end() > most_bytes_ && !failure_) failure_ = too_large();
    if (failure_) return false;
    const std::int64_t start = end();
    chunk_.resize(kChunkBytes);
    const Result<std::int64_t> count = decompressor_->read(file_, chunk_);
    chunk_.resize(count.value_or(0));
    if (!count) failure_ = count.error();
    crc_ = zip::crc32(chunk_, crc_);
    for (std::int64_t at = 0; at < std::ssize(chunk_); at += kPageBytes) {
      const std::string_view page = std::string_view(chunk_).substr(at, kPageBytes);
      workshop_in_hand->keep_page({tar_.identity, start + at}, rank_of(start + at, page), page);
    }
    return !chunk_.empty();
  }

  std::int64_t rank_of(std::int64_t offset, std::string_view page) {
    if (offset >= member_end_) return offset - member_end_;
    const std::int64_t by_edges = std::min(offset - member_start_, 2 * (member_end_ - offset - kPageBytes));
    const bool follows_structure = std::exchange(was_structure_, looks_like_structure(page));
    if (!was_structure_ && !follows_structure) return by_edges;
    structure_bytes_ += kPageBytes;
    return std::min(by_edges, structure_bytes_ / 8);
  }

  // libarchive does not check gzip's CRC. The length tells whether the last trailer covers the whole stream.
  void check_gzip_trailer() {
    const Result<Buffer> bytes = file_.read(file_.size() - 8, 8);
    if (!bytes) failure_ = bytes.error();
    ByteCursor trailer(bytes ? bytes->view() : "");
    const std::uint64_t crc = trailer.little_endian(4);
    if (bytes && trailer.little_endian(4) == static_cast<std::uint32_t>(end()) && crc != crc_)
      failure_ = {Cause::corrupt, "The compressed tar fails its checksum"};
  }

  const CompressedTar& tar_;
  const storage::File& file_;
  std::unique_ptr<Decompressor> decompressor_;
  std::int64_t most_bytes_;
  std::string chunk_;
  std::string wanted_;
  std::uint32_t crc_ = 0;
  std::int64_t member_start_ = 0;
  std::int64_t member_end_ = 0;
  std::int64_t structure_bytes_ = 0;
  bool was_structure_ = false;
  std::optional<Error> failure_;
};

// Decompresses up to the chunk that holds `offset`. The chunks just before it are kept too, since formats step back.
Result<> decompress_to(const CompressedTar& tar, const storage::File& file, std::int64_t offset) {
  constexpr std::int64_t kKeptBehindBytes = 4 * limits::kMiB;
  Workshop& workshop = *workshop_in_hand;
  std::int64_t& repeated = workshop.repeated_bytes[tar.identity];
  if (repeated / kMostPassesInTurn > tar.bytes) {
    return fail(Cause::limit, fmt::format("Reading it takes over {} passes through a compressed tar. Unpack the tar",
                                          kMostPassesInTurn));
  }
  std::unique_ptr<Decompressor> decompressor = CKPTDB_TRY(workshop.take_decompressor(tar, offset));
  std::string chunk(kChunkBytes, '\0');
  for (std::int64_t start = 0; (start = decompressor->position()) <= offset;) {
    const std::int64_t count = CKPTDB_TRY(decompressor->read(file, chunk));
    if (count < std::min(kChunkBytes, tar.bytes - start) || count == 0) {
      CKPTDB_TRY(decompressor->read(file, chunk));
      return fail(Cause::changed, "The compressed tar has become shorter");
    }
    repeated += count;
    if (offset - start < kKeptBehindBytes)
      workshop.keep_chunk({tar.identity, start}, std::string_view(chunk).substr(0, count));
  }
  workshop.put_back(tar, std::move(decompressor));
  return {};
}

}  // namespace

Turn::Turn(std::string archive, std::int64_t position) {
  if (workshop_in_hand != nullptr) return;
  {
    const std::scoped_lock lock(workshop_mutex);
    if (!shared_workshop) shared_workshop = std::make_shared<Workshop>();
    taken_ = shared_workshop;
  }
  taken_->take({std::move(archive), position});
  workshop_in_hand = taken_.get();
}

Turn::~Turn() {
  if (!taken_) return;
  workshop_in_hand = nullptr;
  taken_->give_back();
}

void Turn::forget_holder() {
  const std::scoped_lock lock(workshop_mutex);
  shared_workshop = nullptr;
}

Result<Catalogue> CompressedTar::read_through(const storage::File& file, std::int64_t most_bytes) {
  const Turn turn;
  FirstPass pass(*this, file, CKPTDB_TRY(workshop_in_hand->take_decompressor(*this, -1)), most_bytes);
  if (!tar::starts_like_tar(pass.fetch(0, tar::kBlockBytes)) && !pass.failure())
    return fail(Cause::unsupported, "The compressed file holds no tar");
  tar::Reader reader(
      [&](std::int64_t offset, std::int64_t length) -> Result<std::string_view> { return pass.fetch(offset, length); });
  Catalogue catalogue = CKPTDB_TRY(Catalogue::of_tar(reader, [&](const tar::Member& one) { return pass.enter(one); }));
  if (!catalogue.fault || catalogue.fault->cause != Cause::limit) pass.finish();
  if (const std::optional<Error>& failure = pass.failure()) {
    if (!is_about_content(failure->cause)) return fail(*failure);
    catalogue.fault = failure;
    is_spoiled = failure->cause == Cause::corrupt;
  }
  bytes = pass.end();
  catalogue.end_at(bytes);
  return catalogue;
}

Result<> CompressedTar::read(const storage::File& file, std::int64_t offset, std::span<char> out) const {
  const Turn turn;
  while (!out.empty()) {
    const std::size_t count = workshop_in_hand->find({identity, offset}).copy(out.data(), out.size());
    if (count == 0) CKPTDB_TRY(decompress_to(*this, file, offset));
    out = out.subspan(count);
    offset += static_cast<std::int64_t>(count);
  }
  return {};
}

}  // namespace ckptdb::archive
