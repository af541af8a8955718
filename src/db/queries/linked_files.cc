#include "db/queries/linked_files.h"

#include <fmt/format.h>

#include "util/text.h"

namespace ckptdb::db {

void for_each_linked_file(Connection& index, const std::optional<std::string>& location,
                          const std::function<void(const LinkedFile&)>& visit) {
  Statement select = index.prepare(fmt::format(R"(
    SELECT linked_files FROM _checkpoint WHERE linked_files NOT NULL AND {0}
    UNION ALL SELECT linked_files FROM _folder WHERE linked_files NOT NULL AND {0})",
                                               location ? within("path") : "TRUE"));
  if (location) select.with(Path{*location});
  while (select.step()) {
    for (const std::string_view line : split(select.text(0), '\n')) {
      const std::size_t first = line.find(' ');
      const std::size_t second = line.find(' ', first + 1);
      if (second == std::string_view::npos) continue;
      visit({line.substr(0, first), parse_digits(line.substr(first + 1, second - first - 1)).value_or(0),
             line.substr(second + 1)});
    }
  }
}

}  // namespace ckptdb::db
