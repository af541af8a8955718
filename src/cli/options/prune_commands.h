#pragma once

#include <vector>

#include "cli/options/arguments.h"

// Describes the commands of `ckptdb-prune`, so that `ckptdb generate` can document them without linking their code.
namespace ckptdb::cli::prune_commands {

constexpr RequiredOperand kPlan{"PLAN", "What `ckptdb reclaim --plan` wrote, or - for standard input"};
constexpr RequiredOperand kPath{"PATH", "A directory at any level, or the path that a checkpoint had"};
constexpr Flag kDryRun{"dry-run", "Say what would be done, and change nothing", 'n'};
constexpr Flag kQuiet{"quiet", "Print only what was skipped", 'q'};
constexpr AgeOption kOlderThan{"older-than", "Delete only what has lain in the trash this long (default: 7d)"};

// The caller sets each command's `run`.
inline std::vector<Command> describe() {
  std::vector<Command> commands = {
      {.name = "apply",
       .summary = "Prove each row of a plan again, and move it into its run's .ckptdb-trash",
       .operands = {kPlan},
       .options = {kDryRun, kQuiet, kFormatOption},
       .examples = "ckptdb-prune apply plan.json --dry-run\nckptdb-prune apply plan.json"},
      {.name = "list",
       .summary = "Show what is in the trash, with its origin and date",
       .operands = {kPath},
       .options = {kFormatOption},
       .examples = "ckptdb-prune list /data/checkpoints"},
      {.name = "undo",
       .summary = "Put back what is in the trash",
       .operands = {kPath},
       .options = {kDryRun, kQuiet, kFormatOption},
       .examples =
           "ckptdb-prune undo /data/checkpoints/vision\nckptdb-prune undo /data/checkpoints/sft/checkpoint-500"},
      {.name = "purge",
       .summary = "Delete for good what has lain in the trash long enough",
       .operands = {kPath},
       .options = {kOlderThan, kDryRun, kQuiet, kFormatOption},
       .examples = "ckptdb-prune purge /data/checkpoints\nckptdb-prune purge /data/checkpoints/vision --older-than 0"}};
  for (Command& command : commands) command.program = "ckptdb-prune";
  return commands;
}

}  // namespace ckptdb::cli::prune_commands
