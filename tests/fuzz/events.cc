#include <cstdlib>

#include "checkpoint/experiment/collector.h"
#include "decode/logs/log.h"
#include "support/event_writer.h"

namespace {

using namespace ckptdb;

// Collects the curves, and checks that their points come out in order and survive packing.
void read_as(logs::Reader reader, std::string_view bytes) {
  const auto read = [&](std::int64_t offset, std::int64_t length) {
    if (offset < 0 || length < 0 || offset + length > std::ssize(bytes)) std::abort();
    return Buffer(bytes.substr(offset, length));
  };
  const std::vector<std::int64_t> breaks = {0, 10, 11, 100};
  experiment::Collector collector(breaks);
  logs::Sink sink{[&](auto tag, const model::Point& point, model::Axis axis) { collector.add(tag, point, axis); },
                  [&](std::int64_t step) { collector.purge(step); }};
  std::ignore = reader({std::ssize(bytes), read}, sink);
  model::Curves curves = collector.finish();
  for (auto& [name, curve] : curves) curve.thin(4, breaks);
  for (const auto& [name, curve] : model::unpack(model::pack(curves))) {
    if (curve.count() != curves.at(name).count() || curve.points_to_show(32).back().step != curve.last().step)
      std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string bytes(data, size);
  for (const logs::Reader reader :
       {logs::read_events, logs::read_json_lines, logs::read_csv, logs::read_trainer_state, logs::read_wandb}) {
    read_as(reader, bytes);
  }
  // A mutation seldom passes the checksums, so the input is also framed as an event: a small one, and a large one.
  using test::events::framed;
  read_as(logs::read_events, framed(bytes));
  read_as(logs::read_events, framed(bytes + test::events::bytes_field(15, std::string(20'000, 'x'))));
  std::vector<std::string> records;
  for (std::size_t at = 0, end = 0; at < size; at = end + 4) {
    end = std::min(bytes.find("NEXT", at), size);
    records.push_back(bytes.substr(at, end - at));
  }
  read_as(logs::read_wandb, test::events::wandb_file(records));
  return 0;
}
