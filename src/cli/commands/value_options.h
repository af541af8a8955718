#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/diff/surroundings.h"
#include "analysis/diff/value_diff.h"
#include "analysis/inspect/find.h"
#include "cli/options/checkpoint_options.h"

// What `show`, `diff` and `find` do with tensors' values.
namespace ckptdb::cli {

// Reads from storage with a progress line, and notes on standard error what could not be read.
std::vector<analysis::ItemRead> read_with_progress(const analysis::OpenedCheckpoint& opened,
                                                   const model::RootOptions& options,
                                                   const std::vector<model::Role>& roles, std::size_t sketch_size = 0);

// Takes the values from the index if it has them and no role rules were given, and otherwise from storage.
analysis::OpenedCheckpoint open_values(const analysis::OpenedCheckpoint& opened,
                                       const analysis::CheckpointOpener& reader,
                                       const std::shared_ptr<db::Connection>& index,
                                       const std::vector<model::Role>& roles);

// Four significant digits, or an empty cell.
Cell statistic_cell(std::optional<double> number);

// For `show`. role_condition() is SQL that starts with AND, or is empty. values_fact() is empty unless the index has
// the values.
std::string role_condition(const std::vector<model::Role>& roles);
Cell values_fact(const analysis::OpenedCheckpoint& opened, const std::shared_ptr<db::Connection>& index);
ExitCode show_values(const analysis::OpenedCheckpoint& with_values, const std::vector<model::Role>& roles,
                     RowFormat format);

// For `diff --values`.
analysis::ValueComparison diff_values(const analysis::Comparison& comparison, const analysis::ComparedSide& before,
                                      const analysis::ComparedSide& after, const std::vector<model::Role>& roles);
void add_value_rows(const analysis::ValueComparison& values, std::size_t width, RowPrinter& printer);
void print_value_table(const analysis::ValueComparison& values, bool shows_all);
std::string value_summary(const analysis::ValueComparison& values);

// For `find --same-weights` and `--near`, among the checkpoints that its other options leave.
enum class WeightsQuestion : std::uint8_t { same, near };
ExitCode find_weights(WeightsQuestion question, const std::string& typed, const analysis::CheckpointOpener& reader,
                      const std::shared_ptr<db::Connection>& index, const analysis::Scope& scope,
                      const std::vector<std::int64_t>& ids, RowFormat format);

}  // namespace ckptdb::cli
