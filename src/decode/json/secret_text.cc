#include "decode/json/secret_text.h"

#include <algorithm>
#include <charconv>
#include <string>
#include <utility>

#include "decode/json/secret_addresses.h"
#include "decode/json/secret_shapes.h"
#include "util/text.h"

namespace ckptdb::json {
namespace {

bool has_any(std::string_view text, std::string_view characters) { return until(text, characters, 0) < text.size(); }

void find_private_keys(std::string_view text, std::vector<Span>& found) {
  constexpr std::size_t kLongestTitle = 48;
  bool is_cut = false;
  for (std::size_t at = 0; (at = text.find("-----BEGIN", at)) != std::string_view::npos; ++at) {
    if (!contains(text.substr(at, kLongestTitle), "PRIVATE KEY")) continue;
    const std::size_t last_line = is_cut ? std::string_view::npos : text.find("-----END", at);
    is_cut = last_line == std::string_view::npos;
    const std::size_t end =
        is_cut ? until(text, "\"'\x1f", at) : past(text, "-", until(text, "-\n\x1f", last_line + 5));
    found.push_back({at, end});
    at = end - 1;
  }
}

bool is_flag(std::string_view word) { return word.size() > 1 && word[0] == '-' && !is_digit(word[1]); }

// As `HF_HOME` and `SOLVER.LR` are.
bool is_variable_name(std::string_view word) {
  return has_any(word, "_.") && !is_digit(word[0]) &&
         std::ranges::none_of(word, [](char c) { return c >= 'a' && c <= 'z'; }) && !looks_like_password(word) &&
         !looks_random(word);
}

bool is_filler(std::string_view word) {
  return is_one_of(lowercase(word), {"a",    "an",   "the", "is",  "are",  "was",  "be",   "to",  "of",  "for",
                                     "in",   "on",   "at",  "by",  "with", "as",   "and",  "or",  "not", "it",
                                     "this", "that", "my",  "our", "your", "from", "here", "set", "use", "-"});
}

class SecretFinder {
 public:
  SecretFinder(std::string_view text, Hint hint, TextSecrets& found)
      : text_(text), words_(text), hint_(hint), found_(found), is_template_(contains(text, "{%")) {
    // An id is one word, but a name such as `run` may also hold a script.
    if (hint == Hint::identifier && contains(text, " ")) hint_ = Hint::none;
    if (hint == Hint::digest && std::ranges::count(text, ' ') > 1) hint_ = Hint::identifier;
  }

  void find() {
    found_.speaks_of_secret = hint_ == Hint::login || names_a_secret(hint_);
    bool needs_judging = hint_ == Hint::key;
    for (WordReader words(text_); !found_.speaks_of_secret && advance(words);) {
      found_.speaks_of_secret = is_cue();
      needs_judging |= word_.hint >= Hint::key || is_flag(word_.text) || word_.text.size() >= kShortestRandom ||
                       is_strong_password(word_.text);
    }
    if (!needs_judging && !found_.speaks_of_secret) return;
    word_ = {};
    at_ = 0;
    is_open_ = hint_ == Hint::login;
    while (advance(words_)) take_word();
  }

 private:
  // A loose word has no name and no known meaning. It goes if its statement names a secret and does not assign it.
  enum class Verdict : std::uint8_t { ordinary, loose, secret };

  struct Word {
    Span span;
    std::string_view text;
    std::string_view gap;  // What parts it from the word before.
    Hint hint = Hint::none;
  };

  // So many words after a secret's name, `key` and `value` name it too.
  static constexpr int kReach = 8;

  [[nodiscard]] std::string_view from(std::size_t at) const { return text_.substr(std::min(at, text_.size())); }
  [[nodiscard]] std::size_t past_name() const { return past(text_, "\\\"']", word_.span.end); }
  [[nodiscard]] std::size_t sign_place() const { return past(text_, " \t", past_name()); }
  [[nodiscard]] bool is_assigned_to() const {
    const std::string_view sign = from(sign_place());
    return sign.starts_with('=') || sign.starts_with(':') || (word_.gap.ends_with('<') && sign.starts_with('>'));
  }
  [[nodiscard]] std::size_t past_line_continuation(std::size_t at) const {
    return from(at).starts_with("\\\n") || from(at).starts_with("\\\r\n") ? past(text_, "\\ \t\r\n", at) : at;
  }

