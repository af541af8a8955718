#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ckptdb::values {

// A count sketch: each element is added, with a random sign, to one of a few sums that its position chooses. The
// distance between two tensors' sketches estimates the distance between the tensors, with a relative error of about
// 1 / sqrt(2 * size). It is exact if a tensor has no more elements than the sketch has sums.
class Sketch {
 public:
  Sketch() = default;

  // `size` is a power of two.
  explicit Sketch(std::size_t size) : sums_(size) {}

  [[nodiscard]] std::size_t size() const { return sums_.size(); }

  // The numbers have consecutive positions.
  void add(std::uint64_t position, std::span<const double> numbers);
  void add(const Sketch& other);

  // The two must be of one size.
  [[nodiscard]] double distance_to(const Sketch& other) const;

 private:
  std::vector<double> sums_;
};

}  // namespace ckptdb::values
