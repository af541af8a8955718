// Highway compiles this file once for each instruction set.
#include "decode/values/kernel.h"

#include <algorithm>
#include <cmath>
#include <cstring>

// Loading libhwy takes 7 ms, which every command would pay. So only its headers are used: its assertions are off, and
// supported_kernels() asks the processor itself.
#ifndef HWY_IS_DEBUG_BUILD
#define HWY_IS_DEBUG_BUILD 0
#define HWY_DISABLED_TARGETS \
  ~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_EMU128 | HWY_SCALAR | HWY_BASELINE_TARGETS)
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "decode/values/kernel.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ckptdb::values::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kFloats;
constexpr hn::ScalableTag<std::uint32_t> kWords;
constexpr hn::ScalableTag<std::uint64_t> kPairs;
constexpr hn::ScalableTag<std::uint8_t> kBytes;
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Words = hn::Vec<hn::ScalableTag<std::uint32_t>>;

HWY_INLINE Words load_words(const char* data) {
  return hn::BitCast(kWords, hn::LoadU(kBytes, reinterpret_cast<const std::uint8_t*>(data)));
}

HWY_INLINE Words odd_words(Words words) { return hn::BitCast(kWords, hn::ShiftRight<32>(hn::BitCast(kPairs, words))); }

HWY_INLINE auto multiply_and_add_pairs(Words a, Words b) {
  return hn::Add(hn::MulEven(a, b), hn::MulEven(odd_words(a), odd_words(b)));
}

// Takes as many of the words as fill whole vectors, and returns their number.
HWY_INLINE std::size_t add_vectors_of_row(const char* data, std::size_t count, std::size_t column, Sums& row) {
  const std::uint32_t* first_keys = &kColumnKeys[0].of_column[column];
  const std::uint32_t* second_keys = &kColumnKeys[1].of_column[column];
  auto first = hn::Zero(kPairs);
  auto second = hn::Zero(kPairs);
  std::size_t i = 0;
  for (; i + hn::Lanes(kWords) <= count; i += hn::Lanes(kWords)) {
    const Words words = load_words(data + 4 * i);
    first = hn::Add(first, multiply_and_add_pairs(words, hn::LoadU(kWords, first_keys + i)));
    second = hn::Add(second, multiply_and_add_pairs(words, hn::LoadU(kWords, second_keys + i)));
  }
  row = {hn::GetLane(hn::SumOfLanes(kPairs, first)), hn::GetLane(hn::SumOfLanes(kPairs, second))};
  return i;
}

// Each of these loads two vectors of elements, in any order. One that is not finite may come out as a finite number
// above kLargest.
struct Float32 {
  static constexpr float kLargest = 0x1p50F;
  static HWY_INLINE void load(const char* data, Floats& a, Floats& b) {
    a = hn::BitCast(kFloats, load_words(data));
    b = hn::BitCast(kFloats, load_words(data + hn::Lanes(kBytes)));
  }
};

struct BFloat16 {
  static constexpr float kLargest = Float32::kLargest;
  static HWY_INLINE void load(const char* data, Floats& a, Floats& b) {
    const Words pairs = load_words(data);
    a = hn::BitCast(kFloats, hn::ShiftLeft<16>(pairs));
    b = hn::BitCast(kFloats, hn::And(pairs, hn::Set(kWords, 0xffff0000)));
  }
};

constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kHalves;

struct Float16 {
  static constexpr float kLargest = 65504;
  static HWY_INLINE Floats load_one(const char* data) {
    constexpr hn::Repartition<std::uint8_t, decltype(kHalves)> kHalfBytes;
    const auto bytes = hn::LoadU(kHalfBytes, reinterpret_cast<const std::uint8_t*>(data));
    return hn::PromoteTo(kFloats, hn::BitCast(kHalves, bytes));
  }
  static HWY_INLINE void load(const char* data, Floats& a, Floats& b) {
    a = load_one(data);
    b = load_one(data + 2 * hn::Lanes(kFloats));
  }
};

