// What tests/scripts/keras_test.py cannot see: the cost of reading, and damage at every byte.
#include <fmt/format.h>

#include "formats/keras/variables.h"
#include "support/archive.h"
#include "support/fixtures.h"
#include "support/reading.h"

namespace ckptdb::test {
namespace {

std::string keras_file(const std::string& path) { return read_file(fixture("keras/" + path)); }

Result<keras::WeightsFile> listed(std::string_view content) {
  return keras::list_weights(RangedReader(Buffer(content)));
}

class KerasArchive : public ArchiveTest {};

TEST_F(KerasArchive, AFolderOfDataSetsCostsABoundedNumberOfOpens) {
  const std::string data = keras_file("data/model_inputs.h5");
  for (int i = 0; i < 300; ++i) {
    write_file(at(fmt::format("scans/volume_{}.h5", i)), data);
    write_file(at(fmt::format("scans/{}{}_slice.hdf5", char('a' + i % 26), char('a' + i / 26))), data);
  }
  Lines opened = files_read_by();
  opened.erase(std::ranges::unique(opened).begin(), opened.end());
  EXPECT_LE(opened.size(), 70);
  EXPECT_THAT(checkpoints(), IsEmpty());
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(KerasArchive, ADamagedFileIsKnownByItsContentOrItsName) {
  const std::string model = keras_file("forms/legacy/model.h5");
  const std::string data = keras_file("data/model.h5");
  write_file(at("a/mnist.h5"), model.substr(0, model.size() - 1));
  write_file(at("b/mnist.keras"), "");
  write_file(at("c/model.h5"), std::string(5000, '\0'));
  write_file(at("d/model.h5"), data.substr(0, data.size() - 1));
  write_file(at("e/mnist.h5"), "");
  write_file(at("f/model.h5"), read_file(fixture("pytorch/zip/model_100.pt")));
  write_file(at("g/mnist.keras"), "Q" + keras_file("forms/zip/model.keras").substr(1));
  write_file(at("h/mnist.weights.h5"), "Q" + keras_file("forms/weights/model.weights.h5").substr(1));
  index();
  EXPECT_THAT(statuses(), ElementsAre("~/a/mnist.h5|damaged", "~/b/mnist.keras|damaged", "~/c/model.h5|damaged",
                                      "~/g/mnist.keras|damaged", "~/h/mnist.weights.h5|damaged"));
}

TEST_F(KerasArchive, TheSameModelBesideAnotherFormatsIsACopy) {
  copy_tree(fixture("exports/single"), at("alone"));
  copy_tree(fixture("exports/single"), at("both"));
  write_file(at("both/tf_model.h5"), keras_file("transformers/whole/tf_model.h5"));
  index();
  EXPECT_THAT(rows("SELECT count(*), count(DISTINCT param_count) FROM checkpoints"), ElementsAre("2|1"));
}

TEST_F(KerasArchive, AnItemsNameGivesItsWeightsTheirRole) {
  for (const char* name : {"model", "ema"})
    write_file(at(fmt::format("step_9/{}.weights.h5", name)), keras_file("runs/tutorial/cp-0001.weights.h5"));
  index();
  EXPECT_THAT(rows("SELECT checkpoint, param_count FROM checkpoints"), ElementsAre("~/step_9|12"));
  EXPECT_THAT(rows("SELECT count(*) FROM tensors WHERE role = 'ema'"), ElementsAre("2"));
}

TEST(KerasFile, NoCutIsSoundOrOutsideTheSubset) {
  const std::string whole = keras_file("runs/tutorial/cp-0001.weights.h5");
  for (std::size_t size = 1; size < whole.size(); size += size < 200 ? 1 : 97) {
    const Result<keras::WeightsFile> weights = listed(whole.substr(0, size));
    ASSERT_TRUE(!weights || weights->damage) << size;
    EXPECT_EQ((weights ? *weights->damage : weights.error()).cause, Cause::truncated) << size;
  }
}

TEST(KerasFile, AFlippedByteNeverGivesAVariableAnotherSize) {
  std::string content = keras_file("runs/tutorial/cp-0001.weights.h5");
  const auto sizes_in = [](const keras::WeightsFile& weights) {
    std::map<std::string, std::int64_t> sizes;
    for (const keras::Variable& one : keras::list_variables({&weights, 1}))
      sizes[std::string(one.path)] = one.dataset->bytes;
    return sizes;
  };
  const auto sound = sizes_in(listed(content).value());
  int refused = 0;
  for (std::size_t at = 0; at < content.size(); at += 8) {
    content[at] ^= 1;
    const Result<keras::WeightsFile> weights = listed(content);
    refused += weights ? 0 : 1;
    for (const auto& [path, bytes] : weights ? sizes_in(*weights) : sound) {
      if (!sound.contains(path)) continue;
      EXPECT_EQ(bytes, sound.at(path)) << at;
    }
    content[at] ^= 1;
  }
  EXPECT_GT(refused, 50);
}

TEST(KerasFile, TheChecksumsOfNewerStructuresAreVerified) {
  const std::string whole = keras_file("forms/newest_hdf5/model.h5");
  for (const char* signature : {"OHDR", "OCHK", "FRHP", "BTHD", "BTLF"}) {
    std::string content = whole;
    content.at(content.find(signature) + 9) ^= 1;
    EXPECT_EQ(listed(content).error().cause, Cause::corrupt) << signature;
  }
}

TEST(KerasFile, AHeaderThatContinuesInItselfMeetsTheLimit) {
  constexpr std::size_t kRootMessages = 112;
  std::string content = keras_file("runs/tutorial/cp-0001.weights.h5");
  content.resize(std::size_t{1} << 20);
  const auto put = [&](std::size_t at, std::uint64_t number) { std::memcpy(&content[at], &number, sizeof number); };
  constexpr std::size_t kBlock = std::size_t{1} << 19;
  put(40, content.size());
  for (const std::size_t at : {kRootMessages, kBlock}) {
    put(at, 0x10'0010);  // A continuation message of 16 bytes.
    put(at + 8, kBlock);
    put(at + 16, 65536);
  }
  put(kBlock + 24, std::uint64_t{65536 - 32} << 16U);  // Padding fills the rest.
  EXPECT_EQ(listed(content).error().cause, Cause::limit);
}

}  // namespace
}  // namespace ckptdb::test
