#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/output/rows.h"
#include "util/result.h"

namespace ckptdb::cli {

// What was given for a command, by the names of its options and operands. A bad value throws Fatal, naming the option.
class Arguments {
 public:
  void set(std::string_view name, std::vector<std::string> values) { given_[std::string(name)] = std::move(values); }

  [[nodiscard]] bool has(std::string_view name) const { return given_.contains(name); }
  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;  // The last one given.
  [[nodiscard]] std::optional<std::vector<std::string>> list(std::string_view name) const;
  [[nodiscard]] std::optional<bool> setting(
      std::string_view flag) const;  // None if neither it nor its opposite is given.
  [[nodiscard]] bool flag(std::string_view name) const { return setting(name).value_or(false); }
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view name, std::int64_t least,
                                                    std::int64_t most = INT64_MAX) const;

  // `90s`, `15m`, `26h`, `30d` or `2w`, in seconds.
  [[nodiscard]] std::optional<std::int64_t> duration(std::string_view name) const;

  [[nodiscard]] std::string index_file() const;
  [[nodiscard]] output::Format format() const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> given_;
};

}  // namespace ckptdb::cli
