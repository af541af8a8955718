#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// The words that make the number after them a step, in the name of a checkpoint or in the key of a config.
namespace ckptdb::model {

// What a word says that the number counts. Of several numbers in a name, the strongest is the step.
enum class Counts : std::uint8_t { nothing, saves, epochs, steps };

struct StepWord {
  std::string_view text;
  Counts counts;
};

constexpr auto kStepWords = std::to_array<StepWord>({
    {"step", Counts::steps},
    {"globalstep", Counts::steps},
    {"iter", Counts::steps},
    {"iteration", Counts::steps},
    {"epoch", Counts::epochs},
    {"checkpoint", Counts::saves},
    {"ckpt", Counts::saves},
    {"chkpt", Counts::saves},
});

// `word` is in lower case.
constexpr Counts what_it_counts(std::string_view word) {
  for (const StepWord& known : kStepWords) {
    if (known.text == word) return known.counts;
  }
  return Counts::nothing;
}

}  // namespace ckptdb::model
