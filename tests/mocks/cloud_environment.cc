#include "mocks/cloud_environment.h"

#include <unistd.h>

#include <vector>

#include "util/environment.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

void put_variable(const std::string& name, const std::string& value) {
  if (value.empty()) {
    ::unsetenv(name.c_str());
  } else {
    ::setenv(name.c_str(), value.c_str(), 1);
  }
}

bool affects_buckets(const std::string& name) {
  const std::string lower = lowercase(name);
  return lower.ends_with("_proxy") || lower.starts_with("ckptdb_http_") ||
         is_one_of(split(lower, '_').front(),
                   {"aws", "google", "gce", "cloudsdk", "storage", "curl", "ssl", "kubernetes"});
}

}  // namespace

CloudEnvironment::CloudEnvironment() {
  std::vector<std::string> names;
  for (char** variable = environ; *variable != nullptr; ++variable) names.emplace_back(split(*variable, '=').front());
  for (const std::string& name : names) {
    if (affects_buckets(name)) set(name, "");
  }
  set("HOME", home_.path());
  set("AWS_EC2_METADATA_DISABLED", "true");
  set("NO_GCE_CHECK", "true");
  set("CKPTDB_HTTP_ATTEMPTS", "3");
}

CloudEnvironment::~CloudEnvironment() {
  for (const auto& [name, value] : originals_) put_variable(name, value);
}

void CloudEnvironment::set(const std::string& name, const std::string& value) {
  originals_.try_emplace(name, environment(name.c_str()));
  put_variable(name, value);
}

std::string CloudEnvironment::write(const std::string& name, std::string_view content) {
  write_file(home_ / name, content);
  return home_ / name;
}

}  // namespace ckptdb::test
