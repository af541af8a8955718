#include "frameworks/big_vision/big_vision.h"

#include <fmt/format.h>

#include "model/problem_codes.h"
#include "storage/file.h"
#include "util/location.h"
#include "util/text.h"
#include "util/trim.h"

namespace ckptdb::frameworks {
namespace {

// `000001000`, or `000001000-tmp` for a finished step that the next save removes.
Amount parse_number(std::string_view text) {
  if (text.ends_with("-tmp")) text = text.substr(0, text.rfind('-'));
  return parse_digits(text);
}

std::optional<StepName> parse_name(std::string_view name) {
  constexpr std::string_view kExtension = ".bv-";
  const std::size_t extension = name.rfind(kExtension);
  if (extension == std::string_view::npos) return std::nullopt;
  const std::size_t number = extension + kExtension.size();
  const Amount step = parse_number(name.substr(number));
  return step ? std::optional(StepName{step, std::string(name.substr(0, number - 1)), true}) : std::nullopt;
}

Result<std::int64_t> read_last_step(storage::Source& source, const std::string& location) {
  constexpr std::size_t kMostBytes = 256;
  const storage::Entry entry = CKPTDB_TRY(source.stat(location));
  if (entry.kind != storage::Kind::file || entry.is_link()) return fail(Cause::missing, "It is no file", location);
  const Buffer text = CKPTDB_TRY(storage::File(source, location, entry).read_all(kMostBytes));
  if (const Amount step = parse_number(trimmed(text.view()))) return *step;
  return fail(Cause::corrupt, "It names no step", location);
}

// The metrics file shows that this is where the job ran, so that no copy left the pointer behind.
bool is_work_directory(storage::Source& source, std::string_view run) {
  return source.stat(child_of(run, "big_vision_metrics.txt")).has_value();
}

class BigVision final : public Framework {
 public:
  [[nodiscard]] std::optional<StepName> parse_step(std::string_view name) const override { return parse_name(name); }

  [[nodiscard]] bool expects_bare_tree(const storage::Directory& directory) const override {
    return parse_name(directory.name()).has_value();
  }

  void read_commit(Save& save) const override {
    if (!save.files().top_is_bare_tree) return;
    const storage::Directory& top = *save.files().top;
    const std::optional<StepName> name = parse_name(top.name());
    if (!name) return;
    save.name_framework("big_vision");

    storage::Source& source = *top.context().source;
    const std::string_view run = parent_of(top.location());
    const std::string pointer = name->series + "-LAST";
    const Result<std::int64_t> last = read_last_step(source, child_of(run, pointer));
    if (last && *last >= *name->step) return;
    save.read_again_next_time();
    if (!last && model::is_storage_fault(last.error().cause)) return save.add_unread(last.error());
    if (last || (last.error().cause == Cause::missing && is_work_directory(source, run))) {
      return save.mark_unfinished(top.location(),
                                  fmt::format("The save has not finished: {} does not name it.", pointer));
    }
    save.health().add(model::Code::no_commit_file, top.location(),
                      fmt::format("No {} beside it names a step, so the save may not have finished.", pointer));
  }
};

}  // namespace

const Framework& big_vision() {
  static const BigVision framework;
  return framework;
}

}  // namespace ckptdb::frameworks