  // A chat template is full of tokens, and its prompts of everyday words.
  [[nodiscard]] bool is_cue() const {
    if (is_template_ && (word_.hint == Hint::token || has_everyday_meaning(word_.text))) return false;
    return word_.hint == Hint::login || names_a_secret(word_.hint);
  }

  bool advance(WordReader& words) {
    const std::optional<Span> span = words.next(at_);
    if (!span) return false;
    before_ = at_ == word_.span.end ? word_ : Word{{}, std::string_view(&kMasked, 1), {}};
    word_ = {*span, span->in(text_), Span{at_, span->begin}.in(text_)};
    at_ = span->end;
    // `/data/secrets` is a place, and `scope/password = ...` is a name.
    if (!contains(word_.text, "/") || is_assigned_to()) {
      word_.hint = hint_of(word_.gap == " " ? before_.text : std::string_view(), word_.text);
    }
    // As in `echo KEY > ~/.cache/huggingface/token`.
    if (word_.gap.ends_with("> ") && names_a_secrets_file(word_.text)) word_.hint = Hint::login;
    return true;
  }

  void take_word() {
    const std::string_view gap = word_.gap;
    if (const std::size_t line = gap.rfind('\n'); line != std::string_view::npos) {
      indent_ = past(gap, " \t", line + 1) - line - 1;
    }
    const bool ends_line = (contains(gap, "\n") && !contains(gap, "\\")) || before_.text.ends_with('.');
    // A name at the end of its line or sentence has its value in the next.
    if (has_any(gap, ";") || (has_any(gap, "|") && word_.text != "default") || contains(gap, "&&") ||
        (ends_line && !is_awaited_)) {
      is_open_ = false;
      loose_words_.clear();
    }
    is_awaited_ = false;
    words_since_cue_ = is_cue() ? 0 : std::min(words_since_cue_ + 1, kReach + 1);
    if (word_.text[0] == kMasked) return;
    const Verdict verdict = judge();
    if (verdict == Verdict::loose && !is_open_) loose_words_.push_back(word_.span);
    verdict == Verdict::secret || (verdict == Verdict::loose && is_open_) ? hide_word() : hide_issued_keys();
    take_as_name();
  }

  // The hint of the name that the word goes by, as in `name=word`, `--name word` and `commit word`.
  [[nodiscard]] Hint hint_of_own_name() const {
    const bool is_beside = past(word_.gap, " \t\"',\x1f", 0) == word_.gap.size() &&
                           (is_flag(before_.text) || is_variable_name(before_.text) || before_.hint == Hint::digest);
    const bool is_assigned = has_any(word_.gap, "=:") && !contains(word_.gap, "\n");
    return is_beside || is_assigned ? before_.hint : Hint::none;
  }

  [[nodiscard]] Verdict judge() const {
    const auto secret_if = [](bool is_secret) { return is_secret ? Verdict::secret : Verdict::ordinary; };
    const std::string_view word = word_.text;
    const Hint own = hint_of_own_name();
    const Hint hint = own != Hint::none ? own : hint_;
    const bool is_id = hint == Hint::digest || (hint == Hint::identifier && !mixes_cases(word));
    // As in `admin/PASSWORD` and Oracle's `scott/tiger@db`.
    const bool is_login =
        std::ranges::count(word, '/') == 1 && (is_open_ || contains(word.substr(word.find('/')), "@"));
    if (is_login && found_.speaks_of_secret && own == Hint::none) return secret_if(!is_sure_path(word));
    if (is_issued_key(word) || (!is_id && (looks_random(word) || is_strong_password(word)))) {
      return secret_if(!looks_like_path(word));
    }
    // As in `unzip -P Hunter22` and `the key is Hunter22`.
    const bool may_be_password = is_one_of(before_.text, {"-p", "-P", "-k"}) || word.starts_with("-p") || after_key_;
    if (may_be_password && mixes_all_kinds(word) && looks_like_password(word)) return Verdict::secret;
    if (!found_.speaks_of_secret) return secret_if(hint == Hint::key && looks_like_password(word));
    if (is_flag(word) || (own != Hint::none && own <= Hint::digest)) return Verdict::ordinary;
    if (!is_id && hint != Hint::ordinary && looks_like_password(word)) return Verdict::secret;
    if (looks_like_path(word) || is_harmless_value(Hint::secret, word)) return Verdict::ordinary;
    if (is_one_of(before_.text, {"echo", "printf", "-n"}) || contains(word_.gap, "<<<")) return Verdict::secret;
    const std::string_view bare = word.substr(0, word.size() - (word.ends_with('.') ? 1 : 0));
    return is_assigned_to() || is_known_name(bare) || is_filler(bare) || is_variable_name(word) ? Verdict::ordinary
                                                                                                : Verdict::loose;
  }

