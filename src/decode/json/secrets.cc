#include "decode/json/secrets.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <utility>

#include "util/text.h"

namespace ckptdb::json {
namespace {

// The part of a text that is to be hidden.
struct Secret {
  std::size_t begin;
  std::size_t end;
};

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-' || c == '.';
}

// Services give their keys a prefix, so that they can be found in text. The number is the least length of the rest.
bool is_issued_key(std::string_view word) {
  static constexpr auto kPrefixes = std::to_array<std::pair<std::string_view, std::size_t>>({
      {"ghp_", 30},
      {"gho_", 30},
      {"ghs_", 30},
      {"ghu_", 30},
      {"github_pat_", 30},
      {"glpat-", 20},
      {"xoxb-", 20},
      {"xoxp-", 20},
      {"sk-", 32},
      {"AIza", 35},
      {"ya29.", 30},
      {"wandb_v1_", 30},
      {"eyJhbGci", 30},
  });
  const auto is_one_run = [&] { return word.find_first_of("_-.", 3) == std::string_view::npos; };
  if (word.starts_with("hf_")) return word.size() >= 33 && is_one_run();
  if (word.starts_with("AKIA") || word.starts_with("ASIA")) return word.size() == 20 && is_one_run();
  return std::ranges::any_of(kPrefixes, [&](const auto& prefix) {
    return word.starts_with(prefix.first) && word.size() >= prefix.first.size() + prefix.second;
  });
}

// Goes through a text word by word, and asks of each whether it is a secret or is followed by one.
class SecretFinder {
 public:
  explicit SecretFinder(std::string_view text) : text_(text) {}

