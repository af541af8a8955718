#include "decode/values/tensor.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "model/tree.h"

namespace ckptdb::values {
namespace {

template <typename T>
std::string bytes_of(const std::vector<T>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(T)};
}

void write_whole(Tensor& tensor, std::string_view bytes) {
  const Extents& shape = tensor.type().shape;
  BlockWriter writer(tensor, box_of(shape, Extents(shape.size()), shape));
  writer.write(bytes);
  writer.finish();
}

model::Summary summary_of(const TensorType& type, std::string_view bytes) {
  Tensor tensor(type, {.sample_size = 16});
  write_whole(tensor, bytes);
  return tensor.summary().value();
}

// Every index of a box, with the dimensions of `order` from slowest to fastest.
std::vector<Extents> indices_in(const Extents& extents, const Extents& order) {
  std::vector<Extents> indices(*model::element_count(extents), Extents(extents.size()));
  for (std::size_t number = 0; number < indices.size(); ++number) {
    std::size_t rest = number;
    for (auto dimension = order.rbegin(); dimension != order.rend(); ++dimension) {
      indices[number][*dimension] = rest % extents[*dimension];
      rest /= extents[*dimension];
    }
  }
  return indices;
}

class RandomChunking : public testing::Test {
 protected:
  std::int64_t up_to(std::int64_t most) { return 1 + random() % most; }

  // What lies past the tensor's edge is noise.
  std::string chunk_bytes(const TensorType& type, std::string_view whole, const Extents& origin, const Extents& extents,
                          const Extents& order, bool is_big_endian) {
    const Element element = element_of(type.dtype);
    const Extents strides = strides_of(type.shape);
    std::string bytes;
    for (const Extents& index : indices_in(extents, order)) {
      std::int64_t position = 0;
      bool is_inside = true;
      for (std::size_t i = 0; i < index.size(); ++i) {
        is_inside &= origin[i] + index[i] < type.shape[i];
        position += (origin[i] + index[i]) * strides[i];
      }
      std::string one = is_inside ? std::string(whole.substr(position * element.bytes, element.bytes))
                                  : std::string(element.bytes, static_cast<char>(random()));
      if (is_big_endian) std::reverse(one.begin(), one.end());
      bytes += one;
    }
    return bytes;
  }

  void write_in_random_chunks(Tensor& tensor, std::string_view whole) {
    const Extents& shape = tensor.type().shape;
    Extents extents;
    Extents grid;
    for (const std::int64_t extent : shape) grid.push_back((extent - 1) / extents.emplace_back(up_to(extent + 2)) + 1);
    Extents order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<Extents> origins = indices_in(grid, order);
    std::shuffle(origins.begin(), origins.end(), random);
    for (Extents& origin : origins) {
      for (std::size_t i = 0; i < shape.size(); ++i) origin[i] *= extents[i];
      if (random() % 2 == 0) std::shuffle(order.begin(), order.end(), random);
      Block block = box_of(shape, origin, extents, order);
      block.is_big_endian = random() % 4 == 0;
      const std::string bytes = chunk_bytes(tensor.type(), whole, origin, extents, order, block.is_big_endian);
      BlockWriter writer(tensor, block);
      for (std::size_t done = 0, length = 0; done < bytes.size(); done += length) {
        writer.write(std::string_view(bytes).substr(done, length = up_to(std::ssize(bytes))));
      }
      writer.finish();
    }
  }

