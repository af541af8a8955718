#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Numbers as people read them.
namespace ckptdb {

std::string human_bytes(std::int64_t bytes);                     // 1.4 GiB
std::string human_count(std::int64_t count);                     // 21.1 M
std::string human_seconds(double seconds);                       // 0.31 s, 4 min, 3 days
std::string with_commas(std::int64_t count);                     // 12,345
std::string counted(std::int64_t count, std::string_view noun);  // 1 run, 2,000 runs

// How long before `now` a time is: 3 s, 4 min, 3 days.
std::string human_age(std::int64_t time, std::int64_t now);

}  // namespace ckptdb
