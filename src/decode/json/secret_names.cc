#include <algorithm>
#include <cctype>
#include <vector>

#include "decode/json/secrets.h"
#include "util/text.h"
#include "util/words.h"

namespace ckptdb::json {
namespace {

using Words = std::vector<std::string>;

// These end the name of something about a secret, as in `password_file` and `secret_name`.
bool describes_a_secret(const std::string& word) {
  return is_one_of(word, {"file", "path", "dir", "var", "name", "type", "length", "len", "size", "dim", "count", "rate",
                          "prob", "ratio", "weight", "timeout", "ttl", "mode"});
}

// Language models' configs are full of tokens that are no secret.
bool names_a_text_token(const Words& words) {
  return has_word(words,
                  {"pad",   "padding", "bos",    "eos",    "eot",       "eod",         "eom",         "sos",   "unk",
                   "sep",   "cls",     "mask",   "start",  "end",       "stop",        "special",     "image", "video",
                   "audio", "next",    "per",    "num",    "max",       "min",         "class",       "blank", "first",
                   "last",  "prefix",  "suffix", "middle", "delimiter", "placeholder", "initializer", "loss"});
}

bool names_a_service(const Words& words) {
  return has_word(words, {"wandb",  "openai", "anthropic",   "claude", "gemini",  "google", "azure",   "aws",
                          "gcp",    "hf",     "huggingface", "github", "gitlab",  "comet",  "neptune", "mlflow",
                          "cohere", "groq",   "openrouter",  "slack",  "discord", "kaggle", "minio",   "sentry"});
}

bool has_sure_sign(const Words& words) {
  const std::string run_together = joined(words, "");
  for (const std::string_view sign :
       {"password", "passwd", "passphrase", "credential", "apikey", "accesskey", "accountkey", "privatekey", "authkey",
        "sshkey", "signingkey", "encryptionkey", "wandbkey", "openaikey", "licensekey", "secretkey", "clientsecret",
        "authorization", "connectionstring"}) {
    if (contains(run_together, sign)) return true;
  }
  for (const std::string_view ending : {"authtoken", "apitoken", "accesstoken", "hftoken", "secret", "webhook"}) {
    if (run_together.ends_with(ending)) return true;
  }
  return has_word(words, {"secret", "secrets", "bearer", "cookie", "cookies", "webhook"});
}

}  // namespace

bool names_a_secret(std::string_view name) {
  Words words = words_of(name);
  if (words.empty() || describes_a_secret(words.back())) return false;
  if (has_sure_sign(words)) return true;
  while (words.size() > 1 &&
         is_one_of(words.back(), {"value", "string", "str", "prod", "dev", "read", "write", "old"})) {
    words.pop_back();
  }
  const std::string& last = words.back();
  const std::string_view before = words.size() > 1 ? std::string_view(words[words.size() - 2]) : "";
  if (last == "token") return !names_a_text_token(words) || names_a_service(words);
  if (last == "key") {
    return names_a_service({std::string(before)}) ||
           is_one_of(before,
                     {"app", "client", "master", "admin", "service", "subscription", "sas", "deploy", "ai", "login"});
  }
  if (last == "pass" || last == "pw") {
    return is_one_of(
        before, {"",     "db",    "database", "sql",  "mysql", "pg",    "postgres", "redis", "mongo", "user",  "admin",
                 "root", "login", "auth",     "smtp", "mail",  "email", "ftp",      "ssh",   "http",  "proxy", "ldap"});
  }
  if (last == "signature") return is_one_of(before, {"amz", "goog", "access"});
  if (last == "pat") return names_a_service(words);
  if (is_one_of(last, {"header", "headers"})) return before == "auth";
  return is_one_of(last, {"auth", "pwd", "dsn", "jwt", "creds"}) || (before == "token" && names_a_service({last}));
}

bool is_random_key(std::string_view name, std::string_view text) {
  constexpr std::size_t kShortest = 32;
  const auto is_letter_or_digit = [](unsigned char c) { return std::isalnum(c) != 0; };
  return text.size() >= kShortest && std::ranges::all_of(text, is_letter_or_digit) &&
         std::ranges::any_of(text, is_digit) && has_word(words_of(name), {"key", "keys", "token", "tokens", "api"});
}

bool is_harmless_value(std::string_view name, std::string_view text) {
  if (is_one_of(lowercase(text), {"", "none", "null", "true", "false"})) return true;
  const Words words = words_of(name);
  const bool is_number = text.find_first_not_of("0123456789+-.e") == std::string_view::npos;
  if (!has_word(words, {"token"})) return is_number && contains(text, ".");
  constexpr std::size_t kLongestTokenNumber = 9;
  const bool is_markup =
      (text.starts_with('<') && text.ends_with('>')) || (text.starts_with('[') && text.ends_with(']'));
  return (is_number && text.size() <= kLongestTokenNumber) ||
         (is_markup && text.find_first_of("\"'") == std::string::npos);
}

}  // namespace ckptdb::json
