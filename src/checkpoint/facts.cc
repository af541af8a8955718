#include "checkpoint/facts.h"

#include <algorithm>

#include "formats/builtin/registry.h"
#include "formats/file_names.h"
#include "formats/shard_names.h"
#include "model/health/resume_order.h"
#include "model/words.h"
#include "storage/archive/archive.h"
#include "util/clock.h"
#include "util/location.h"

namespace ckptdb::checkpoint {
namespace {

formats::Sniffer& sniffer_without_memory() {
  static formats::Sniffer sniffer;
  return sniffer;
}

}  // namespace

Layout::Layout(const model::RootOptions& options, formats::Sniffer* sniffer)
    : options_(options),
      formats_(formats::make_selected_formats(options.formats)),
      sniffer_(sniffer != nullptr ? *sniffer : sniffer_without_memory()) {
  for (const std::string& text : options.roles) role_rules_.push_back(model::parse_role_rule(text));
  for (const auto& format : formats_) {
    if (auto* of_files = dynamic_cast<formats::FileFormat*>(format.get())) file_formats_.push_back(of_files);
    if (auto* of_directories = dynamic_cast<formats::DirectoryFormat*>(format.get()))
      directory_formats_.push_back(of_directories);
  }
}

DirectoryFacts& Layout::facts_of(storage::Directory& directory) const {
  if (!directory.notes()) directory.notes() = std::make_shared<DirectoryFacts>(directory, *this);
  return *static_cast<DirectoryFacts*>(directory.notes().get());
}

Result<formats::Format*> Layout::named_file_format(const storage::File& file) const {
  for (const auto& format : formats_) {
    if (CKPTDB_TRY(format->is_item_file(file))) return format.get();
  }
  return nullptr;
}

bool Layout::may_be_item_file(std::string_view location, formats::Likelihood at_least) const {
  return std::ranges::any_of(file_formats_,
                             [&](const auto* format) { return format->likelihood(name_of(location)) >= at_least; });
}

bool Layout::may_be_one_of_parts(std::string_view name) const {
  return std::ranges::any_of(file_formats_, [&](const auto* format) { return format->may_have_parts(name); });
}

bool Layout::is_formats_own_file(std::string_view name) const {
  return std::ranges::any_of(formats_, [&](const auto& format) { return format->is_own_file(name); });
}

DirectoryFacts::DirectoryFacts(storage::Directory& directory, const Layout& layout)
    : directory_(directory),
      layout_(layout),
      is_temporary_(checkpoint::is_temporary(directory.name())),
      step_(step_at(directory.location(), directory.context().options)) {}

Amount DirectoryFacts::own_step_of(std::string_view name) const {
  const Amount step = step_at(child_of(directory_.location(), name), directory_.context().options).step;
  return step == step_.step && (step_.is_certain || step_.series.empty()) ? std::nullopt : step;
}

bool DirectoryFacts::file_has_step(std::string_view name) { return own_step_of(name) && !numbers_its_parts(); }

bool DirectoryFacts::numbers_its_parts() {
  if (numbers_its_parts_) return *numbers_its_parts_;
  // A run may be named for its length too, as `resnet_epoch90` is.
  const auto is_step_word = [](const std::string& word) {
    return word == "global" || words::what_it_counts(word) != words::Counts::nothing;
  };
  if (!step_.is_certain || files().found.size() < 2 || !std::ranges::all_of(words_of(step_.series), is_step_word))
    return numbers_its_parts_.emplace(false);
  std::vector<std::int64_t> times;
  for (const formats::Claim& file : files().found) {
    if (words::kChosenStep.has_word_of(file.name)) return numbers_its_parts_.emplace(false);
    const Amount number = own_step_of(file.name);
    if (!number) continue;
    const storage::Entry* entry = directory_.file(file.name);
    if (entry == nullptr || number > std::ssize(files().found) || parse_step(file.name).unit ||
        is_vouched_for(child_of(directory_.location(), file.name), directory_.context().options))
      return numbers_its_parts_.emplace(false);
    times.push_back(entry->modified_ns / kNanosecondsPerSecond);
  }
  return numbers_its_parts_.emplace(!times.empty() &&
                                    std::ranges::max(times) - std::ranges::min(times) <= model::kOneSaveSeconds);
}

const std::vector<frameworks::FoundSign>& DirectoryFacts::signs() {
  if (signs_) return *signs_;
  if (!open()) return signs_.emplace();
  const std::string_view own_name =
      directory_.archive() != nullptr ? archive::without_archive_extension(name()) : name();
  return signs_.emplace(frameworks::signs_of(directory_, is_temporary_ ? final_name(own_name) : own_name));
}

const formats::Claims& DirectoryFacts::files() {
  if (!files_) files_ = open() ? claim_files() : formats::Claims();
  return *files_;
}

formats::Claims DirectoryFacts::claim_files() const {
  // Most directories of a save hold only marker files, and asking every format about them would slow a rescan.
  const auto is_no_item = [](const storage::Entry& file) {
    return std::ranges::count(model::telling_files(), file.name) > 0;
  };
  if (std::ranges::all_of(directory_.files(), is_no_item) || directory_.has(model::kArrayOfChunks) ||
      formats::records_absent_files(directory_.location())) {
    return {};
  }
  // A symlink to an item in the root is an alias. Any other symlink may be an item, as in the Hub's cache of blobs.
  formats::Claimer claimer(directory_, layout_.sniffer_, [&](const storage::Entry& link) {
    const std::string& target = link.detail->link_target;
    return is_within(target, directory_.context().root) && layout_.may_be_item_file(target);
  });
  for (formats::FileFormat* format : layout_.file_formats_) claimer.offer_to(*format);
  for (formats::FileFormat* format : layout_.file_formats_) claimer.offer_remains_to(*format);
  return std::move(claimer).finish();
}

const Result<DirectoryFacts::Fit>& DirectoryFacts::fit(bool is_below_item) {
  const auto ask_formats = [&]() -> Result<Fit> {
    using enum formats::DirectoryFormat::Fit;
    if (!open()) return Fit();
    for (formats::DirectoryFormat* format : layout_.directory_formats_) {
      const auto answer = CKPTDB_TRY(format->fit(directory_, is_below_item, layout_.sniffer_));
      if (answer != none) return Fit{format, answer == stray_file};
    }
    return Fit();
  };
  std::unique_ptr<Result<Fit>>& known = fits_.at(is_below_item ? 1 : 0);
  if (!known) known = std::make_unique<Result<Fit>>(ask_formats());
  return *known;
}

formats::DirectoryFormat* DirectoryFacts::bare_tree() {
  if (!bare_tree_) {
    const auto found = std::ranges::find_if(
        layout_.directory_formats_, [&](const auto* one) { return open() && one->holds_bare_tree(directory_); });
    bare_tree_ = found != layout_.directory_formats_.end() ? *found : nullptr;
  }
  return *bare_tree_;
}

}  // namespace ckptdb::checkpoint
