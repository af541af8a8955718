#include "cli/output/diff_paths.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "cli/output/terminal.h"
#include "util/human.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli {
namespace {

db::Value status_or_null(std::optional<model::Status> status) {
  return status ? db::Value(std::string(to_string(*status))) : db::Value();
}

std::string counts_sentence(std::string_view title, const analysis::LikenessCounts& counts, std::string_view same) {
  const std::array<std::string_view, 6> words = {same,        "different", "damaged",
                                                 "only in A", "only in B", "not compared"};
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) parts.push_back(fmt::format("{} {}", with_commas(counts[i]), words[i]));
  }
  return fmt::format("{}: {}.", title, parts.empty() ? "none" : joined(parts, ", "));
}

}  // namespace

void add_path_rows(std::span<const analysis::PathChange> changes, std::size_t width, bool has_detail,
                   RowPrinter& printer) {
  for (const analysis::PathChange& change : changes) {
    std::vector<db::Value> row = {std::string(to_string(change.kind)),
                                  {},
                                  {},
                                  {},
                                  {},
                                  status_or_null(change.before),
                                  status_or_null(change.after),
                                  escape_bytes(change.path),
                                  {},
                                  std::int64_t{0}};
    row.resize(width);
    if (has_detail && !change.detail.empty()) row.back() = valid_utf8(change.detail);
    printer.add(row);
  }
}

void print_path_table(std::span<const analysis::PathChange> changes, bool shows_all) {
  constexpr std::size_t kMostShown = 20;
  if (changes.empty()) return;
  const std::size_t shown = shows_all ? changes.size() : std::min(changes.size(), kMostShown);
  Table table({{"change"}, {"path"}, {"detail"}});
  for (const analysis::PathChange& change : changes.first(shown)) {
    table.add({{std::string(to_string(change.kind)), Style::yellow},
               {escape_bytes(change.path)},
               {valid_utf8(change.detail)}});
  }
  table.remove_empty_columns();
  print(table.draw(Terminal::of(STDOUT_FILENO)) + "\n");
  if (shown < changes.size())
    print_paragraph(fmt::format("These are the first of {}. --all shows every one.", with_commas(std::ssize(changes))),
                    Style::dim);
}

std::vector<std::string> tree_summary(const analysis::TreeComparison& comparison,
                                      const analysis::TreeRequest& request) {
  std::string_view same = request.reads_data ? "the same byte for byte" : "with the same names, shapes and dtypes";
  if (request.reads_data && request.only_tensors) same = "with the same values";
  std::vector<std::string> sentences = {counts_sentence("Checkpoints", comparison.checkpoints, same)};
  if (request.only_tensors) {
    sentences.emplace_back("With --role, other tensors and other files are not compared.");
    return sentences;
  }
  sentences.push_back(
      counts_sentence("Other files", comparison.other_files, request.reads_data ? same : "of the same size"));
  if (!request.reads_data) {
    sentences.emplace_back("No data was compared. Only --values proves a copy.");
  } else if (comparison.is_same()) {
    sentences.emplace_back("B is a whole copy of A.");
  }
  return sentences;
}

}  // namespace ckptdb::cli