  // The rest of a password may lie behind a mark that ends a word, as in `pass&word` and base64's `==`.
  void hide_word() {
    const std::size_t padded = past(text_, "=", word_.span.end);
    const bool is_padded =
        padded > word_.span.end && (padded == text_.size() || is_among(text_[padded], " \t\r\n\x1f,;&"));
    const std::string_view rest = from(word_.span.end);
    const bool goes_on = rest.size() > 1 && is_among(rest[0], "&:") && is_word_character(rest[1]);
    found_.spans.push_back({word_.span.begin, is_padded ? padded : word_.span.end});
    if (goes_on) hide_value(value_at(text_, word_.span.end), Hint::secret);
  }

  // A service's key may be part of a path, or of a longer word.
  void hide_issued_keys() {
    for (std::size_t at = 0; at + kShortestRandom <= word_.text.size(); ++at) {
      const Span part{word_.span.begin + at, word_.span.begin + until(word_.text, "/@", at)};
      if (is_issued_key(part.in(text_)) && !names_a_checkpoint(part.in(text_))) found_.spans.push_back(part);
      at += part.end - part.begin;
    }
  }

  void take_as_name() {
    const std::string_view word = word_.text;
    if (at_ != word_.span.end) return;
    after_key_ = word_.hint == Hint::key || (after_key_ && is_filler(word));
    if (is_one_of(word, {"-U", "--user", "--username", "--proxy-user"})) return take_user(at_);
    // Short flags are joined to each other and to their values, as in `-su me` and `-ume`.
    if (word.starts_with("-u") && (word.size() == 2 || from(at_).starts_with(':')))
      return take_user(word_.span.begin + 2);
    if (is_flag(word) && word.size() <= 5 && word.ends_with('u') && !contains(word, "pu") && word[1] != '-')
      return take_user(at_);
    const bool expects_password = (found_.speaks_of_secret || has_user_) && before_.text != "mkdir";
    const bool is_password_flag = expects_password && is_one_of(word, {"-p", "-P", "-a", "-w"});
    if (expects_password && word.starts_with("-p") && !is_password_flag && !is_known_name(word.substr(1))) {
      return hide_value(value_at(text_, word_.span.begin + 2), Hint::secret);
    }
    const bool is_name = is_assigned_to() || is_flag(word);
    const bool is_near_cue = words_since_cue_ <= kReach;
    const bool is_key = word_.hint == Hint::key && (is_near_cue || is_one_of(word_.gap, {"?", "&"}));
    const bool is_value = is_near_cue && holds_value_of_pair(word.substr(past(word, "-", 0)));
    if (names_a_secret(word_.hint) || is_password_flag || (is_name && (is_key || is_value))) {
      is_assigned_to() ? take_assigned_value() : take_value_beside();
    } else if (!is_name && takes_a_password(word)) {
      is_open_ = true;
    }
  }

