#include "cli/manual/problems_page.h"

#include <fmt/format.h>

#include <array>

#include "model/problem_codes.h"

namespace ckptdb::cli {
namespace {

struct CodeSection {
  model::CodeGroup group;
  std::string_view heading;
  std::string_view introduction;
};

constexpr auto kCodeSections = std::to_array<CodeSection>({
    {model::CodeGroup::bad_data, "The data is bad",
     "All that can still be read of the checkpoint is indexed. For a file that a restore can do without, such as "
     "metrics or a\nconfig, these are warnings: the status stays, and the file is left out of the index."},
    {model::CodeGroup::not_read, "It could not be read",
     "Nothing is claimed about the checkpoint's data. Outside a checkpoint these name a directory whose content is "
     "unknown,\nand what the index had there is kept. For a file that a restore can do without, the status stays; the "
     "first three are\nthen still errors, and the others are warnings."},
    {model::CodeGroup::unfinished, "The save is not finished",
     "`check` reports `unfinished_save` as `abandoned_save` or `save_in_progress`."},
    {model::CodeGroup::notice, "Worth knowing", "None of these says that data was damaged."},
    {model::CodeGroup::check, "Found by `check`",
     "These depend on the time, on a whole run or on tensor data, so they are not in the `problems` view."},
});

}  // namespace

std::string problems_page() {
  std::string text = R"(# Problems

<!-- Made by `ckptdb generate problems` from src/model/problem_codes.cc. Edit that, not this. -->

Each row of the `problems` view, and each finding of [`ckptdb check`](health.md), has a
`code`. Codes are stable, and later releases may add more. Messages are for people and may change. "Status" is the best
that a checkpoint with the problem can have.

```sql
SELECT severity, code, count(*) FROM problems GROUP BY 1, 2 ORDER BY 3 DESC;
```
)";
  for (const CodeSection& section : kCodeSections) {
    text += fmt::format("\n## {}\n\n{}\n\n| Code | Severity | Status | Cause | What to do |\n|---|---|---|---|---|\n",
                        section.heading, section.introduction);
    for (const model::CodeInfo& code : model::all_codes()) {
      if (code.group != section.group) continue;
      const std::string status =
          code.status == model::Status::complete ? "unchanged" : fmt::format("`{}`", to_string(code.status));
      text += fmt::format("| `{}` | {} | {} | {} | {} |\n", code.name, to_string(code.severity), status, code.cause,
                          code.remedy);
    }
  }
  return text;
}

}  // namespace ckptdb::cli
