#include "analysis/reclaim/plan_file.h"

#include <fmt/format.h>

#include <filesystem>

#include "decode/json/json.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::analysis {
namespace {

constexpr std::int64_t kPlanVersion = 1;

std::string json_or_null(std::string_view bytes) {
  std::string text;
  append_json_string(text, escape_bytes(bytes));
  return bytes.empty() ? "null" : printable_json(text);
}

std::string line_for(const Reclaimable& one, const ReclaimPlan& plan) {
  PlannedRow row{one.path, one.checkpoint->location, to_string(one.reason), one.stamp};
  if (one.survivor != nullptr) {
    row.survivor = one.survivor->location;
    row.survivor_stamp = plan.stamps.at(row.survivor);
  }
  return fmt::format(
      R"(  {{"path": {}, "owner": {}, "reason": {}, "file_bytes": {}, "freed_bytes": {}, "checkpoint": {}, )"
      R"("experiment": {}, "rule": {}, "survivor": {}, "stamp": {}, "survivor_stamp": {}, "seal": {}}})",
      json_or_null(row.path), json_or_null(one.checkpoint->owner.value_or("")), json_or_null(row.reason),
      one.file_bytes, one.freed_bytes, json_or_null(row.checkpoint), json_or_null(one.checkpoint->experiment),
      json_or_null(one.rule->words), json_or_null(row.survivor), json_or_null(row.stamp),
      json_or_null(row.survivor_stamp), json_or_null(row.seal_under(*one.rule)));
}

}  // namespace

std::string PlannedRow::seal_under(const PolicyRule& rule) const {
  Hasher hasher;
  for (const std::string* field : {&rule.words, &path, &checkpoint, &reason, &stamp, &survivor, &survivor_stamp})
    hasher.add(*field);
  return short_hex(hasher.finish());
}

std::string plan_text(const ReclaimPlan& plan, const ReclaimRequest& request) {
  std::vector<std::string> lines;
  lines.reserve(plan.reclaimable.size());
  for (const Reclaimable& one : plan.reclaimable) lines.push_back("\n" + line_for(one, plan));
  std::error_code absent;
  const bool has_file = request.policy.file != "-" && std::filesystem::is_regular_file(request.policy.file, absent);
  return fmt::format(
      "{{\"ckptdb_plan\": {}, \"made\": \"{}\",\n \"policy_file\": {},\n \"policy\": {},\n \"rows\": [{}\n]}}\n",
      kPlanVersion, utc_minute(request.now), json_or_null(has_file ? resolve_location(request.policy.file) : ""),
      json_or_null(request.policy.text), joined(lines, ","));
}

PlanFile parse_plan(const std::string& file, const std::string& text) {
  const Result<json::Document> document = json::Document::parse(text);
  if (!document) {
    const char* hint = contains(text, "},\n]") ? ". If you struck out the last row, drop the comma before it" : "";
    throw Fatal(fmt::format("{}: {}{}", file, document.error().message, hint));
  }
  const json::Value top = document->root();
  if (top["ckptdb_plan"].integer() > kPlanVersion) throw Fatal(fmt::format("{} is from a later release", file));
  if (top["ckptdb_plan"].integer() != kPlanVersion || top["rows"].type() != json::Type::array ||
      !top["policy"].string())
    throw Fatal(fmt::format("{} is not a plan. Make one with `ckptdb reclaim --plan FILE`", file));

  const auto field = [](json::Value object, std::string_view name) {
    return unescape_bytes(object.string_at(name).value_or(""));
  };
  PlanFile plan{field(top, "policy_file"), field(top, "policy"), {}};
  for (const json::Value row : top["rows"].elements()) {
    plan.rows.push_back({field(row, "path"), field(row, "checkpoint"), field(row, "reason"), field(row, "stamp"),
                         field(row, "survivor"), field(row, "survivor_stamp"), field(row, "seal")});
    if (plan.rows.back().path.empty()) throw Fatal(fmt::format("{}: row {} has no path", file, plan.rows.size()));
  }
  return plan;
}

}  // namespace ckptdb::analysis
