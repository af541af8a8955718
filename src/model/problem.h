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

enum class Code : std::uint8_t;  // model/problem_codes.h lists them.

struct Problem {
  std::string location;
  Severity severity;
  Code code;
  std::string message;
};

// A problem with the severity that its code usually has.
Problem make_problem(Code code, std::string location, std::string message);

// The problem that an error amounts to, with the remedy added.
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

  // Takes the status and the severity from the table of codes.
  void add(Code code, std::string location, std::string message);

  void add(Status at_best, Problem problem);
  void add(Health other);
  void warn(Code code, std::string location, std::string message);
};

}  // namespace ckptdb::model
