#include "db/integrity.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <optional>
#include <set>
#include <vector>

#include "db/schema.h"
#include "util/descriptor.h"
#include "util/hash.h"
#include "util/parallel/thread_count.h"

namespace ckptdb::db {
namespace {

// Reads a database file page by page. The offsets are those of SQLite's file format.
class PageFile {
 public:
  explicit PageFile(const std::string& file) : file_(file), handle_(::open(file.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (!handle_) throw Fatal(fmt::format("cannot open {}: {}", file, errno_text()));
    read_page(1, header_);
    const std::uint32_t size_field = number_at(header_, 16) >> 16U;
    page_bytes_ = size_field == 1 ? 65536 : size_field;
  }

  // The change counter, the page count and the schema cookie.
  [[nodiscard]] std::string edition(std::uint32_t commits_to_come) const {
    return fmt::format("{} {} {}", number_at(header_, 24) + commits_to_come, page_count(), number_at(header_, 40));
  }

  // Nothing else runs while an update waits for this, so the cores share the pages.
  [[nodiscard]] std::string digest(std::uint32_t page_to_skip) const {
    constexpr std::uint32_t kLeastPagesPerThread = 128;
    constexpr std::uint32_t kMostThreads = 8;
    std::set<std::uint32_t> skipped = free_pages();
    skipped.insert(page_to_skip);
    const std::uint64_t parts =
        std::clamp(page_count() / kLeastPagesPerThread, 1U, std::min(parallel::usable_cores(), kMostThreads));
    const auto sum_part = [&](std::uint64_t part) {
      return sum_of_pages(1 + page_count() * part / parts, 1 + page_count() * (part + 1) / parts, skipped);
    };
    std::vector<std::future<Hash>> others;
    for (std::uint64_t part = 1; part < parts; ++part) others.push_back(std::async(sum_part, part));
    Hash sum = sum_part(0);
    for (std::future<Hash>& other : others) sum += other.get();
    return short_hex(sum);
  }

 private:
  static constexpr std::size_t kHeaderBytes = 100;

  [[nodiscard]] std::uint32_t page_count() const { return number_at(header_, 28); }

  [[nodiscard]] Hash sum_of_pages(std::uint64_t first, std::uint64_t end,
                                  const std::set<std::uint32_t>& skipped) const {
    Hash sum;
    Hasher hasher;
    std::string page(page_bytes_, '\0');
    for (std::uint64_t number = first; number < end; ++number) {
      if (skipped.contains(number)) continue;
      read_page(number, page);
      sum += hasher.add(number).add(hash_of(std::string_view(page).substr(number == 1 ? kHeaderBytes : 0))).finish();
    }
    return sum;
  }

  // It fills `out` from the start of the page. What lies past the end of the file reads as zeros.
  void read_page(std::uint64_t number, std::string& out) const {
    const ssize_t count =
        ::pread(handle_.get(), out.data(), out.size(), static_cast<off_t>((number - 1) * page_bytes_));
    if (count < 0) throw Fatal(fmt::format("cannot read {}: {}", file_, errno_text()));
    std::fill(out.begin() + count, out.end(), '\0');
  }

  // A transaction that is rolled back may leave anything in these.
  [[nodiscard]] std::set<std::uint32_t> free_pages() const {
    std::set<std::uint32_t> leaves;
    std::set<std::uint32_t> trunks;
    std::string trunk(page_bytes_, '\0');
    for (std::uint32_t next = number_at(header_, 32); next != 0 && trunks.insert(next).second;) {
      read_page(next, trunk);
      const std::uint32_t count = std::min(number_at(trunk, 4), page_bytes_ / 4 - 2);
      for (std::uint32_t i = 0; i < count; ++i) leaves.insert(number_at(trunk, 8 + 4 * i));
      next = number_at(trunk, 0);
    }
    return leaves;
  }

  std::string file_;
  Descriptor handle_;
  std::string header_ = std::string(kHeaderBytes, '\0');
  std::uint32_t page_bytes_ = 0;
};

Amount page_of_checksum(Connection& index) {
  return index.prepare("SELECT rootpage FROM sqlite_schema WHERE name = '_checksum' AND sql GLOB '*edition*digest*'")
      .integer_for();
}

// Returns nothing if the file has no checksum that still applies.
std::optional<bool> matches_checksum(Connection& index) {
  const Amount own_page = page_of_checksum(index);
  if (!own_page) return std::nullopt;
  Statement select = index.prepare("SELECT edition, digest FROM _checksum");
  if (!select.step()) return false;
  const std::string edition(select.text(0));
  const std::string digest(select.text(1));
  select.reset();
  const PageFile pages(index.file());
  if (pages.edition(0) != edition) return std::nullopt;
  return pages.digest(*own_page) == digest;
}

bool passes(Connection& index, const std::string& check) {
  Statement verdict = index.prepare(check);
  return verdict.step() && verdict.text(0) == "ok";
}

bool has_sound_structure(const std::string& file) {
  Connection index(file, Access::read_only);
  index.execute("PRAGMA ignore_check_constraints = ON");
  try {
    return passes(index, "PRAGMA quick_check(1)");
  } catch (const Damaged&) {
    throw;
  } catch (const Fatal&) {
    // A user's table needs an extension that we lack, so only our own are checked.
    Statement checks = index.prepare(
        R"(SELECT printf('PRAGMA quick_check("%w")', name) FROM sqlite_schema WHERE type = 'table' AND name GLOB '_*')");
    bool is_sound = true;
    while (is_sound && checks.step()) is_sound = passes(index, std::string(checks.text(0)));
    return is_sound;
  }
}

}  // namespace

void store_checksum(Connection& index) {
  // SQLite counts a change only when it takes its lock anew. It lets go of the lock after the next query.
  index.execute("PRAGMA locking_mode = NORMAL; PRAGMA journal_mode = OFF; PRAGMA synchronous = FULL");
  const Amount own_page = page_of_checksum(index);
  if (!own_page) return;
  const PageFile pages(index.file());
  index.execute("UPDATE _checksum SET edition = ?1, digest = ?2", pages.edition(1), pages.digest(*own_page));
}

bool is_intact(Connection& index) try {
  if (const std::optional<bool> matches = matches_checksum(index)) return *matches;
  return has_sound_structure(index.file());
} catch (const Damaged&) {
  return false;
}

bool is_intact(const std::string& file) {
  Connection index(file, Access::read_only);
  return is_intact(index);
}

}  // namespace ckptdb::db
