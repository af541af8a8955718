#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "model/problem.h"

namespace ckptdb::model {

// Each code has one row in the table in problem_codes.cc, in this order. The names are public and never change.
enum class Code : std::uint8_t {
  missing_data,
  truncated_file,
  corrupt_file,
  lfs_pointer,
  pasted_metadata,
  empty_weights,

  permission_denied,
  io_error,
  changed_during_scan,
  archived,
  skipped_file,
  limit_exceeded,
  unsupported,
  root_missing,

  unfinished_save,
  still_changing,

  metadata_only,
  no_items,
  item_removed,
  no_tree_metadata,
  chunks_omitted,
  no_commit_file,
  format_not_read,
  in_trash,
  runs_code,
  archive_not_read,

  abandoned_save,
  save_in_progress,
  newest_is_bad,
  ahead_of_tracker,
  best_is_gone,
  base_is_gone,
  metric_diverged,
  metric_not_finite,
  non_finite_weights,
  values_changed,
  values_in_doubt,
  run_deleted,
  model_deleted,
  stale_index,
  corrupt_chunk,
  not_decoded,
  cold_skipped,
  gone,
  run_gone,

  unknown,
};

// The sections of docs/problems.md.
enum class CodeGroup : std::uint8_t { bad_data, not_read, unfinished, notice, check };

struct CodeInfo {
  Code code;
  std::string_view name;
  CodeGroup group;
  Severity severity;
  Status status;  // The best status that a checkpoint with this problem can have.
  std::string_view title;
  std::string_view cause;
  std::string_view remedy;
  bool is_storage_fault = false;  // Another try, or other rights, could succeed.
};

std::span<const CodeInfo> all_codes();
const CodeInfo& info_of(Code code);
std::string_view to_string(Code code);

// A name that a later release wrote gives Code::unknown.
Code code_named(std::string_view name);

// `'permission_denied', 'io_error', ...`, for an SQL `IN` list.
std::string storage_faults_in_sql();

}  // namespace ckptdb::model
