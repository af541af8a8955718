#include "decode/values/kernel.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>

namespace ckptdb::values {
namespace {

std::string noise(std::size_t count, std::mt19937_64& random) {
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

// Random bytes without the elements that are not finite or of an extreme size, which send a block to the plain loop.
std::string tame_noise(const Element& element, std::size_t count, std::mt19937_64& random) {
  std::string bytes;
  while (bytes.size() < count * element.bytes) {
    const std::string one = random() % 20 == 0 ? std::string(element.bytes, '\0') : noise(element.bytes, random);
    double number = 0;
    to_doubles(element, one.data(), 1, &number);
    if (std::abs(number) < 1e6) bytes += one;
  }
  return bytes;
}

class EachKernel : public testing::TestWithParam<std::size_t> {
 protected:
  void expect_like_plain_loop(const Element& element, std::string_view bytes) const {
    const std::size_t count = bytes.size() / element.bytes;
    Statistics got;
    got.add(element, bytes.data(), bytes.size() / element.bytes, kernel);
    Statistics plain;
    for (std::size_t i = 0; i < count; ++i) {
      double number = 0;
      to_doubles(element, &bytes[i * element.bytes], 1, &number);
      plain.add_repeated(number, 1);
    }
    EXPECT_EQ(std::tie(got.count, got.nan_count, got.inf_count, got.zero_count, got.min, got.max),
              std::tie(plain.count, plain.nan_count, plain.inf_count, plain.zero_count, plain.min, plain.max));
    EXPECT_LE(std::abs(got.sum - plain.sum), 1e-6 * std::sqrt(plain.sum_of_squares * count));
    EXPECT_LE(std::abs(got.sum_of_squares - plain.sum_of_squares), 2e-6 * plain.sum_of_squares);
  }

  const Kernel kernel = supported_kernels()[GetParam()];
  std::mt19937_64 random{16};
};

TEST_P(EachKernel, SumsWordsAsThePlainLoopDoes) {
  const std::string bytes = noise(4 * 3000 + 1, random);
  for (const std::uint64_t first : {0ULL, 1ULL, 1023ULL, 5'000'000'007ULL}) {
    for (const std::size_t count : {1, 3, 4, 15, 16, 17, 1024, 3000}) {
      Sums plain{};
      for (std::size_t i = 0; i < count; ++i) {
        std::uint32_t word = 0;
        std::memcpy(&word, &bytes[1 + 4 * i], 4);
        for (const std::size_t lane : {0, 1}) {
          plain[lane] += word * (mix(4 * ((first + i) % 1024) + lane) >> 32U | 1U) *
                         (mix(4 * ((first + i) / 1024) + 2 + lane) | 1U);
        }
      }
      Sums got{};
      kernel.add_words(&bytes[1], count, first, got);
      EXPECT_EQ(got, plain) << count << " words from " << first;
    }
  }
}

TEST_P(EachKernel, GivesThePlainLoopsStatistics) {
  for (const char* dtype :
       {"float32", "bfloat16", "float16", "float8_e4m3fn", "float8_e5m2", "float64", "int8", "uint8", "int32"}) {
    SCOPED_TRACE(dtype);
    const Element element = element_of(dtype);
    const std::string tame = "." + tame_noise(element, element.bytes == 4 && dtype[0] == 'i' ? 20 : 4200, random);
    for (const std::size_t count : {0, 1, 31, 32, 33, 2048, 4200})
      expect_like_plain_loop(element, std::string_view(tame).substr(1, count * element.bytes));
    expect_like_plain_loop(element, noise(4200 * element.bytes, random));
  }
}

TEST_P(EachKernel, MissesNoOddValueInAnyLane) {
  const std::vector<std::pair<const char*, std::vector<std::uint32_t>>> odd_values = {
      {"float32", {0x7fc00000, 0xff800000, 0x7f7fffff, 0x80000000, 1}},
      {"bfloat16", {0xffc1, 0x7f80, 0xff7f, 0x8000}},
      {"float16", {0x7c01, 0xfc00, 0x7bff, 0x8000, 1}},
      {"float8_e4m3fn", {0x7f, 0xff, 0xfe, 0x80, 1}}};
  for (const auto& [dtype, values] : odd_values) {
    const Element element = element_of(dtype);
    for (const std::string& others : {tame_noise(element, 64, random), std::string(64 * element.bytes, '\0')}) {
      for (std::size_t i = 0; i < 64 * values.size(); ++i) {
        SCOPED_TRACE(std::string(dtype) + " " + std::to_string(i));
        std::string bytes = others;
        std::memcpy(&bytes[i % 64 * element.bytes], &values[i / 64], element.bytes);
        expect_like_plain_loop(element, bytes);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Supported, EachKernel, testing::Range<std::size_t>(0, supported_kernels().size()),
                         [](const auto& test) {
                           std::string name(supported_kernels()[test.param].name);
                           std::erase(name, '-');
                           return name;
                         });

}  // namespace
}  // namespace ckptdb::values
