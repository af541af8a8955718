#include "util/human.h"

#include <fmt/format.h>

#include <cmath>

namespace ckptdb {
namespace {

std::string scaled(double value, double base, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  value /= base;
  for (; std::abs(value) >= base - 0.05 && unit + 1 != units.end(); ++unit) value /= base;
  return fmt::format("{:.1f} {}", value, *unit);
}

}  // namespace

std::string human_bytes(std::int64_t bytes) {
  if (bytes > -1024 && bytes < 1024) return fmt::format("{} B", bytes);
  return scaled(static_cast<double>(bytes), 1024, {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"});
}

std::string human_count(std::int64_t count) {
  if (count > -1000 && count < 1000) return std::to_string(count);
  return scaled(static_cast<double>(count), 1000, {"K", "M", "B", "T"});
}

std::string human_seconds(double seconds) {
  if (seconds < 10) return fmt::format("{:.2f} s", seconds);
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  if (seconds < 2 * 3600) return fmt::format("{:.0f} min", seconds / 60);
  if (seconds < 48 * 3600) return fmt::format("{:.0f} h", seconds / 3600);
  return fmt::format("{:.0f} days", seconds / 86400);
}

std::string human_age(std::int64_t time, std::int64_t now) {
  const double seconds = time < now ? static_cast<double>(now) - static_cast<double>(time) : 0;
  return seconds < 10 ? fmt::format("{:.0f} s", seconds) : human_seconds(seconds);
}

std::string with_commas(std::int64_t count) {
  std::string text = std::to_string(count);
  const std::size_t sign = count < 0 ? 1 : 0;
  for (std::size_t at = text.size(); at > 3 + sign; at -= 3) text.insert(at - 3, 1, ',');
  return text;
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

}  // namespace ckptdb
