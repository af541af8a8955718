#include "decode/json/secrets.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "util/text.h"

namespace ckptdb::json {
namespace {

// `apiKey`, `API_KEY` and `--api-key` all give {"api", "key"}.
std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words(1);
  bool after_lowercase = false;
  for (const unsigned char c : name) {
    const bool is_letter = std::isalpha(c) != 0;
    if ((!is_letter || (after_lowercase && std::isupper(c) != 0)) && !words.back().empty()) words.emplace_back();
    if (is_letter) words.back() += static_cast<char>(std::tolower(c));
    after_lowercase = std::islower(c) != 0;
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

// Language models' configs are full of tokens that are no secret.
bool describes_a_text_token(const std::string& word) {
  return is_one_of(word,
                   {"pad",   "padding",   "bos",    "eos",  "unk",      "sep",    "cls",    "mask",  "start", "end",
                    "stop",  "special",   "image",  "next", "per",      "num",    "max",    "min",   "id",    "ids",
                    "dim",   "size",      "count",  "type", "dropout",  "len",    "length", "vocab", "class", "index",
                    "embed", "embedding", "budget", "loss", "accuracy", "mixing", "limit"});
}

void redact_url_passwords(std::string& text) {
  for (std::size_t at = text.find("://"); at != std::string::npos; at = text.find("://", at)) {
    at += 3;
    const std::string_view authority = std::string_view(text).substr(at, text.find_first_of("/ ", at) - at);
    const std::size_t host = authority.rfind('@');
    const std::size_t colon = authority.find(':');
    if (host != std::string::npos && colon < host) text.replace(at + colon + 1, host - colon - 1, kRedacted);
  }
}

}  // namespace

bool names_a_secret(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  const std::string run_together = joined(words, "");
  for (const std::string_view sign :
       {"password",   "passwd",     "passphrase",    "secret",          "credential", "apikey",        "accesskey",
        "accountkey", "privatekey", "authkey",       "sshkey",          "signingkey", "encryptionkey", "wandbkey",
        "openaikey",  "licensekey", "authorization", "authtoken",       "apitoken",   "accesstoken",   "hftoken",
        "bearer",     "cookie",     "webhook",       "connectionstring"}) {
    if (contains(run_together, sign)) return true;
  }
  if (!words.empty() && is_one_of(words.back(), {"auth", "pwd", "dsn", "signature"})) return true;
  return std::count(words.begin(), words.end(), "token") > 0 &&
         std::none_of(words.begin(), words.end(), describes_a_text_token);
}

std::string redact_within(std::string_view text) {
  constexpr std::string_view kSeparators = " \t\n&?;,";
  std::string out;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, std::max<std::size_t>(text.find_first_of(kSeparators), 1));
    const std::size_t equals = part.find('=');
    if (equals != std::string_view::npos && names_a_secret(part.substr(0, equals))) {
      (out += part.substr(0, equals + 1)) += kRedacted;
    } else {
      out += part;
    }
    text.remove_prefix(part.size());
  }
  redact_url_passwords(out);
  return out;
}

}  // namespace ckptdb::json
