#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "analysis/diff/diff_lines.h"
#include "cli/commands/value_options.h"
#include "cli/options/checkpoint_options.h"
#include "cli/output/cells.h"
#include "cli/output/diff_caveats.h"
#include "cli/output/diff_paths.h"
#include "cli/output/terminal.h"
#include "util/human.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli::diff_command {
namespace {

using analysis::ChangeKind;
using analysis::Comparison;

constexpr RequiredOperand kBefore{"A",
                                  "A checkpoint, one of its items, a _METADATA file, or a run, directory or archive"};
constexpr RequiredOperand kAfter{
    "B", "The one to compare A with. The exit code is 1 if they differ, and 3 if a part was not compared"};
constexpr ListOption kRole{"role", "ROLE",
                           "Compare only this role. GLOB=ROLE instead assigns ROLE to the leaves whose path matches"};
constexpr Flag kValues{"values", "Also read all data, to say how far each tensor moved or to prove a copy"};
constexpr Flag kAll{"all", "Print one line for each change, instead of grouping similar ones", 'a'};

std::string status_of(const analysis::OpenedCheckpoint& opened, const analysis::Contents& contents) {
  if (opened.location != opened.checkpoint) {
    const auto bad = std::ranges::find_if(contents.items, [](const auto& item) { return item.status != "complete"; });
    return bad != contents.items.end() ? bad->status : "complete";
  }
  db::Statement status = opened.views->prepare("SELECT status FROM checkpoints WHERE checkpoint_id = ?");
  status.with(opened.checkpoint_id).step();
  return std::string(status.text(0));
}

DiffSide read_side(const analysis::CheckpointOpener& reader, const std::string& location,
                   const std::vector<std::string>& role_rules) {
  model::RootOptions options = reader.options_for(location);
  options.roles = role_rules;
  const analysis::OpenedCheckpoint opened = open_checkpoint(reader, location, options);
  DiffSide side{{opened, options, analysis::contents_of(opened)}, location, {}};
  side.status = status_of(opened, side.contents);
  if (side.contents.leaves.empty() && (side.contents.items.empty() || !side.contents.is_whole())) {
    throw Fatal(fmt::format("no tensor of {0} can be read. `ckptdb show {0}` says why", opened.location));
  }
  return side;
}

db::Value value_or_null(const std::optional<std::string>& text) { return text ? db::Value(*text) : db::Value(); }

db::Value side_of_change(const analysis::LeafRow* tensor, ChangeKind kind) {
  if (tensor == nullptr) return {};
  if (kind == ChangeKind::shape) return value_or_null(tensor->shape.whole);
  if (kind == ChangeKind::dtype) return value_or_null(tensor->dtype);
  if (!tensor->dtype && !tensor->shape.whole) return {};
  return tensor->dtype.value_or("") + tensor->shape.whole.value_or("");
}

std::vector<std::string> change_columns(bool with_values) {
  std::vector<std::string> columns = {"change", "item",  "role", "slot",    "name",
                                      "before", "after", "path", "renamed", "transposed"};
  if (with_values) columns.insert(columns.end(), {"rms_change", "relative_change"});
  return columns;
}

void add_tensor_rows(const DiffResult& result, std::size_t width, RowPrinter& printer) {
  for (const analysis::Change& change : result.tensors.changes) {
    if (change.kind == ChangeKind::unsure) continue;
    const analysis::LeafRow& tensor = change.tensors.either();
    std::vector<db::Value> row = {std::string(to_string(change.kind)),
                                  tensor.item,
                                  std::string(to_string(tensor.role)),
                                  value_or_null(tensor.slot),
                                  value_or_null(tensor.name),
                                  side_of_change(change.tensors.before, change.kind),
                                  side_of_change(change.tensors.after, change.kind),
                                  tensor.path,
                                  change.renamed != nullptr ? db::Value(change.renamed->name_or_path()) : db::Value(),
                                  std::int64_t{change.is_transposed() ? 1 : 0}};
    row.resize(width);
    printer.add(row);
  }
  if (result.values) add_value_rows(*result.values, width, printer);
}

void print_change_table(const Comparison& comparison, bool shows_all) {
  Table table({{"change"}, {"in"}, {"name"}, {"detail"}, {"tensors", Align::right, IfNarrow::drop}});
  for (const analysis::DiffLine& line : analysis::diff_lines(comparison, !shows_all)) {
    Cell change{std::string(to_string(line.kind)), Style::yellow};
    if (line.kind == ChangeKind::removed) change.style = Style::red;
    if (line.kind == ChangeKind::added) change.style = Style::green;
    if (line.is_rename) change = {"renamed?", Style::cyan};
    table.add({change,
               {joined(line.groups, ", ")},
               line.name.empty() ? Cell{"(all)", Style::bold} : Cell{line.name},
               {line.detail},
               {shows_all ? "" : with_commas(line.tensor_count)}});
  }
  table.remove_empty_columns();
  if (table.row_count() > 0) print(table.draw(Terminal::of(STDOUT_FILENO)) + "\n");
}

std::string summary_sentence(const Comparison& comparison, bool has_other_keys, bool has_values) {
  const std::string matched = counted(std::ssize(comparison.matched), "tensor");
  if (!comparison.has_differences()) {
    const bool is_sure = comparison.identical == std::ssize(comparison.matched);
    if (has_other_keys) {
      return fmt::format("The keys differ, but the tensors under them match in {}: {}. A restore must map the keys.",
                         is_sure ? "names, shapes and dtypes" : "names", matched);
    }
    return is_sure ? fmt::format("Same names, shapes and dtypes: {}.{}", matched,
                                 has_values ? "" : " Values are not compared.")
                   : fmt::format("The names match: {}.", matched);
  }
  const std::int64_t renames = std::count_if(comparison.changes.begin(), comparison.changes.end(),
                                             [](const analysis::Change& change) { return change.renamed != nullptr; }) /
                               2;
  std::vector<std::string> parts;
  for (const auto& [count, what] : {std::pair(renames, "likely renamed"),
                                    {comparison.count(ChangeKind::removed) - renames, "removed"},
                                    {comparison.count(ChangeKind::added) - renames, "added"},
                                    {comparison.count(ChangeKind::shape), "reshaped"},
                                    {comparison.count(ChangeKind::dtype), "recast"},
                                    {comparison.identical, "with the same shape and dtype"}}) {
    if (count > 0) parts.push_back(fmt::format("{} {}", with_commas(count), what));
  }
  return "Tensors: " + joined(parts, ", ") + ".";
}

std::vector<std::string> stacking_remarks(const Comparison& comparison) {
  std::vector<std::string> remarks;
  const auto describe_side = [&](const std::vector<analysis::Stack>& stacks, char side, char other) {
    if (stacks.empty()) return;
    const analysis::Stack& example =
        *std::ranges::min_element(stacks, {}, [](const auto& one) { return one.stacked->role; });
    remarks.push_back(fmt::format(
        "Stacked against unstacked layers: {} has {} with an axis for the layers, where {} has one for each layer. "
        "For example, axis {} of {} {} stands for {} tensors such as {} {}.",
        side, counted(std::ssize(stacks), "tensor"), other, example.axis, *example.stacked->name,
        example.stacked->shape.text(), example.layers.size(), *example.layers.front()->name,
        example.layers.front()->shape.text()));
  };
  describe_side(comparison.stacked_before, 'A', 'B');
  describe_side(comparison.stacked_after, 'B', 'A');
  return remarks;
}

// Describes changed keys and sharding. They leave the model the same, but a restore must allow for them.
std::vector<std::string> restore_remarks(const Comparison& comparison, const DiffSide& before, const DiffSide& after) {
  std::int64_t moved = 0;
  std::int64_t resharded = 0;
  const analysis::TensorPair* example = nullptr;
  const auto item_of = [](const analysis::LeafRow& leaf) { return leaf.item_is_checkpoint ? "" : leaf.item; };
  for (const analysis::TensorPair& pair : comparison.matched) {
    const auto [a, b] = pair;
    if (a->mesh && b->mesh && (a->mesh != b->mesh || partition_text(*a) != partition_text(*b))) ++resharded;
    if (a->keys == b->keys &&
        (item_of(*a) == item_of(*b) || before.contents.items.size() + after.contents.items.size() == 2))
      continue;
    ++moved;
    if (example == nullptr || a->role < example->before->role) example = &pair;
  }
  std::vector<std::string> remarks;
  if (example != nullptr) {
    remarks.push_back(fmt::format("Matched under different keys: {}, such as {} {} → {} {}.", counted(moved, "tensor"),
                                  example->before->item, example->before->keys, example->after->item,
                                  example->after->keys));
  }
  if (resharded > 0) {
    const std::string from = meshes_text(before.contents.leaves);
    const std::string to = meshes_text(after.contents.leaves);
    const std::string meshes = fmt::format(", mesh {} → {}", from, to);
    remarks.push_back(
        fmt::format("Sharded differently: {}{}.", counted(resharded, "tensor"), from == to ? "" : meshes));
  }
  return remarks;
}

void print_side_heading(std::string_view mark, const DiffSide& side, Style style) {
  const std::string status = side.status == "complete" ? "" : " (" + side.status + ")";
  print_paragraph(fmt::format("{} {}{}", mark, short_location(side.opened.location), status), style);
}

void print_report(const DiffResult& result, const DiffSide& before, const DiffSide& after,
                  const std::vector<std::string>& caveats, bool shows_all) {
  const Comparison& comparison = result.tensors;
  print_side_heading("---", before, Style::bold);
  print_side_heading("+++", after, Style::bold);
  print("\n");
  print_change_table(comparison, shows_all);
  if (result.values) print_value_table(*result.values, shows_all);
  print_path_table(result.surroundings.changes, shows_all);
  if (const std::int64_t paths = std::ssize(result.surroundings.changes); paths > 0)
    print_paragraph(fmt::format("Besides their tensors, A and B differ in {}.", counted(paths, "path")), Style::bold);
  for (const std::string& remark : stacking_remarks(comparison)) print_paragraph(remark, Style::bold);
  if (!comparison.matched.empty() || !comparison.changes.empty()) {
    const auto has_other_keys = [](const analysis::TensorPair& pair) { return pair.before->keys != pair.after->keys; };
    print_paragraph(summary_sentence(comparison, std::ranges::any_of(comparison.matched, has_other_keys),
                                     result.values.has_value()));
    if (result.values) print_paragraph(value_summary(*result.values));
  }
  for (const std::string& caveat : caveats) print_paragraph(caveat, Style::yellow);
  for (const std::string& remark : restore_remarks(comparison, before, after)) print_paragraph(remark, Style::dim);
}

// What the user asked for.
struct Question {
  const analysis::CheckpointOpener& reader;
  std::vector<model::Role> roles;
  bool with_values;
  RowFormat format;
  bool shows_all;

