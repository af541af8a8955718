#include "decode/config/config.h"

#include <cstdlib>

#include "decode/json/canonical.h"
#include "decode/json/secrets.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace ckptdb;
  const std::string_view text(data, size);
  for (const auto convert :
       {config::yaml_to_json, config::toml_to_json, config::gin_to_json, config::flat_config_to_json}) {
    const Result<std::string> converted = convert(text);
    if (!converted) continue;
    const Result<json::Document> document = json::Document::parse(*converted);
    if (!document || !json::Document::parse(json::to_redacted(document->root()))) std::abort();
  }
  json::redact_within(text);
  return 0;
}
