#include "decode/json/canonical.h"

#include "decode/json/secrets.h"
#include "util/text.h"

namespace ckptdb::json {
namespace {

class CanonicalWriter {
 public:
  explicit CanonicalWriter(bool redacts) : redacts_(redacts) {}

  std::string write(Value value) && {
    append(value);
    return std::move(out_);
  }

 private:
  void append(Value value) {
    if (const auto text = value.string()) {
      append_json_string(out_, redacts_ ? redact_within(*text) : std::string(*text));
    } else if (const auto integer = value.integer()) {
      out_ += std::to_string(*integer);
    } else if (const auto unusual = value.unusual_number()) {
      out_ += is_digit(unusual->back()) ? *unusual : '"' + *unusual + '"';
    } else if (const auto real = value.number()) {
      out_ += format_real(*real);
    } else if (const auto truth = value.boolean()) {
      out_ += *truth ? "true" : "false";
    } else if (value.type() == Type::array) {
      append_array(value);
    } else if (value.type() == Type::object) {
      append_object(value);
    } else {
      out_ += "null";
    }
  }

  void append_array(Value array) {
    out_ += '[';
    bool follows_secret_flag = false;  // As in a saved command line: ["--token", "abc"].
    for (const Value element : array.elements()) {
      if (out_.back() != '[') out_ += ',';
      follows_secret_flag ? append_json_string(out_, kRedacted) : append(element);
      const std::string_view text = element.string().value_or("");
      follows_secret_flag = redacts_ && text.starts_with("--") && !contains(text, "=") && names_a_secret(text);
    }
    out_ += ']';
  }

  void append_object(Value object) {
    out_ += '{';
    for (const auto& [name, value] : sorted_members(object)) {
      if (out_.back() != '{') out_ += ',';
      append_json_string(out_, name);
      out_ += ':';
      const bool can_hide = value.type() != Type::null && value.type() != Type::boolean;
      redacts_&& can_hide&& names_a_secret(name) ? append_json_string(out_, kRedacted) : append(value);
    }
    out_ += '}';
  }

  bool redacts_;
  std::string out_;
};

}  // namespace

std::map<std::string_view, Value> sorted_members(Value object) {
  std::map<std::string_view, Value> members;
  for (const Member& member : object.members()) members.insert_or_assign(member.name, member.value);
  return members;
}

std::string to_canonical(Value value) { return CanonicalWriter(false).write(value); }
std::string to_redacted(Value value) { return CanonicalWriter(true).write(value); }

}  // namespace ckptdb::json