  // Both sides get the same role rules. Otherwise a tensor could seem to be removed from one role and added to another.
  [[nodiscard]] std::vector<std::string> role_rules(const std::string& a, const std::string& b) const {
    std::vector<std::string> rules = reader.options_for(a).roles;
    for (const std::string& rule : reader.options_for(b).roles) rules.push_back(rule);
    return rules;
  }
};

// Two checkpoints, with their tensors compared. `result` points into the sides, so the pair cannot be moved.
struct ComparedPair {
  ComparedPair(const Question& question, const std::string& a, const std::string& b)
      : before(read_side(question.reader, a, question.role_rules(a, b))),
        after(read_side(question.reader, b, question.role_rules(a, b))),
        result{.selection = analysis::select_roles(before.contents, after.contents, question.roles)} {
    result.tensors = analysis::compare(before.contents.leaves, after.contents.leaves);
    if (question.with_values)
      result.values = diff_values(result.tensors, before, after, result.selection.roles_to_read);
  }
  ComparedPair(const ComparedPair&) = delete;
  ComparedPair& operator=(const ComparedPair&) = delete;

  DiffSide before;
  DiffSide after;
  DiffResult result;
};

ExitCode diff_checkpoints(const Question& question, const std::string& a, const std::string& b) {
  ComparedPair pair(question, a, b);
  DiffResult& result = pair.result;
  // Side files matter only where the answer would otherwise be "the same", and --role asks about tensors alone.
  analysis::SideFiles depth = question.with_values ? analysis::SideFiles::bytes : analysis::SideFiles::names;
  if (result.tensors_differ() || !question.roles.empty()) depth = analysis::SideFiles::ignored;
  result.surroundings = analysis::compare_surroundings(pair.before, pair.after, depth);

  const std::vector<std::string> caveats = diff_caveats(result, pair.before, pair.after);
  if (question.format == RowFormat::table) {
    print_report(result, pair.before, pair.after, caveats, question.shows_all);
  } else {
    const std::vector<std::string> columns = change_columns(question.with_values);
    RowPrinter printer(question.format, columns);
    add_tensor_rows(result, columns.size(), printer);
    add_path_rows(result.surroundings.changes, columns.size(), false, printer);
    printer.finish();
    for (const std::string& remark : stacking_remarks(result.tensors)) note(printable(remark));
    for (const std::string& caveat : caveats) note(printable(caveat));
  }
  if (result.tensors_differ() || !result.surroundings.changes.empty()) return kFindings;
  return caveats.empty() ? kDone : kPartial;
}

analysis::TensorVerdict verdict_on(const ComparedPair& pair) {
  const DiffResult& result = pair.result;
  if (result.tensors.has_differences())
    return {analysis::Likeness::different, summary_sentence(result.tensors, false, false)};
  if (result.tensors_differ()) return {analysis::Likeness::different, value_summary(*result.values)};
  const std::vector<std::string> caveats = diff_caveats(result, pair.before, pair.after);
  return {caveats.empty() ? analysis::Likeness::same : analysis::Likeness::not_compared, joined(caveats, " ")};
}

// `top` is the pair of checkpoints that A and B themselves are, if their tensors had to be compared.
void print_trees(const Question& question, const analysis::TreeComparison& comparison, const ComparedPair* top) {
  if (question.format == RowFormat::table) {
    if (top != nullptr) print_change_table(top->result.tensors, question.shows_all);
    if (top != nullptr && top->result.values) print_value_table(*top->result.values, question.shows_all);
    return print_path_table(comparison.changes, question.shows_all);
  }
  std::vector<std::string> columns = change_columns(question.with_values);
  columns.emplace_back("detail");
  RowPrinter printer(question.format, columns);
  if (top != nullptr) add_tensor_rows(top->result, columns.size(), printer);
  add_path_rows(comparison.changes, columns.size(), true, printer);
  printer.finish();
}

ExitCode diff_trees(const Question& question, const analysis::ListedTree& a, const analysis::ListedTree& b) {
  const auto say = [&](const std::string& sentence, Style style) {
    question.format == RowFormat::table ? print_paragraph(sentence, style) : note(printable(sentence));
  };
  for (const analysis::ListedTree* side : {&a, &b}) {
    if (question.with_values && side->has_cold_files())
      note(printable(side->top + " has files in cold storage, so reading them is billed."));
  }
  ProgressLine line(true);
  std::unique_ptr<ComparedPair> top;
  const auto compare_tensors = [&](const std::string& first, const std::string& second) -> analysis::TensorVerdict {
    line.wipe();
    try {
      auto pair = std::make_unique<ComparedPair>(question, first, second);
      analysis::TensorVerdict verdict = verdict_on(*pair);
      if (first == a.top) top = std::move(pair);
      return verdict;
    } catch (const Fatal& error) {
      return {analysis::Likeness::not_compared, fmt::format("The tensors were not compared: {}.", error.what())};
    }
  };
  const analysis::TreeRequest request{question.with_values, !question.roles.empty(), compare_tensors,
                                      [&](std::int64_t bytes) { line.show("Comparing: " + human_bytes(bytes)); }};
  const analysis::TreeComparison comparison = analysis::compare_trees(a, b, request);
  line.wipe();

  say("--- " + short_location(a.top), Style::bold);
  say("+++ " + short_location(b.top), Style::bold);
  if (question.format == RowFormat::table) print("\n");
  print_trees(question, comparison, top.get());
  for (const std::string& sentence : tree_summary(comparison, request)) say(sentence, Style::plain);
  if (comparison.has_differences()) return kFindings;
  return comparison.is_same() ? kDone : kPartial;
}

ExitCode run(const Arguments& arguments) {
  const RowFormat format = arguments.format();
  const std::vector<model::Role> roles = selected_roles(arguments, kRole);
  model::OptionChanges choices = read_choices(arguments, kRole);
  choices.unpack = {"1P"};  // The user named these archives, so none is too large to be read through.
  const analysis::CheckpointOpener reader(index_if_any(arguments), std::move(choices));
  const Question question{reader, roles, arguments.get(kValues), format, arguments.get(kAll)};
  const std::string a = reader.locate(arguments.get(kBefore));
  const std::string b = reader.locate(arguments.get(kAfter));
  if (const auto trees = analysis::list_if_trees(a, reader.options_for(a), b, reader.options_for(b)))
    return diff_trees(question, *trees->first, *trees->second);
  return diff_checkpoints(question, a, b);
}

}  // namespace

Command describe() {
  return {.name = "diff",
          .summary = "Compare the tensors of two checkpoints, or all of two runs or archives. Needs no index",
          .operands = {kBefore, kAfter},
          .options = {kValues, kRole, kAll, kFollowSymlinksOption, kAnonymousOption, kFormatOption},
          .examples =
              "ckptdb diff vision/cifar/finetune/1500 vision/cifar/finetune/2000\n"
              "ckptdb diff --values vision/cifar/convnet/17500 vision/cifar/finetune/500\n"
              "ckptdb diff --values vision/cifar/convnet /backup/convnet.tar\n"
              "ckptdb diff language/tinylm/base/6000 language/tinylm/nnx-port/3000/model --role param\n"
              "ckptdb diff gs://my-bucket/run/1000 ~/Downloads/_METADATA --format json",
          .run = run};
}

}  // namespace ckptdb::cli::diff_command
