#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "util/result.h"

namespace ckptdb::model {

// Best first, so that the worst of several is their maximum.
enum class Status : std::uint8_t { complete, metadata_only, unreadable, damaged, incomplete };
enum class Severity : std::uint8_t { info, warning, error };

std::string_view to_string(Status status);
std::string_view to_string(Severity severity);

struct Problem {
  std::string location;
  Severity severity;
  std::string code;  // docs/problems.md lists them.
  std::string message;
};

// The problem that an error amounts to, with advice added.
Problem to_problem(const Error& error);

// Whether trying again later, or with other rights, could succeed.
bool is_storage_fault(Cause cause);

// A status, and the problems that explain it.
struct Health {
  Status status = Status::complete;
  std::vector<Problem> problems;
  bool met_storage_fault = false;

  // Makes the status `damaged` or `unreadable`, as the cause demands.
  void add(const Error& error);

  // For a file that a restore can do without: the status stays, and bad content is only a warning.
  void add_optional(const Error& error);

  void add(Status at_best, Problem problem);
  void add(Health other);
  void warn(std::string location, std::string code, std::string message);
};

}  // namespace ckptdb::model
