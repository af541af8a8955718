#include <fmt/format.h>
#include <yaml.h>

#include <map>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "decode/config/config.h"
#include "util/limits.h"
#include "util/text.h"
#include "util/words.h"

namespace ckptdb::config {
namespace {

constexpr std::size_t kDeepestYaml = 64;
constexpr std::size_t kMostAliasedBytes = 4 * limits::kMiB;

std::string_view view_of(const yaml_char_t* text) { return text != nullptr ? reinterpret_cast<const char*>(text) : ""; }

// Booleans are those of YAML 1.1, as PyYAML reads them.
std::string plain_to_json(std::string_view text) {
  if (is_one_of(text, {"", "~", "null", "Null", "NULL"})) return "null";
  if (is_one_of(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"})) return "true";
  if (is_one_of(text, {"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"})) return "false";
  if (is_one_of(text, {".inf", ".Inf", ".INF", "+.inf"})) return "Infinity";
  if (is_one_of(text, {"-.inf", "-.Inf", "-.INF"})) return "-Infinity";
  if (is_one_of(text, {".nan", ".NaN", ".NAN"})) return "NaN";
  // `1e-3` and `1e5` are meant as numbers, whereas `1234e56` is a commit.
  const std::optional<std::string_view> exponent = match_pattern("#e(#)", text);
  if (exponent && text.size() >= 6 && (exponent->size() > 2 || parse_digits(*exponent) > 20)) return json_string(text);
  return json_number(text).value_or(json_string(text));
}

std::string scalar_to_json(std::string_view text, std::string_view tag, bool is_plain) {
  constexpr std::string_view kStandard = "tag:yaml.org,2002:";
  if (tag.starts_with(kStandard)) tag.remove_prefix(kStandard.size());
  // PyYAML writes a class or function as a tag on an empty string.
  if (tag.starts_with("python/name:") || tag.starts_with("python/module:")) {
    return json_string(tag.substr(tag.find(':') + 1));
  }
  const bool is_typed = is_one_of(tag, {"int", "float", "bool", "null"});
  return is_typed || (is_plain && !is_one_of(tag, {"str", "binary"})) ? plain_to_json(text) : json_string(text);
}

// The text between the braces if `json` is an object, and otherwise nothing.
std::string_view members_of(std::string_view json) {
  return json.starts_with('{') ? json.substr(1, json.size() - 2) : std::string_view();
}

// Builds the JSON from libyaml's events. Of two members with one name the later counts, so merged ones come first.
class YamlConverter {
 public:
  explicit YamlConverter(std::string_view text) : text_(text) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  }
  ~YamlConverter() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }
  YamlConverter(const YamlConverter&) = delete;
  YamlConverter& operator=(const YamlConverter&) = delete;

  Result<std::string> convert() {
    while (root_ == "null" && event_.type != YAML_STREAM_END_EVENT) {
      yaml_event_delete(&event_);
      if (yaml_parser_parse(&parser_, &event_) == 0) return fail(Cause::corrupt, syntax_error());
      take_event();
      if (open_.size() > kDeepestYaml) return fail(Cause::limit, "The YAML is nested over 64 levels deep");
      if (aliased_bytes_ > kMostAliasedBytes) return fail(Cause::limit, "The YAML's aliases expand to over 4 MiB");
    }
    return std::move(root_);
  }

 private:
  // A mapping or sequence whose end has not come yet.
  struct Collection {
    bool is_mapping;
    std::string anchor;
    bool is_path = false;  // PyYAML writes a pathlib.Path as a list of its parts.
    std::string content{};
    std::vector<std::string> merged{};  // The members of each mapping that `<<` names. The first has precedence.
    std::optional<std::string> key{};   // As JSON, while it waits for its value.

    [[nodiscard]] bool awaits_merge() const { return key == R"("<<")"; }
  };

  [[nodiscard]] std::string syntax_error() const {
    const char* problem = parser_.problem != nullptr ? parser_.problem : "out of memory";
    if (parser_.error == YAML_READER_ERROR) {
      return fmt::format("The YAML is not UTF-8 text at byte {}: {}", parser_.problem_offset, problem);
    }
    const std::size_t line = parser_.problem_mark.line;
    const std::vector<std::string_view> lines = split(text_, '\n');
    if (line < lines.size() && lines[line].starts_with('\t'))
      problem = "it is indented with a tab, and not with spaces";
    return fmt::format("The YAML is not valid at line {}: {}", line + 1, problem);
  }

  void take_event() {
    switch (event_.type) {
      case YAML_MAPPING_START_EVENT:
        return open_.push_back({true, std::string(view_of(event_.data.mapping_start.anchor))});
      case YAML_SEQUENCE_START_EVENT:
        return open_.push_back({false, std::string(view_of(event_.data.sequence_start.anchor)),
                                contains(view_of(event_.data.sequence_start.tag), "apply:pathlib.")});
      case YAML_MAPPING_END_EVENT:
      case YAML_SEQUENCE_END_EVENT:
        return close_collection();
      case YAML_SCALAR_EVENT:
        return take_scalar();
      case YAML_ALIAS_EVENT:
        return take_alias();
      default:
        return;
    }
  }

  void take_scalar() {
    const auto& scalar = event_.data.scalar;
    const std::string_view text(reinterpret_cast<const char*>(scalar.value), scalar.length);
    if (!open_.empty() && open_.back().is_path) {
      std::string& path = open_.back().content;
      (path += path.empty() || path.ends_with('/') ? "" : "/") += text;
      return;
    }
    const bool is_key = !open_.empty() && open_.back().is_mapping && !open_.back().key;
    add(is_key ? json_string(text) : scalar_to_json(text, view_of(scalar.tag), scalar.style == YAML_PLAIN_SCALAR_STYLE),
        view_of(scalar.anchor));
  }

  // An alias to a collection around it, as a Python object has to its parent, becomes null.
  void take_alias() {
    const auto found = anchors_.find(view_of(event_.data.alias.anchor));
    if (found == anchors_.end()) return add("null", "");
    aliased_bytes_ += found->second.size();
    add(found->second, "");
  }

  void close_collection() {
    const Collection closed = std::move(open_.back());
    open_.pop_back();
    if (closed.is_path) {
      aliased_bytes_ += closed.content.size();  // Nested quoting grows like an alias.
      return add(json_string(closed.content), closed.anchor);
    }
    std::string content;
    for (auto merged = closed.merged.rbegin(); merged != closed.merged.rend(); ++merged)
      append_listed(content, *merged);
    append_listed(content, closed.content);
    add(closed.is_mapping ? '{' + content + '}' : '[' + content + ']', closed.anchor);
  }

  void add(std::string json, std::string_view anchor) {
    if (!anchor.empty()) anchors_.insert_or_assign(std::string(anchor), json);
    if (open_.empty()) {
      root_ = std::move(json);
      return;
    }
    Collection& parent = open_.back();
    if (!parent.is_mapping) {
      Collection* above = open_.size() > 1 ? &open_[open_.size() - 2] : nullptr;
      if (above != nullptr && above->awaits_merge()) above->merged.emplace_back(members_of(json));
      append_listed(parent.content, json);
    } else if (!parent.key) {
      // Quoting doubles backslashes, so keys that are nested in keys count towards the limit too.
      if (!json.starts_with('"')) aliased_bytes_ += json.size();
      parent.key = json.starts_with('"') ? std::move(json) : json_string(json);
    } else {
      if (parent.awaits_merge()) parent.merged.emplace_back(members_of(json));
      if (!parent.awaits_merge()) append_listed(parent.content, *parent.key + ':' + json);
      parent.key.reset();
    }
  }

  std::string_view text_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::vector<Collection> open_;
  std::map<std::string, std::string, std::less<>> anchors_;
  std::size_t aliased_bytes_ = 0;
  std::string root_ = "null";
};

}  // namespace

Result<std::string> yaml_to_json(std::string_view text) { return YamlConverter(text.empty() ? "" : text).convert(); }

}  // namespace ckptdb::config
