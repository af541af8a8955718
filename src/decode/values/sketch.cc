#include "decode/values/sketch.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "decode/values/digest.h"

namespace ckptdb::values {

// Positions are laid out in rows as long as the sketch, and each row is rotated at random. So the elements of one row
// never meet, and those of two rows meet only by chance.
void Sketch::add(std::uint64_t position, std::span<const double> numbers) {
  const std::uint64_t last = sums_.size() - 1;
  const std::uint64_t group = std::min<std::uint64_t>(64, sums_.size());
  double* const sums = sums_.data();
  while (!numbers.empty()) {
    const std::size_t count = std::min<std::size_t>(numbers.size(), group - position % group);
    const std::uint64_t first = position + mix(2 * (position >> std::countr_one(last)));
    const std::uint64_t signs = mix(2 * (position / 64) + 1) >> position % 64;
    for (std::size_t i = 0; i < count; ++i) {
      sums[(first + i) & last] += std::bit_cast<double>(std::bit_cast<std::uint64_t>(numbers[i]) ^ signs >> i << 63U);
    }
    numbers = numbers.subspan(count);
    position += count;
  }
}

void Sketch::add(const Sketch& other) {
  for (std::size_t i = 0; i < other.size(); ++i) sums_[i] += other.sums_[i];
}

double Sketch::distance_to(const Sketch& other) const {
  long double squares = 0;
  for (std::size_t i = 0; i < size(); ++i) {
    const long double difference = static_cast<long double>(sums_[i]) - other.sums_[i];
    squares += difference * difference;
  }
  return static_cast<double>(std::sqrt(squares));
}

}  // namespace ckptdb::values