  std::optional<Secret> next(std::size_t at) {
    while (at < text_.size()) {
      begin_ = at;
      while (at < text_.size() && is_word_character(text_[at])) ++at;
      end_ = at;
      if (end_ == begin_) {
        ++at;
      } else if (const std::optional<Secret> secret = secret_at_word(); secret && secret->end > secret->begin) {
        return secret;
      }
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::string_view word() const { return text_.substr(begin_, end_ - begin_); }
  [[nodiscard]] std::string_view from(std::size_t at) const { return text_.substr(std::min(at, text_.size())); }
  [[nodiscard]] std::size_t until(std::string_view stops, std::size_t at) const {
    return std::min(text_.find_first_of(stops, at), text_.size());
  }
  [[nodiscard]] std::size_t past(std::string_view skipped, std::size_t at) const {
    return std::min(text_.find_first_not_of(skipped, at), text_.size());
  }

  [[nodiscard]] std::size_t past_flags(std::size_t at) const {
    while (from(at).starts_with(" -")) at = until(" \n", at + 1);
    return at;
  }

  [[nodiscard]] std::optional<Secret> secret_at_word() const {
    const std::string_view rest = from(end_);
    if (is_issued_key(word())) return Secret{begin_, end_};
    if (word().ends_with("-----BEGIN")) return private_key();
    if (rest.starts_with("://")) return url_credentials();
    if (word() == "hooks.slack.com" && rest.starts_with('/')) return Secret{end_ + 1, until(" \n\"'", end_)};
    if (word() == "webhooks" && text_.substr(0, begin_).ends_with("/api/") && rest.starts_with('/')) {
      return Secret{end_ + 1, until(" \n\"'", end_)};
    }
    if (word() == "wandb" && rest.starts_with(" login ")) return argument(past_flags(end_ + 6));
    if (word() == "Bearer" && rest.starts_with(' ')) return argument(end_);
    if (is_one_of(word(), {"-u", "--user"}) && rest.starts_with(' ')) return password_after_user();
    const std::size_t sign = past(" \t", past("\\\"']", end_));
    if (from(sign).starts_with('=') || from(sign).starts_with(':')) return assigned_value(sign);
    if (word().starts_with("--") && rest.starts_with(' ') && names_a_secret(word())) return argument(end_);
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Secret> private_key() const {
    if (!contains(from(end_).substr(0, 32), "PRIVATE KEY")) return std::nullopt;
    const std::size_t last_line = text_.find("-----END", end_);
    return Secret{begin_, last_line == std::string_view::npos ? text_.size() : until("\n\"'\\", last_line)};
  }

  // Over HTTP, a user with no password is a token. In other schemes it is a name, as in `ssh://git@host`.
  [[nodiscard]] std::optional<Secret> url_credentials() const {
    const std::size_t begin = end_ + 3;
    std::string_view authority = text_.substr(begin, until("/ \n\"", begin) - begin);
    // What follows a colon and is no port is a password, even if it has a slash.
    const std::size_t mark = authority.find_first_of(":@[");
    if (!contains(authority, "@") && mark != std::string_view::npos && authority[mark] == ':' &&
        !all_digits(authority.substr(mark + 1))) {
      constexpr std::size_t kLongestCredentials = 256;
      const std::string_view near = text_.substr(begin, kLongestCredentials);
      authority = near.substr(0, near.find_first_of(" \n\""));
    }
    const std::size_t host = authority.rfind('@');
    if (host == std::string_view::npos) return std::nullopt;
    const std::size_t colon = authority.find(':');
    if (colon < host && !is_issued_key(authority.substr(0, colon))) return Secret{begin + colon + 1, begin + host};
    if (colon > host && !word().ends_with("http") && !word().ends_with("https")) return std::nullopt;
    return Secret{begin, begin + host};
  }

  // As in `curl -u me:PASSWORD`. Docker's `-u 1000:1000` names a group.
  [[nodiscard]] std::optional<Secret> password_after_user() const {
    const std::size_t colon = until(": \n", end_ + 1);
    if (!from(colon).starts_with(':') || is_digit(text_[end_ + 1]) || from(colon).starts_with("://"))
      return std::nullopt;
    return Secret{colon + 1, until(" \n\"'", colon)};
  }

  [[nodiscard]] std::optional<Secret> argument(std::size_t at) const {
    at = past(" \t", at);
    return from(at).starts_with('-') ? std::nullopt : value_at(at, " \t\r\n\"'");
  }

  // The value in `name=value`, `name = 'value'`, `name: value` or `"name": "value"`.
  [[nodiscard]] std::optional<Secret> assigned_value(std::size_t sign) const {
    const char before = begin_ > 0 ? text_[begin_ - 1] : '\n';
    const bool is_signature =
        (before == '?' || before == '&') && is_one_of(lowercase(word()), {"sig", "signature", "key"});
    if (from(sign).starts_with("==") || !(is_signature || names_a_secret(word()))) return std::nullopt;
    const std::size_t at = past(" \t", sign + 1);
    if (text_[sign] == '=') return at > sign + 1 && sign == end_ ? std::nullopt : value_at(at, " \t\r\n&;,\"'");
    // A prompt may well say "the next token: ".
    const bool is_prose =
        before == ' ' && begin_ > 1 && std::isalpha(static_cast<unsigned char>(text_[begin_ - 2])) != 0;
    if (is_prose && is_one_of(word(), {"token", "pass"})) return std::nullopt;
    return value_at(at, "\r\n\"',}");
  }

  // A value in quotes, which may be escaped, runs to the closing quote. Any other runs to one of `stops`.
  [[nodiscard]] std::optional<Secret> value_at(std::size_t at, std::string_view stops) const {
    const std::size_t opening = past("\\", at);
    Secret secret{at, until(stops, at)};
    if (from(opening).starts_with('"') || from(opening).starts_with('\'')) {
      const std::string_view quote = text_.substr(at, opening + 1 - at);
      std::size_t end = opening + 1;
      while (end < text_.size() && !from(end).starts_with(quote)) end += text_[end] == '\\' ? 2 : 1;
      secret = {opening + 1, std::min(end, text_.size())};
    }
    constexpr std::size_t kLongestHarmless = 64;
    const std::string_view value = text_.substr(secret.begin, secret.end - secret.begin);
    if (value.size() <= kLongestHarmless && is_harmless_value(word(), value)) return std::nullopt;
    return secret;
  }

  std::string_view text_;
  std::size_t begin_ = 0;  // These two enclose the current word.
  std::size_t end_ = 0;
};

}  // namespace

std::string redact_within(std::string_view text) {
  std::string out;
  std::size_t copied = 0;
  SecretFinder finder(text);
  while (const std::optional<Secret> secret = finder.next(copied)) {
    (out += text.substr(copied, secret->begin - copied)) += kRedacted;
    copied = secret->end;
  }
  return out += text.substr(copied);
}

}  // namespace ckptdb::json
