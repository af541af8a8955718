#include "model/problem.h"

#include <algorithm>
#include <array>
#include <iterator>

namespace ckptdb::model {
namespace {

struct Meaning {
  Status status;
  std::string_view code;
  std::string_view advice;
};

Meaning meaning_of(Cause cause) {
  constexpr std::string_view kCopyAgain = "Copy it again from the original, or use another step.";
  switch (cause) {
    case Cause::missing:
      return {Status::damaged, "missing_data", kCopyAgain};
    case Cause::truncated:
      return {Status::damaged, "truncated_file", kCopyAgain};
    case Cause::corrupt:
      return {Status::damaged, "corrupt_file", kCopyAgain};
    case Cause::lfs_pointer:
      return {Status::damaged, "lfs_pointer", "Run `git lfs pull` to fetch the real file."};
    case Cause::denied:
      return {Status::unreadable, "permission_denied", "Grant read access, or leave it out with --exclude."};
    case Cause::io:
      return {Status::unreadable, "io_error", "The next scan tries again."};
    case Cause::changed:
      return {Status::unreadable, "changed_during_scan", "The next scan tries again."};
    case Cause::archived:
      return {Status::unreadable, "archived", "Restore it to a readable storage class to have it indexed."};
    case Cause::skipped:
      return {Status::unreadable, "skipped_file", ""};
    case Cause::limit:
      return {Status::unreadable, "limit_exceeded", "The manual's page on limits lists them all."};
    case Cause::unsupported:
      break;
  }
  return {Status::unreadable, "unsupported", "A later release of ckptdb may read it."};
}

}  // namespace

std::string_view to_string(Status status) {
  constexpr std::array kNames = {"complete", "metadata_only", "unreadable", "damaged", "incomplete"};
  return kNames[static_cast<std::size_t>(status)];
}

std::string_view to_string(Severity severity) {
  constexpr std::array kNames = {"info", "warning", "error"};
  return kNames[static_cast<std::size_t>(severity)];
}

Problem to_problem(const Error& error) {
  const Meaning meaning = meaning_of(error.cause);
  std::string message = error.message;
  if (!message.ends_with('.')) message += '.';
  if (!meaning.advice.empty()) (message += ' ') += meaning.advice;
  return {error.location, Severity::error, std::string(meaning.code), std::move(message)};
}

bool is_storage_fault(Cause cause) { return cause == Cause::denied || cause == Cause::io || cause == Cause::changed; }

void Health::add(const Error& error) {
  met_storage_fault |= is_storage_fault(error.cause);
  add(meaning_of(error.cause).status, to_problem(error));
}

void Health::add_optional(const Error& error) {
  if (is_storage_fault(error.cause)) {
    met_storage_fault = true;
    problems.push_back(to_problem(error));
    return;
  }
  warn(error.location, std::string(meaning_of(error.cause).code), error.message + ". It is left out of the index.");
}

void Health::add(Status at_best, Problem problem) {
  status = std::max(status, at_best);
  problems.push_back(std::move(problem));
}

void Health::add(Health other) {
  status = std::max(status, other.status);
  met_storage_fault |= other.met_storage_fault;
  std::move(other.problems.begin(), other.problems.end(), std::back_inserter(problems));
}

void Health::warn(std::string location, std::string code, std::string message) {
  problems.push_back({std::move(location), Severity::warning, std::move(code), std::move(message)});
}

}  // namespace ckptdb::model
