#include "support/weights.h"

#include <fmt/format.h>

#include <fstream>
#include <random>

#include "util/text.h"

namespace ckptdb::test {

Weights random_weights(unsigned seed, std::size_t elements) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal;
  Weights weights;
  for (int layer = 0; layer < 3; ++layer) {
    for (float& number : weights[fmt::format("layers.{}.weight", layer)] = std::vector<float>(elements))
      number = normal(random);
  }
  return weights;
}

void write_safetensors(const fs::path& path, const Weights& weights) {
  std::vector<std::string> entries;
  std::string data;
  for (const auto& [name, numbers] : weights) {
    const std::size_t start = data.size();
    data.append(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float));
    entries.push_back(fmt::format(R"("{}":{{"dtype":"F32","shape":[{}],"data_offsets":[{},{}]}})", name, numbers.size(),
                                  start, data.size()));
  }
  const std::string header = "{" + joined(entries, ",") + "}";
  std::string length;
  for (int byte = 0; byte < 8; ++byte) length += static_cast<char>(header.size() >> 8 * byte);
  write_file(path, length + header + data);
}

void flip_bit(const fs::path& path, std::size_t bit) {
  const fs::file_time_type modified = fs::last_write_time(path);
  {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(bit / 8).get();
    file.seekp(bit / 8).put(static_cast<char>(byte ^ 1 << bit % 8));
  }
  fs::last_write_time(path, modified);
}

}  // namespace ckptdb::test
