#include "decode/json/canonical.h"

#include "decode/json/secrets.h"
#include "util/text.h"

namespace ckptdb::json {
namespace {

// Whether a value must be hidden because of the name that it goes by.
bool is_secret(std::string_view name, Value value) {
  if (!names_a_secret(name)) return is_random_key(name, value.string().value_or(""));
  if (value.type() == Type::array || value.type() == Type::object) return true;
  return !is_harmless_value(name, value.string() ? std::string(*value.string()) : to_canonical(value));
}

// The name that a member goes by. `key` is told by its parent, as in {"wandb": {"key": ...}}, and `value` by the name
// beside it, as in {"name": "HF_TOKEN", "value": ...}.
std::string full_name(std::string_view name, std::string_view parent, Value object) {
  if (name == "key") return std::string(parent) + " key";
  const bool is_of_service = is_one_of(parent, {"tokens", "keys"}) && names_a_secret(std::string(name) + " key");
  if (is_of_service) return std::string(name) + " key";
  if (name != "value") return std::string(name);
  return std::string(object.string_at("name").value_or(object.string_at("key").value_or(name)));
}

// Whether it may be a name and its value, as Python's `items()` gives. ["token", "sentence"] is a list of choices.
bool may_be_named_value(Value array) {
  std::size_t count = 0;
  for (const Value element : array.elements()) {
    const std::string_view text = element.string().value_or("");
    const bool is_name = text.find_first_of(" :/") == std::string_view::npos && !is_one_of(text, {"token", "pass"});
    if (count == 2 || (count == 0 && !is_name)) return false;
    ++count;
  }
  return count == 2;
}

class CanonicalWriter {
 public:
  explicit CanonicalWriter(bool redacts) : redacts_(redacts) {}

  std::string write(Value value) && {
    append(value);
    return std::move(out_);
  }

 private:
  void append(Value value, std::string_view name = {}) {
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
      append_object(value, name);
    } else {
      out_ += "null";
    }
  }

  void append_array(Value array) {
    out_ += '[';
    std::string_view name;  // The element before, in a command line such as ["--token", "abc"] or in a pair.
    const bool is_pair = redacts_ && may_be_named_value(array);
    for (const Value element : array.elements()) {
      if (out_.back() != '[') out_ += ',';
      const std::string_view text = element.string().value_or("");
      const bool is_flag = text.starts_with("--");
      const bool is_hidden = redacts_ && !name.empty() && !is_flag && is_secret(name, element);
      is_hidden ? append_json_string(out_, kRedacted) : append(element);
      name = (is_flag || is_pair) && !contains(text, "=") ? text : std::string_view();
    }
    out_ += ']';
  }

  void append_object(Value object, std::string_view parent) {
    out_ += '{';
    for (const auto& [name, value] : sorted_members(object)) {
      if (out_.back() != '{') out_ += ',';
      append_json_string(out_, name);
      out_ += ':';
      const bool is_hidden = redacts_ && is_secret(full_name(name, parent, object), value);
      is_hidden ? append_json_string(out_, kRedacted) : append(value, name);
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
