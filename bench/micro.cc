// The hot parts, on files held in memory. Where a size varies, time should grow in step with it.
#include <benchmark/benchmark.h>

#include "checkpoint/locate.h"
#include "decode/ocdbt/envelope.h"
#include "decode/ocdbt/node.h"
#include "formats/orbax/tree_metadata.h"
#include "normalise/build_tree.h"
#include "support/memory_source.h"
#include "support/ocdbt_writer.h"

namespace ckptdb {
namespace {

void crc32c(benchmark::State& state) {
  const std::string bytes(200'000, 'x');
  for ([[maybe_unused]] auto pass : state) benchmark::DoNotOptimize(ocdbt::crc32c(bytes));
  state.SetBytesProcessed(state.iterations() * std::ssize(bytes));
}
BENCHMARK(crc32c);

void decode_node(benchmark::State& state) {
  const std::string node = test::synthetic_item(300, 4, 100).at("d/nodes");
  for ([[maybe_unused]] auto pass : state) benchmark::DoNotOptimize(ocdbt::decode_node(node).value().size());
  state.SetItemsProcessed(state.iterations() * 1500);
}
BENCHMARK(decode_node);

void parse_metadata(benchmark::State& state) {
  const Buffer text(test::synthetic_item(300, 1, 1).at("_METADATA"));
  for ([[maybe_unused]] auto pass : state)
    benchmark::DoNotOptimize(orbax::parse_tree_metadata(text).value().was_pasted);
  state.SetBytesProcessed(state.iterations() * std::ssize(text.view()));
}
BENCHMARK(parse_metadata);

void normalise_tree(benchmark::State& state) {
  const auto metadata = orbax::parse_tree_metadata(Buffer(test::synthetic_item(300, 1, 1).at("_METADATA")));
  for ([[maybe_unused]] auto pass : state) {
    benchmark::DoNotOptimize(normalise::build_tree(metadata.value().raw_tree.leaves, {}).identity);
  }
  state.SetItemsProcessed(state.iterations() * 300);
}
BENCHMARK(normalise_tree);

void read_checkpoint(benchmark::State& state) {
  test::MemorySource source;
  for (auto& [path, content] :
       test::synthetic_item(static_cast<int>(state.range(0)), static_cast<int>(state.range(1)), 16)) {
    source.files["/c/" + path] = std::move(content);
  }
  for ([[maybe_unused]] auto pass : state) {
    if (checkpoint::read_at(source, "/c", {}).value().health.status != model::Status::complete)
      state.SkipWithError("not complete");
  }
}
BENCHMARK(read_checkpoint)
    ->ArgNames({"leaves", "chunks"})
    ->Args({10'000, 1})
    ->Args({100'000, 1})
    ->Args({1, 100'000})
    ->Args({1, 1'000'000})
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace ckptdb

BENCHMARK_MAIN();
