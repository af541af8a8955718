#include "storage/bucket/pager.h"

#include <algorithm>

namespace ckptdb::bucket {
namespace {

// A versioned bucket sends empty pages while it steps over deleted keys, and may hold millions.
constexpr int kMostEmptyPages = 20'000;

bool keeps_to_prefix(const Page& page, const Query& query) {
  const auto is_own_key = [&](const Object& object) { return object.key.starts_with(query.prefix); };
  const auto is_own_prefix = [&](const std::string& prefix) {
    return query.delimited && prefix.starts_with(query.prefix) &&
           prefix.find('/', query.prefix.size()) == prefix.size() - 1;
  };
  return std::all_of(page.objects.begin(), page.objects.end(), is_own_key) &&
         std::all_of(page.prefixes.begin(), page.prefixes.end(), is_own_prefix);
}

}  // namespace

Result<Page> Pager::next() {
  for (int empty_pages = 0; empty_pages < kMostEmptyPages; ++empty_pages) {
    Page page = CKPTDB_TRY(store_.list(query_));
    // Some stores count a directory's own marker among its prefixes.
    if (query_.prefix.ends_with('/') && std::erase(page.prefixes, query_.prefix) > 0) {
      page.objects.insert(page.objects.begin(), {.key = query_.prefix});
    }
    if (!keeps_to_prefix(page, query_)) return fail(Cause::io, "The listing holds keys that were not asked for");
    is_done_ = page.token.empty();
    if (!is_done_ && !token_hashes_.insert(std::hash<std::string>{}(page.token)).second) {
      return fail(Cause::io, "The listing goes round in circles: the server repeats a page token");
    }
    query_.token = page.token;
    if (is_done_ || !page.objects.empty() || !page.prefixes.empty()) return page;
  }
  return fail(Cause::limit, "The listing has too many empty pages in a row");
}

Result<bool> has_keys_after(Store& store, std::string_view prefix, const std::string& key) {
  const auto is_later_object = [&](const Object& object) { return object.key > key; };
  const auto is_later_prefix = [&](const std::string& subdirectory) { return subdirectory > key; };
  do {
    for (Pager pager(store, {.prefix = std::string(prefix), .after = key, .delimited = true}); !pager.is_done();) {
      const Page page = CKPTDB_TRY(pager.next());
      if (std::any_of(page.objects.begin(), page.objects.end(), is_later_object) ||
          std::any_of(page.prefixes.begin(), page.prefixes.end(), is_later_prefix)) {
        return true;
      }
    }
    prefix = std::string_view(key).substr(0, key.find('/', prefix.size()) + 1);
  } while (!prefix.empty());
  return false;
}

}  // namespace ckptdb::bucket