// With its bits moved into a float16, it is 256 times too small.
struct Float8 {
  static constexpr float kLargest = 448;
  static HWY_INLINE Floats load_one(const char* data) {
    constexpr hn::Rebind<std::int8_t, hn::ScalableTag<float>> kNarrow;
    constexpr hn::Rebind<std::int16_t, hn::ScalableTag<float>> kWide;
    const auto wide = hn::PromoteTo(kWide, hn::LoadU(kNarrow, reinterpret_cast<const std::int8_t*>(data)));
    const auto half = hn::AndNot(hn::Set(kWide, 0x4000), hn::ShiftLeft<7>(wide));
    return hn::Mul(hn::PromoteTo(kFloats, hn::BitCast(kHalves, half)), hn::Set(kFloats, 256));
  }
  static HWY_INLINE void load(const char* data, Floats& a, Floats& b) {
    a = load_one(data);
    b = load_one(data + hn::Lanes(kFloats));
  }
};

template <typename Byte>
struct SmallInteger {
  static constexpr float kLargest = 255;
  static HWY_INLINE Floats load_one(const char* data) {
    constexpr hn::Rebind<Byte, hn::ScalableTag<float>> kNarrow;
    const auto bytes = hn::LoadU(kNarrow, reinterpret_cast<const Byte*>(data));
    return hn::ConvertTo(kFloats, hn::PromoteTo(hn::ScalableTag<std::int32_t>(), bytes));
  }
  static HWY_INLINE void load(const char* data, Floats& a, Floats& b) {
    a = load_one(data);
    b = load_one(data + hn::Lanes(kFloats));
  }
};

// Sums in float32, which is exact enough only for a short block of finite numbers that are neither huge nor tiny. For
// any other block it adds nothing and returns false.
template <typename Type>
HWY_INLINE bool add_block(const char* data, std::size_t step_bytes, std::size_t steps, Statistics& total) {
  const Floats zero = hn::Zero(kFloats);
  Floats sum_a = zero, sum_b = zero, squares_a = zero, squares_b = zero;
  Floats lowest = hn::Set(kFloats, INFINITY), highest = hn::Set(kFloats, -INFINITY);
  std::size_t zeros = 0;
  for (std::size_t step = 0; step < steps; ++step) {
    Floats a, b;
    Type::load(data + step * step_bytes, a, b);
    sum_a = hn::Add(sum_a, a);
    sum_b = hn::Add(sum_b, b);
    squares_a = hn::MulAdd(a, a, squares_a);
    squares_b = hn::MulAdd(b, b, squares_b);
    lowest = hn::Min(lowest, hn::Min(a, b));
    highest = hn::Max(highest, hn::Max(a, b));
    zeros += hn::CountTrue(kFloats, hn::Eq(a, zero)) + hn::CountTrue(kFloats, hn::Eq(b, zero));
  }
  const float squares = hn::GetLane(hn::SumOfLanes(kFloats, hn::Add(squares_a, squares_b)));
  const float min = hn::GetLane(hn::MinOfLanes(kFloats, lowest));
  const float max = hn::GetLane(hn::MaxOfLanes(kFloats, highest));
  const float largest = std::max(-min, max);
  if (!std::isfinite(squares) || largest > Type::kLargest || (largest < 0x1p-50F && largest != 0)) return false;
  total.count += static_cast<std::int64_t>(2 * hn::Lanes(kFloats) * steps);
  total.zero_count += static_cast<std::int64_t>(zeros);
  total.min = std::min<double>(total.min, min);
  total.max = std::max<double>(total.max, max);
  total.sum += hn::GetLane(hn::SumOfLanes(kFloats, hn::Add(sum_a, sum_b)));
  total.sum_of_squares += squares;
  return true;
}