  // As in `curl -u me:PASSWORD`. Docker's `-u 1000:1000` names a group, and Python's `-u` comes before a script.
  void take_user(std::size_t at) {
    const std::size_t user = past(text_, " \t=\"'\x1f", at);
    constexpr std::size_t kLongestUser = 128;
    const std::size_t end = until(text_.substr(0, user + kLongestUser), " \t\r\n\"'\x1f:%,=", user);
    const std::string_view name = Span{user, end}.in(text_);
    if (name.empty() || is_digit(name[0]) || name[0] == '-' || looks_like_path(name)) return;
    has_user_ = true;
    if (has_any(from(end).substr(0, 1), ":%,") && !from(end).starts_with("://")) {
      hide_value(value_at(text_, end + 1), Hint::secret);
    }
  }

  void take_assigned_value() {
    const std::size_t sign = sign_place();
    const std::size_t after_sign = past(text_, "=>", sign + 1);
    const std::size_t at = past_line_continuation(past(text_, " \t\x1f", after_sign));
    // As in a note with `Password:` on a line of its own.
    if (text_[sign] == ':' && has_any(from(at).substr(0, 1), "\r\n")) is_open_ = is_awaited_ = true;
    if (text_[sign] == '>') {
      // An XML element has an end, unlike a token such as `<image_token>`.
      const std::size_t end = until(text_, "<\x1f", at);
      if (from(end).starts_with("</") && from(end + 2).starts_with(word_.text)) hide_value({at, end}, word_.hint);
      return;
    }
    const bool is_spaced = text_[sign - 1] == ' ';
    if (at > after_sign && from(at).starts_with("--")) return;  // The value is empty, and a flag follows.
    // In a header, in YAML, in an INI file and in a connection string, a value may have spaces.
    const bool starts_line = before_.text.empty() || contains(word_.gap, "\n");
    const bool is_line = text_[sign] == ':' || (is_spaced && starts_line);
    if (word_.gap == ";") return hide_value(field_value_at(text_, at), word_.hint);
    hide_value(is_line ? line_value_at(text_, at, indent_) : value_at(text_, at), word_.hint);
    // As in `os.getenv("TOKEN") or "default"`.
    if (from(at_).starts_with(" or ")) is_open_ = true;
  }

  void take_value_beside() {
    const std::string_view name = word_.text;
    const bool is_bare_word = !has_any(name.substr(0, name.size() - 1), "_-.");
    if (name.starts_with('$') || !(is_cue() || is_flag(name))) return;
    if (is_bare_word && has_everyday_meaning(name)) {
      is_open_ |= from(at_).starts_with(" is ");
      return;
    }
    const std::size_t at =
        past_line_continuation(past(text_, is_flag(name) ? " \t\r\n,\x1f" : " \t,\x1f", past(text_, "\"'", at_)));
    constexpr std::size_t kLookAhead = 64;
    const std::string_view near = from(at).substr(0, kLookAhead);
    const std::string_view next = WordReader(near).next(0).value_or(Span{}).in(near);
    const bool is_name_next = next.starts_with("--") || (is_flag(next) && next.size() == 2) ||
                              (is_variable_name(next) && names_a_secret(hint_of(next))) ||
                              (!is_flag(name) && (is_filler(next) || is_known_name(next)));
    if (is_bare_word || is_name_next || has_any(near.substr(0, 1), "\\\r\n)]}|&;<>")) {
      is_open_ |= !is_flag(name);
      if (!is_bare_word) return;
      // In a sentence or a list, the secret may as well come first.
      is_awaited_ = true;
      if (!loose_words_.empty() && loose_words_.back().end == at_) loose_words_.pop_back();
      found_.spans.insert(found_.spans.end(), loose_words_.begin(), loose_words_.end());
      loose_words_.clear();
      return;
    }
    hide_value(value_at(text_, at), word_.hint, !is_flag(name));
  }

  // Paths in the value stay, since a value that runs to the end of its line may take in other arguments.
  void hide_value(Span value, Hint hint, bool may_be_any_path = false) {
    at_ = std::max(at_, value.end);
    if (is_harmless_value(hint, value.in(text_))) return;
    if (hint == Hint::secret) found_.named.push_back(value);
    std::size_t begin = value.begin;
    bool is_hiding = true;
    for (std::size_t end = value.begin; end < value.end;) {
      const std::optional<Span> word = words_.next(end);
      if (!word || word->begin >= value.end) break;
      const std::string_view text = word->in(text_);
      may_be_any_path |= end > value.begin && has_any(Span{end, word->begin}.in(text_), " \n");
      if (is_sure_path(text) || (may_be_any_path && looks_like_path(text) && !contains(text, "://"))) {
        if (is_hiding) found_.spans.push_back({begin, end});
        is_hiding = false;
        at_ = std::max(at_, word->end);
      } else if (!is_hiding) {
        is_hiding = true;
        begin = word->begin;
      }
      end = word->end;
    }
    if (is_hiding) found_.spans.push_back({begin, value.end});
  }

