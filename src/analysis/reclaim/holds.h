#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ckptdb::analysis {

// A reason not to list a checkpoint, even though no keep rule keeps it. Each has a row in holds.cc, in this order.
enum class Hold : std::uint8_t {
  recent,
  not_rescanned,
  no_step,
  uncertain_step,
  other_format,
  lacks_metric,
  damaged_or_no_data,
  unreadable,
  unread_logs,
  read_only,
  bad_sample,
  survivor_not_sampled,

  // The further that a later checkpoint gets in the test for superseding, the later its failure is here.
  not_superseded,
  other_architecture,
  later_not_finite,
  only_copy_of_item,
  only_copy_of_file,
  written_later,

  restorable,
  last_shared_step,
  resumed_from,
  best_score,
  pointed_at,
  named_by_config,
  linked_to,
  behind_link,
  several_files,
  contains_checkpoint,
  inside_checkpoint,
  in_archive,
  contains_root,
  contains_mount_point,
  contains_excluded,
  optimizer_not_separate,
  optimizer_is_needed,
  optimizer_is_evidence,
  contains_index,
};

struct HoldInfo {
  Hold hold;
  std::string_view why;       // Follows a count, as in "3 written too recently".
  std::string_view overrule;  // A sentence that says how to have such checkpoints deleted anyway.
  std::string_view name{};    // The value of --overrule that lifts this hold, if any.
};

const HoldInfo& info_of(Hold hold);

// Throws Fatal unless --overrule can lift a hold of this name.
Hold hold_named(const std::string& name);

struct Held {
  Hold hold;
  std::string detail{};  // The file, item or config that causes the hold, if any.
};

}  // namespace ckptdb::analysis
