#include "checkpoint/layout.h"

#include <algorithm>

#include "checkpoint/names.h"
#include "formats/registry/selection.h"
#include "formats/shard_names.h"
#include "frameworks/registry/registry.h"
#include "model/experiment.h"
#include "util/location.h"

namespace ckptdb::checkpoint {
namespace {

using frameworks::Mark;

formats::Sniffer& sniffer_without_memory() {
  static formats::Sniffer sniffer;
  return sniffer;
}

Mark strongest_mark(const storage::Directory& directory) {
  Mark mark = Mark::none;
  for (const frameworks::Framework* framework : frameworks::all()) mark = std::max(mark, framework->mark_of(directory));
  return mark == Mark::none || formats::records_absent_files(directory.location()) ? Mark::none : mark;
}

// A framework may mark its run directory like a save, although no items are in it.
bool is_run_directory(const storage::Directory& directory) {
  const std::string_view name = without_temporary_suffix(directory.name());
  return !name.empty() && directory.subdirectories().empty() &&
         std::ranges::any_of(frameworks::all(), [&](const auto* one) { return one->run_directory_name() == name; });
}

}  // namespace

bool is_marked(const storage::Directory& directory) {
  return strongest_mark(directory) >= Mark::save || is_temporary(directory.name());
}

bool is_model_directory(const storage::Directory& directory) { return strongest_mark(directory) == Mark::model; }

bool is_component(const storage::Directory& model, const storage::Directory& below) {
  return std::ranges::any_of(frameworks::all(), [&](const auto* one) { return one->is_component(model, below); });
}

bool has_own_commit(const storage::Directory& directory) { return strongest_mark(directory) >= Mark::committed; }

bool is_whole_save(const storage::Directory& directory) { return strongest_mark(directory) == Mark::whole; }

bool may_be_grouped(const storage::Directory& item) {
  return !has_step(item) && (!has_own_commit(item) || is_usual_item_name(item.name()));
}

Layout::Layout(const model::RootOptions& options, formats::Sniffer* sniffer)
    : options_(options),
      formats_(formats::make_selected_formats(options.formats)),
      sniffer_(sniffer != nullptr ? *sniffer : sniffer_without_memory()) {
  for (const std::string& text : options.roles) role_rules_.push_back(model::parse_role_rule(text));
  for (const auto& format : formats_) std::ranges::copy(format->telling_files(), std::back_inserter(never_items_));
  for (const auto* one : frameworks::all()) std::ranges::copy(one->marker_files(), std::back_inserter(never_items_));
}

Result<bool> Layout::starts_checkpoint(storage::Directory& directory) const {
  const bool has_mark = strongest_mark(directory) != Mark::none || is_temporary(directory.name());
  if (has_mark && !is_run_directory(directory) && is_in_selected_format(directory)) return true;
  if (CKPTDB_TRY(item_format(directory)) != nullptr) return true;
  return groups_items(directory);
}

bool Layout::is_in_selected_format(storage::Directory& marked) const {
  if (options_.formats.empty()) return true;
  for (const frameworks::Framework* framework : frameworks::all()) {
    const bool is_its_save =
        framework->mark_of(marked) != Mark::none || framework->without_temporary_suffix(marked.name()) != marked.name();
    const auto is_its_format = [&](const auto& format) { return format->id() == framework->own_format(); };
    if (is_its_save && std::ranges::any_of(formats_, is_its_format)) return true;
  }
  return holds_selected_item(marked);
}

// What cannot be read may be an item.
bool Layout::holds_selected_item(storage::Directory& directory) const {
  const formats::Claims files = item_files(directory);
  const bool is_model = is_model_directory(directory);
  const auto joins = [&](const formats::Claim& file) { return !is_model || !has_step(directory, file.name); };
  if (std::ranges::any_of(files.found, joins) || !files.errors.empty()) return true;
  return std::ranges::any_of(directory.subdirectories(), [&](const auto& below) {
    if (!below->open()) return model::is_storage_fault(below->open().error().cause);
    if (is_model && !is_component(directory, *below)) return false;
    const Result<formats::Format*> format = item_format(*below);
    return !format || *format != nullptr || holds_selected_item(*below);
  });
}

Result<formats::Format*> Layout::item_format(storage::Directory& directory, bool is_below_item) const {
  for (const auto& format : formats_) {
    if (CKPTDB_TRY(format->claims_directory(directory, is_below_item, sniffer_))) return format.get();
  }
  return !is_below_item && expects_bare_tree(directory) ? bare_tree_format(directory) : nullptr;
}

formats::Format* Layout::bare_tree_format(storage::Directory& directory) const {
  const auto found = std::ranges::find_if(formats_, [&](const auto& one) { return one->holds_bare_tree(directory); });
  return found != formats_.end() ? found->get() : nullptr;
}

// A framework may say so. Otherwise it takes both a step word and a tree of weights, as in `step_9/params/w`.
bool Layout::expects_bare_tree(const storage::Directory& directory) const {
  if (directory.subdirectories().empty()) return false;
  if (std::ranges::any_of(frameworks::all(), [&](const auto* one) { return one->expects_bare_tree(directory); })) {
    return !is_marked(directory);
  }
  if (is_marked(directory) || !step_at(directory.location(), directory.context().options).is_certain) return false;
  return std::ranges::any_of(directory.subdirectories(), [&](const auto& below) {
    return names_weights_or_their_state(below->name()) && below->open() && !is_marked(*below) &&
           item_format(*below).value_or(nullptr) == nullptr && bare_tree_format(*below) != nullptr;
  });
}

bool Layout::may_be_item_file(std::string_view location, formats::Likelihood at_least) const {
  return std::ranges::any_of(formats_,
                             [&](const auto& format) { return format->likelihood(name_of(location)) >= at_least; });
}

bool Layout::is_formats_own_file(std::string_view name) const {
  return std::ranges::any_of(formats_, [&](const auto& format) { return format->is_own_file(name); });
}

formats::Claims Layout::item_files(const storage::Directory& directory) const {
  const auto is_array = [&](const auto& format) { return format->is_array(directory); };
  // Most directories of a save hold no other files, and asking every format about them would slow a rescan.
  const auto is_no_item = [&](const storage::Entry& file) { return std::ranges::count(never_items_, file.name) > 0; };
  if (std::ranges::all_of(directory.files(), is_no_item) || std::ranges::any_of(formats_, is_array)) return {};
  if (formats::records_absent_files(directory.location())) return {};
  formats::Claimer claimer(directory, sniffer_, [&](const storage::Entry& link) {
    const std::string& target = link.detail->link_target;
    return is_within(target, directory.context().root) && may_be_item_file(target);
  });
  for (const auto& format : formats_) claimer.offer_to(*format);
  for (const auto& format : formats_) claimer.offer_remains_to(*format);
  return std::move(claimer).finish();
}

Result<formats::Format*> Layout::named_file_format(const storage::File& file) const {
  for (const auto& format : formats_) {
    if (CKPTDB_TRY(format->is_item_file(file))) return format.get();
  }
  return nullptr;
}

Result<bool> Layout::groups_items(storage::Directory& directory, bool is_below_item) const {
  if (!has_step(directory)) return false;
  const formats::Claims files = item_files(directory);
  bool has_item = std::any_of(files.found.begin(), files.found.end(),
                              [&](const auto& file) { return !has_step(directory, file.name); });

  // A data set such as `imagenet_2012` has a step too, so only a few subdirectories are listed to tell.
  int looks_left = 32;
  for (const auto& below : directory.subdirectories()) {
    if (has_item) break;
    if (has_step(*below) || (--looks_left < 0 && !is_usual_item_name(below->name()))) continue;
    if (!below->open() || !may_be_grouped(*below)) continue;
    // A folder such as `llama_2` may hold several models, but a training step's actor and critic belong together.
    has_item = item_format(*below, is_below_item).value_or(nullptr) != nullptr ||
               (is_model_directory(*below) && parse_step(directory.name()).is_certain && is_in_selected_format(*below));
  }
  return has_item && !CKPTDB_TRY(holds_checkpoint_with_step(directory, files));
}

Result<bool> Layout::is_run_of_steps(storage::Directory& directory) const {
  if (CKPTDB_TRY(starts_checkpoint(directory))) return false;
  return holds_checkpoint_with_step(directory, item_files(directory));
}

Result<bool> Layout::holds_checkpoint_with_step(storage::Directory& directory, const formats::Claims& files) const {
  if (std::any_of(files.found.begin(), files.found.end(),
                  [&](const auto& file) { return has_step(directory, file.name); })) {
    return true;
  }
  Result<bool> unless_found = false;
  for (const auto& below : directory.subdirectories()) {
    // A job's directory, such as `4812345`, may keep its final model beside its `checkpoints`.
    const bool may_be_run = model::is_checkpoints_directory(below->name()) && !parse_step(directory.name()).is_certain;
    if (!has_step(*below) && !may_be_run) continue;
    const Result<bool> is_checkpoint = !below->open() ? fail(below->open().error())
                                       : may_be_run   ? is_run_of_steps(*below)
                                                      : starts_checkpoint(*below);
    if (is_checkpoint.value_or(false)) return true;
    if (!is_checkpoint && model::is_storage_fault(is_checkpoint.error().cause)) unless_found = is_checkpoint;
  }
  return unless_found;
}

}  // namespace ckptdb::checkpoint