  std::string_view text_;
  WordReader words_;
  Hint hint_;
  TextSecrets& found_;
  bool is_template_;
  Word word_;
  Word before_;
  std::size_t at_ = 0;
  std::size_t indent_ = 0;
  std::vector<Span> loose_words_;  // Of this statement.
  bool is_open_ = false;           // Whether this statement has named a secret without assigning it.
  bool is_awaited_ = false;
  bool after_key_ = false;
  int words_since_cue_ = kReach + 1;
  bool has_user_ = false;
};

std::vector<Span> in_order_and_apart(std::vector<Span> spans) {
  std::ranges::sort(spans, {}, &Span::begin);
  std::vector<Span> merged;
  for (const Span span : spans) {
    if (span.begin >= span.end) continue;
    if (merged.empty() || span.begin > merged.back().end) merged.push_back(span);
    merged.back().end = std::max(merged.back().end, span.end);
  }
  return merged;
}

TextSecrets find_as_written(std::string_view text, Hint hint) {
  TextSecrets found;
  std::string masked(text);
  const auto mask = [&] {
    for (const Span span : found.spans)
      masked.replace(span.begin, span.end - span.begin, span.end - span.begin, kMasked);
  };
  for (std::size_t at = 0; (at = text.find(kRedacted, at)) != std::string_view::npos; at += kRedacted.size()) {
    found.spans.push_back({at, at + kRedacted.size()});
  }
  mask();
  find_private_keys(masked, found.spans);
  find_secrets_in_addresses(masked, found.spans);
  mask();
  SecretFinder(masked, hint, found).find();
  return found;
}

// The mark that `text` starts with in disguise, and the length of the disguise.
std::optional<std::pair<char, std::size_t>> escaped_mark(std::string_view text) {
  if (text.starts_with("&quot;")) return std::pair('"', 6);
  if (text.starts_with("：")) return std::pair(':', 3);
  unsigned char code = 0;
  const bool is_encoded =
      text.size() >= 3 && text[0] == '%' && std::from_chars(&text[1], text.data() + 3, code, 16).ptr == text.data() + 3;
  if (is_encoded && code >= ' ' && code <= '@') return std::pair(static_cast<char>(code), 3);
  return std::nullopt;
}

// An address within an address has its marks encoded, so the text is also searched with them decoded.
void find_behind_escapes(std::string_view text, Hint hint, TextSecrets& found) {
  if (!has_any(text, "%&\xef")) return;
  std::string plain;
  std::vector<std::size_t> places;
  for (std::size_t at = 0; at < text.size();) {
    const auto [character, length] = escaped_mark(text.substr(at)).value_or(std::pair(text[at], 1));
    plain += character;
    places.push_back(std::exchange(at, at + length));
  }
  if (plain.size() == text.size()) return;
  places.push_back(text.size());
  for (const Span span : find_as_written(plain, hint).spans)
    found.spans.push_back({places[span.begin], places[span.end]});
}

}  // namespace

TextSecrets find_secrets(std::string_view text, Hint hint) {
  TextSecrets found = find_as_written(text, hint);
  find_behind_escapes(text, hint, found);
  // A generated password may have marks that part words.
  for (std::size_t at = 0; at < text.size() && hint != Hint::digest; ++at) {
    const Span element{at, until(text, "\x1f", at)};
    if (is_strong_password(element.in(text)) && !is_sure_path(element.in(text))) found.spans.push_back(element);
    at = element.end;
  }
  found.spans = in_order_and_apart(std::move(found.spans));
  return found;
}

}  // namespace ckptdb::json