// Takes as many of the elements as fill whole steps, and returns their number.
template <typename Type>
std::size_t add_blocks(const Element& element, const char* data, std::size_t count, Statistics& total) {
  constexpr std::size_t kMostSteps = 64;
  const std::size_t step = 2 * hn::Lanes(kFloats);
  std::size_t done = 0;
  while (count - done >= step) {
    const std::size_t steps = std::min(kMostSteps, (count - done) / step);
    const char* block = data + done * element.bytes;
    if (!add_block<Type>(block, step * element.bytes, steps, total)) total.add_plainly(element, block, steps * step);
    done += steps * step;
  }
  return done;
}

HWY_INLINE std::size_t add_vectors(const Element& element, const char* data, std::size_t count, Statistics& total) {
  switch (element.encoding) {
    case Encoding::float32:
      return add_blocks<Float32>(element, data, count, total);
    case Encoding::bfloat16:
      return add_blocks<BFloat16>(element, data, count, total);
    case Encoding::float16:
      return add_blocks<Float16>(element, data, count, total);
    case Encoding::float8_e4m3fn:
      return add_blocks<Float8>(element, data, count, total);
    case Encoding::int8:
      return add_blocks<SmallInteger<std::int8_t>>(element, data, count, total);
    case Encoding::uint8:
      return add_blocks<SmallInteger<std::uint8_t>>(element, data, count, total);
    default:
      return 0;
  }
}

#else  // A vector has one lane, so the plain loops do all the work.

HWY_INLINE std::size_t add_vectors_of_row(const char*, std::size_t, std::size_t, Sums&) { return 0; }
HWY_INLINE std::size_t add_vectors(const Element&, const char*, std::size_t, Statistics&) { return 0; }

#endif

void add_words(const char* data, std::size_t count, std::uint64_t first, Sums& sums) {
  while (count > 0) {
    const std::size_t column = first % kWordsPerRow;
    const std::size_t length = std::min(count, kWordsPerRow - column);
    Sums row{};
    for (std::size_t i = add_vectors_of_row(data, length, column, row); i < length; ++i) {
      std::uint32_t word = 0;
      std::memcpy(&word, data + 4 * i, 4);
      row[0] += std::uint64_t{word} * kColumnKeys[0].of_column[column + i];
      row[1] += std::uint64_t{word} * kColumnKeys[1].of_column[column + i];
    }
    sums[0] += row[0] * row_weight(first / kWordsPerRow, 0);
    sums[1] += row[1] * row_weight(first / kWordsPerRow, 1);
    data += 4 * length;
    first += length;
    count -= length;
  }
}

void add_statistics(const Element& element, const char* data, std::size_t count, Statistics& total) {
  const std::size_t done = add_vectors(element, data, count, total);
  total.add_plainly(element, data + done * element.bytes, count - done);
}

}  // namespace ckptdb::values::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE

namespace ckptdb::values {

std::vector<Kernel> supported_kernels() {
  std::vector<Kernel> kernels;
#if HWY_ARCH_X86
  const auto add_if = [&](bool is_supported, const Kernel& kernel) {
    if (is_supported && kernel.add_words != nullptr) kernels.push_back(kernel);
  };
  const bool has_sse4 =
      __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("aes");
  // Every processor with these also has F16C.
  const bool has_avx2 =
      has_sse4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                          __builtin_cpu_supports("avx512bw");
  add_if(has_avx512, {"AVX-512", HWY_CHOOSE_AVX3(add_words), HWY_CHOOSE_AVX3(add_statistics)});
  add_if(has_avx2, {"AVX2", HWY_CHOOSE_AVX2(add_words), HWY_CHOOSE_AVX2(add_statistics)});
  add_if(has_sse4, {"SSE4", HWY_CHOOSE_SSE4(add_words), HWY_CHOOSE_SSE4(add_statistics)});
#endif
  // This is what the compiler may assume of any machine. On 64-bit Arm, that is NEON.
  kernels.push_back({"baseline", HWY_STATIC_DISPATCH(add_words), HWY_STATIC_DISPATCH(add_statistics)});
  return kernels;
}

const Kernel& best_kernel() {
  static const Kernel best = supported_kernels().front();
  return best;
}

}  // namespace ckptdb::values

#endif
