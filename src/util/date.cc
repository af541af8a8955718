#include "util/date.h"

#include <array>
#include <ctime>

namespace ckptdb {

std::string utc_minute(std::int64_t time) {
  const std::time_t seconds = time;
  std::tm parts{};
  std::array<char, 64> text{};
  if (::gmtime_r(&seconds, &parts) == nullptr) return "an unknown time";
  return {text.data(), std::strftime(text.data(), text.size(), "%F %R UTC", &parts)};
}

}  // namespace ckptdb
