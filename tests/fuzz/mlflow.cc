#include "decode/mlflow/mlflow.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <tuple>

using namespace ckptdb;

namespace {

logs::Input input_of(std::string_view bytes) {
  return {std::ssize(bytes), [bytes](std::int64_t offset, std::int64_t length) {
            if (offset < 0 || length < 0 || offset + length > std::ssize(bytes)) std::abort();
            return Buffer(bytes.substr(offset, length));
          }};
}

}  // namespace

// The input is a database, then `WAL!` and its write-ahead log. It also serves as each file of the file store.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string_view bytes(data, size);
  const std::size_t end = std::min(bytes.find("WAL!"), size);
  logs::Sink sink{[](auto... /*scalar*/) {}};
  std::ignore = mlflow::read_database(input_of(bytes.substr(0, end)), input_of(bytes.substr(std::min(end + 4, size))),
                                      [&](const mlflow::ReadRun& read) { std::ignore = read(sink); });
  std::ignore = mlflow::read_metric(input_of(bytes), "a", sink);
  std::ignore = mlflow::read_meta(bytes, sink.head);
  return 0;
}
