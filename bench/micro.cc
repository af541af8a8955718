// The hot parts, on files held in memory. Where a size varies, time should grow in step with it.
#include <benchmark/benchmark.h>
#include <malloc.h>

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
  for ([[maybe_unused]] auto pass : state) benchmark::DoNotOptimize(ocdbt::decode_node(node).value().count);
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

// A scan sees each checkpoint once. Repeating one would find a small one in the CPU's cache, and its memory mapped.
void forget_last_pass() {
  static std::vector<char> larger_than_any_cache(256 << 20);
  ::malloc_trim(0);
  for (char& byte : larger_than_any_cache) ++byte;
  benchmark::DoNotOptimize(larger_than_any_cache.data());
}

void read_checkpoint(benchmark::State& state) {
  test::MemorySource source;
  for (auto& [path, content] :
       test::synthetic_item(static_cast<int>(state.range(0)), static_cast<int>(state.range(1)), 16)) {
    source.files["/c/" + path] = std::move(content);
  }
  for ([[maybe_unused]] auto pass : state) {
    state.PauseTiming();
    if (state.range(2) != 0) forget_last_pass();
    state.ResumeTiming();
    if (checkpoint::read_at(source, "/c", {}).value().health.status != model::Status::complete)
      state.SkipWithError("not complete");
  }
}
BENCHMARK(read_checkpoint)
    ->ArgNames({"leaves", "chunks", "cold"})
    ->ArgsProduct({{10'000, 100'000}, {1}, {1, 0}})
    ->ArgsProduct({{1}, {100'000, 1'000'000}, {1, 0}})
    ->Iterations(15)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace ckptdb

BENCHMARK_MAIN();
