#include "cli/options/text_file.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>

#include "util/descriptor.h"
#include "util/limits.h"
#include "util/result.h"

namespace ckptdb::cli {

std::string read_text_file(const std::string& file) {
  const Descriptor handle(file == "-" ? ::dup(STDIN_FILENO) : ::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 65536> block{};
  for (ssize_t length = 1; length > 0; text.append(block.data(), length)) {
    length = handle ? ::read(handle.get(), block.data(), block.size()) : -1;
    if (length < 0) throw Fatal(fmt::format("cannot read {}: {}", file, errno_text()));
    if (text.size() > 16 * limits::kMiB) throw Fatal(fmt::format("{} is over 16 MiB. Is it the right file?", file));
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos) throw Fatal(fmt::format("{} is not text. Save it as UTF-8", file));
  return text;
}

}  // namespace ckptdb::cli
