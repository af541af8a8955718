#pragma once

#include <map>
#include <optional>
#include <string>

#include "storage/s3/address.h"
#include "util/result.h"

namespace ckptdb::s3 {

// The settings under one heading. One that is indented under `s3 =` is named `s3.name`.
class Section {
 public:
  // Empty if it is not set.
  std::string operator[](const std::string& name) const;
  void set(const std::string& name, std::string_view value) { values_[name] = value; }

 private:
  std::map<std::string, std::string> values_;
};

// The AWS CLI's `config` and `credentials` files.
class Profiles {
 public:
  // A file that does not exist is empty.
  static Result<Profiles> load();

  // AWS_PROFILE, or `default`.
  static std::string chosen_name();

  // Null if there is none.
  [[nodiscard]] const Section* find(const std::string& profile) const;

  // The variable, else the chosen profile's setting, else empty.
  [[nodiscard]] std::string setting(std::initializer_list<const char*> variables, const std::string& name) const;

  // Throws Fatal for a bad name. Empty if none is set.
  [[nodiscard]] std::string region() const;

  // Returns the endpoint that is set for the service `s3` or `sts`, if any. Throws Fatal for a bad URL.
  [[nodiscard]] std::optional<http::Endpoint> endpoint(const std::string& service) const;

  [[nodiscard]] HostOptions host_options() const;

 private:
  Result<> read(const std::string& path, bool is_config);

  std::map<std::string, Section> sections_;  // By `profile NAME` or `services NAME`.
};

// A region becomes part of a host name, so it must not be able to name another domain.
bool is_region_name(std::string_view text);

}  // namespace ckptdb::s3
