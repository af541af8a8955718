#include "frameworks/signs.h"

#include <fmt/format.h>

#include <algorithm>

#include "formats/file_names.h"
#include "formats/shard_names.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

// A symlink to another model's file only gives that model a second name.
bool is_own_weights(const storage::Entry& file) {
  return formats::is_pretrained_file(file.name) &&
         !(file.is_link() && formats::is_pretrained_file(name_of(file.detail->link_target)));
}

std::optional<std::string_view> pretrained_file_in(const storage::Directory& directory, model::Pretrained wanted) {
  const bool must_be_alone = wanted == model::Pretrained::alone;
  if (must_be_alone && (directory.files().size() != 1 || !directory.subdirectories().empty())) return std::nullopt;
  const auto file = std::ranges::find_if(directory.files(), is_own_weights);
  if (file != directory.files().end()) return file->name;
  const auto link = std::ranges::find_if(directory.skipped(), is_unread_weights);
  if (must_be_alone || link == directory.skipped().end()) return std::nullopt;
  return link->entry.name;
}

std::optional<FoundSign> find_sign(const model::Framework& framework, const model::Sign& sign,
                                   const storage::Directory& directory, std::string_view name) {
  const std::optional<std::string_view> named = sign.named.empty() ? name : sign.named.match(name);
  if (!named) return std::nullopt;
  if (!sign.inside.empty() && !sign.inside.has(parent_of(directory.location()))) return std::nullopt;
  std::optional<std::string_view> entry = sign.holds.empty() ? "" : directory.first_of(sign.holds);
  if (!entry || (!sign.also.empty() && !directory.first_of(sign.also))) return std::nullopt;
  if (!sign.within.empty()) {
    storage::Directory* below = directory.subdirectory(*entry);
    if (below == nullptr || !below->open() || !below->first_of(sign.within)) return std::nullopt;
  }
  if (sign.pretrained != model::Pretrained::no) {
    const std::optional<std::string_view> weights = pretrained_file_in(directory, sign.pretrained);
    if (!weights) return std::nullopt;
    if (entry->empty()) entry = weights;
  }
  return FoundSign{&framework, &sign, std::string(*entry), *named != name ? parse_digits(*named) : std::nullopt};
}

}  // namespace

std::string FoundSign::why() const {
  const std::string_view kind = sign->mark == model::Mark::model ? "a model" : "a save";
  const std::string whose = framework->name.empty() ? "" : fmt::format(" by {}", framework->name);
  if (entry.empty()) return fmt::format("It is named like {}{}.", kind, whose);
  return fmt::format("It holds {}, which marks {}{}.", entry, kind, whose);
}

std::vector<FoundSign> signs_of(const storage::Directory& directory, std::string_view final_name) {
  std::vector<FoundSign> found;
  for (const model::Framework& framework : model::frameworks()) {
    for (const model::Sign& sign : framework.signs) {
      std::optional<FoundSign> one = find_sign(framework, sign, directory, final_name);
      if (!one) continue;
      found.push_back(std::move(*one));
      break;
    }
  }
  if (!found.empty() && formats::records_absent_files(directory.location())) found.clear();
  return found;
}

bool is_unread_weights(const storage::Skipped& skipped) {
  return skipped.why != storage::Skipped::Why::excluded && skipped.why != storage::Skipped::Why::link_to_directory &&
         formats::is_pretrained_file(skipped.entry.name);
}

}  // namespace ckptdb::frameworks
