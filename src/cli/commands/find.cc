#include "analysis/inspect/find.h"

#include <fmt/core.h>
#include <unistd.h>

#include <set>

#include "cli/options/checkpoint_options.h"
#include "cli/output/value_cells.h"
#include "db/schema.h"
#include "util/human.h"
#include "util/utf8.h"

namespace ckptdb::cli {
namespace {

using output::Align;
using output::Squeeze;

analysis::TensorFilter tensor_filter(const Arguments& arguments) {
  analysis::TensorFilter filter{.name = arguments.text("name"), .roles = roles_wanted(arguments)};
  if (const auto shape = arguments.text("shape")) filter.shape.emplace(*shape);
  if (const auto dtype = arguments.text("dtype")) filter.dtype = analysis::full_dtype_name(*dtype);
  return filter;
}

void print_found_table(const analysis::ViewRows& found, const analysis::Search& search, const analysis::Scope& scope) {
  const bool has_tensors = !search.tensors.is_empty();
  output::Table table({{"checkpoint"},
                       {"status", Align::left, Squeeze::keep},
                       {"first match"},
                       {"shape", Align::left, Squeeze::keep},
                       {"dtype", Align::left, Squeeze::drop},
                       {"matches", Align::right, Squeeze::drop},
                       {"params", Align::right, Squeeze::drop},
                       {"size", Align::right, Squeeze::drop},
                       {"saved", Align::left, Squeeze::drop}});
  std::set<std::string> runs;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const analysis::ViewRows::Row row = found[i];
    runs.insert(row.text("run"));
    std::vector<output::Cell> cells = {{pasteable_name(row.text("checkpoint"), scope)},
                                       status_cell(row.text("status"))};
    if (has_tensors) {
      for (const std::string_view column : {"name", "shape", "dtype"}) {
        cells.push_back({row.text(column).empty() && column != "name" ? "?" : row.text(column)});
      }
      cells.push_back({with_commas(row.amount("matches").value_or(0))});
    } else {
      cells.resize(6);
      cells.insert(cells.end(), {count_cell(row.params()), bytes_cell(analysis::AtLeast::of(row.amount("file_bytes"))),
                                 time_cell(row.amount("saved_at"))});
    }
    table.add(std::move(cells));
  }
  table.remove_empty_columns();
  output::print(table.draw(output::Terminal::of(STDOUT_FILENO)) + "\n");
  print_paragraph(fmt::format("{} of {} in {}", counted(std::ssize(found), "checkpoint"),
                              counted(std::ssize(runs), "run"), scope_text(scope)));
}

ExitCode run_find(const Arguments& arguments) {
  const output::Format format = arguments.format();
  analysis::Search search{.tensors = tensor_filter(arguments), .only_latest = arguments.flag("latest")};
  const std::shared_ptr<db::Connection> index = db::open_for_reading(arguments.index_file());
  const analysis::Scope scope = analysis::complete_scope(*index, arguments.text("PATH"));
  if (const std::optional<std::string> like = arguments.text("like")) {
    const analysis::CheckpointOpener reader(index, read_choices(arguments));
    search.like = analysis::find_same_model(*index, scope, reader, reader.locate(*like));
    if (search.like->fallback_note) output::note(printable(*search.like->fallback_note));
  }

  const analysis::SearchResult result = analysis::find_checkpoints(*index, scope, search);
  const bool has_found = result.checkpoints.size() > 0;
  if (format != output::Format::table) {
    print_view_rows(result.checkpoints, format);
  } else if (has_found) {
    print_found_table(result.checkpoints, search, scope);
  }
  if (!has_found) output::note(printable("No checkpoint matches." + analysis::advice_on(*index, search.tensors)));
  if (has_found && search.like && !search.like->has_shapes) {
    output::note(
        "The shapes at --like are unknown: these have its parameter names, and no shape that is known to differ.");
  }
  if (result.undecided > 0) {
    output::note(fmt::format("Left out: {} that may match, but whose shapes or dtypes are unknown.",
                             counted(result.undecided, "checkpoint")));
  }
  return has_found ? kDone : kFindings;
}

}  // namespace

Command find_command() {
  return {"find",
          "Find checkpoints by their tensors, or by likeness to another",
          {{"PATH", "Look only under this path (default: all roots). Exit code 1 means that nothing was found", false}},
          with_reading_options({
              {"name", "GLOB", "With a tensor that has this name or path; * also matches /"},
              {"shape", "SHAPE", "With a tensor of this shape, like 512x64; * is any extent, ... any number of them"},
              {"dtype", "DTYPE", "With a tensor of this type, like bfloat16 or bf16"},
              {"role", "ROLE", "With a tensor in this role. As GLOB=ROLE, a rule for reading --like", 0, true},
              {"like", "PATH", "With the parameter names and shapes of this checkpoint, item or _METADATA file"},
              {"latest", "", "Only the latest complete checkpoint of each run and series"},
          }),
          "ckptdb find --name '*embed*' --shape '32000x*'\n"
          "ckptdb find --dtype bfloat16 --role param --latest\n"
          "ckptdb find /data/checkpoints/language --like ./my-model/1000",
          run_find};
}

}  // namespace ckptdb::cli