  std::mt19937_64 random{16};
};

TEST_F(RandomChunking, GivesOneDigestAndOneSummary) {
  const std::vector<std::string> dtypes = {"float32", "bfloat16", "int8", "int4", "float64", "float8_e4m3fn"};
  for (int round = 0; round < 150; ++round) {
    SCOPED_TRACE(round);
    TensorType type{dtypes[round % dtypes.size()], Extents(round % 5)};
    for (std::int64_t& extent : type.shape) extent = up_to(std::array{0, 2500, 50, 12, 6}[type.shape.size()]);
    std::string bytes(*model::element_count(type.shape) * element_of(type.dtype).bytes, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random() & (round % 2 == 0 ? 0xbf : 0xff));
    const model::Summary whole = summary_of(type, bytes);
    Tensor tensor(type, {.sample_size = 16});
    write_in_random_chunks(tensor, bytes);
    const model::Summary got = tensor.summary().value();
    ASSERT_EQ(got.digest, whole.digest);
    EXPECT_EQ(
        std::tie(got.nan_count, got.inf_count, got.zero_count, got.min_value, got.max_value, got.sample),
        std::tie(whole.nan_count, whole.inf_count, whole.zero_count, whole.min_value, whole.max_value, whole.sample));
    EXPECT_NEAR(got.rms.value_or(0), whole.rms.value_or(0), 1e-6 * whole.rms.value_or(0));
  }
}

TEST_F(RandomChunking, GivesOneSketchWhoseDistancesAreNearTheTrueOnes) {
  const TensorType type{"float32", {150, 128}};
  std::normal_distribution<float> normal;
  std::vector<float> first(150 * 128);
  for (float& number : first) number = normal(random);
  const auto sketch_of = [&](const std::vector<float>& numbers) {
    Tensor tensor(type, {.sketch_size = 1024});
    write_in_random_chunks(tensor, bytes_of(numbers));
    return tensor.take_sketch();
  };
  const Sketch sketch = sketch_of(first);
  EXPECT_NEAR(sketch.distance_to(sketch_of(first)), 0, 1e-9);
  // Every element moves, then one column, then one element.
  for (const std::size_t every : {1, 128, 150 * 128}) {
    std::vector<float> second = first;
    for (std::size_t i = 0; i < second.size(); i += every) second[i] += 0.25;
    const double distance = 0.25 * std::sqrt(second.size() / every);
    EXPECT_NEAR(sketch.distance_to(sketch_of(second)), distance, 0.08 * distance);
  }
}

TEST(TensorDigest, ChangesWithEachBitEachSwapTheShapeAndTheDtype) {
  std::vector<float> numbers(1100);
  std::iota(numbers.begin(), numbers.end(), 0);
  const std::string bytes = bytes_of(numbers);
  std::vector<std::uint64_t> digests;
  for (const TensorType& type : std::vector<TensorType>{
           {"float32", {1100}}, {"int32", {1100}}, {"float32", {1, 1100}}, {"float32", {1100, 1}}}) {
    digests.push_back(summary_of(type, bytes).digest);
  }
  for (std::size_t i = 0; i < 1099; i += 7) {
    std::string flipped = bytes;
    flipped[4 * i + i % 4] ^= 1 << i % 8;
    std::vector<float> swapped = numbers;
    std::swap(swapped[i], swapped[i < 76 ? i + 1024 : i + 1]);
    std::vector<float> negated = numbers;
    for (const std::size_t at : {i, i + 1}) negated[at] = -negated[at];
    for (const std::string& other : {flipped, bytes_of(swapped), bytes_of(negated)})
      digests.push_back(summary_of({"float32", {1100}}, other).digest);
  }
  EXPECT_EQ(std::set(digests.begin(), digests.end()).size(), digests.size());
}

TEST(TensorSummary, HasTheSameSampleAfterACastToBfloat16) {
  std::vector<float> wide;
  std::vector<std::uint16_t> narrow;
  for (int i = 0; i < 1000; ++i) narrow.push_back(to_bfloat16(wide.emplace_back(std::sin(i))));
  EXPECT_EQ(to_bfloat16(1 + 0x3p-8), 0x3f82);  // A tie goes to the even neighbour.
  const std::string sample = summary_of({"float32", {1000}}, bytes_of(wide)).sample;
  EXPECT_EQ(sample.size(), 32);
  EXPECT_EQ(sample, summary_of({"bfloat16", {1000}}, bytes_of(narrow)).sample);
}

TEST(TensorSummary, HoldsForNumbersWhoseSquaresDoNotFit) {
  for (const double size : {1e300, 1e-300}) {
    const model::Summary summary =
        summary_of({"float64", {4}}, bytes_of(std::vector{size, -size, 7 * size, -7 * size}));
    EXPECT_DOUBLE_EQ(summary.rms.value(), 5 * size);
  }
}

TEST(TensorSummary, IsUnknownUntilEveryBlockHasCome) {
  Tensor tensor({"int8", {4}});
  tensor.fill(box_of(Extents{4}, Extents{0}, Extents{3}), "\x02");
  EXPECT_FALSE(tensor.summary());
  tensor.fill(box_of(Extents{4}, Extents{3}, Extents{3}), std::string(1, '\0'));
  EXPECT_EQ(tensor.summary().value().digest, summary_of({"int8", {4}}, bytes_of<char>({2, 2, 2, 0})).digest);
}

}  // namespace
}  // namespace ckptdb::values
