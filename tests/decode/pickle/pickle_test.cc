#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "decode/pickle/contents.h"
#include "decode/pickle/reader.h"
#include "support/files.h"
#include "support/fixtures.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

using std::string_literals::operator""s;

std::string pickled_text(std::string_view text) { return "\x8c"s + static_cast<char>(text.size()) + std::string(text); }

std::string pickled_count(std::uint64_t number, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

// A vector of `length` floats, in a storage of four.
std::string pickled_tensor(char length = 4) {
  return "ctorch._utils\n_rebuild_tensor_v2\n(("s + pickled_text("storage") + "ctorch\nFloatStorage\n" +
         pickled_text("0") + pickled_text("cpu") + "K\x04tQK\0K"s + length + "\x85K\x01\x85tR";
}

pickle::Pickle unpickled(const std::string& opcodes) {
  RangedReader input{Buffer("\x80\x04" + opcodes + ".")};
  return pickle::read_pickle(input);
}

pickle::Contents pickle_contents(const std::string& opcodes) {
  const pickle::Pickle saved = unpickled(opcodes);
  EXPECT_FALSE(saved.error) << saved.error->message;
  return pickle::list_contents(saved.document);
}

std::vector<std::string> tensor_paths(const std::string& opcodes) {
  std::vector<std::string> paths;
  const pickle::Contents contents = pickle_contents(opcodes);
  for (const pickle::Tensor& tensor : contents.tensors) paths.push_back(joined(tensor.keys, "/"));
  return paths;
}

// Each level is a pair of the level below.
std::string doubled(std::string opcodes, int levels) {
  for (int i = 0; i < levels; ++i) opcodes += "2\x86";
  return opcodes;
}

TEST(Pickle, ACallStaysItsNameAndArguments) {
  const TempDir scratch;
  const pickle::Pickle saved = unpickled("cos\nmkdir\n" + pickled_text(scratch / "made") + "\x85R");
  EXPECT_EQ(saved.document.root().callable().module(), "os");
  EXPECT_EQ(saved.document.root().arguments().at(0).text(), scratch / "made");
  EXPECT_FALSE(fs::exists(scratch / "made"));
}

TEST(Pickle, IntegersOfEveryWidth) {
  const pickle::Pickle saved =
      unpickled("(K\xffM\x01\x01J\xfe\xff\xff\xff\x8a\x05\0\0\0\0\x01\x8a\x01\x80I140737488355328\n"s + "\x8a\x09" +
                std::string(9, '\x01') + "t");
  std::vector<Amount> numbers;
  for (std::size_t i = 0; i < saved.document.root().size(); ++i)
    numbers.push_back(saved.document.root().at(i).integer());
  EXPECT_THAT(numbers, testing::ElementsAre(255, 257, -2, 1LL << 32, -128, 1LL << 47, std::nullopt));
}

TEST(Pickle, MalformedOpcodesAreCorrupt) {
  for (const std::string& opcodes : {""s, "R"s, "t"s, "h\x05"s, "N\xff"s, "NNa"s, "}(Nu"s, "]NNs"s, "N(\x85"s,
                                     "Nr\xff\xff\xff\x7f"s, "c" + std::string(2000, 'x')}) {
    const pickle::Pickle saved = unpickled(opcodes);
    ASSERT_TRUE(saved.error) << opcodes;
    EXPECT_EQ(saved.error->cause, Cause::corrupt) << opcodes;
  }
}

TEST(Pickle, EveryCutIsTruncatedAndEveryWindowGivesTheSame) {
  const std::string whole = read_file(fixture("pytorch/pickles/haiku/agent.p"));
  const auto fetch = [&](std::int64_t offset, std::int64_t length) { return Buffer(whole.substr(offset, length)); };
  for (std::int64_t size = 0; size < std::ssize(whole); ++size) {
    RangedReader cut(size, fetch, {64, 64});
    EXPECT_EQ(pickle::read_pickle(cut).error.value().cause, Cause::truncated) << size;
  }
  for (const std::int64_t window : {1, 3, 7, 4096}) {
    RangedReader input(std::ssize(whole), fetch, {window, window});
    EXPECT_EQ(pickle::list_contents(pickle::read_pickle(input).document).tensors.size(), 2) << window;
  }
}

TEST(Pickle, ALargePayloadIsNeverFetched) {
  constexpr std::int64_t kPayload = 100LL << 30;
  const std::string head = "\x80\x04\x8e" + pickled_count(kPayload, 8);
  const std::int64_t size = std::ssize(head) + kPayload + 1;
  std::int64_t fetched = 0;
  const auto fetch = [&](std::int64_t offset, std::int64_t length) {
    std::string bytes(length, '.');
    if (offset == 0) bytes.replace(0, head.size(), head);
    fetched += length;
    return Buffer(bytes);
  };
  RangedReader input(size, fetch, {4096, 4096});
  const pickle::Pickle saved = pickle::read_pickle(input);
  EXPECT_EQ(saved.end, size);
  EXPECT_EQ(saved.document.root().extent().length, kPayload);
  EXPECT_LE(fetched, 8192);
  EXPECT_EQ(unpickled("\x8e" + pickled_count(UINT64_MAX, 8)).error.value().cause, Cause::truncated);
}

TEST(Pickle, ReadingStopsAtItsBounds) {
  RangedReader input{Buffer("\x80\x04" + std::string(100, 'N') + ".")};
  EXPECT_EQ(pickle::read_pickle(input, 0, {.opcodes = 50}).error.value().cause, Cause::limit);
  EXPECT_EQ(pickle::read_pickle(input, 0, {.end = 50}).error.value().cause, Cause::truncated);
  EXPECT_FALSE(pickle::read_pickle(input).error);
}

TEST(PickleContents, ACycleIsWalkedOnce) {
  EXPECT_THAT(tensor_paths("]\x94(h\0"s + pickled_tensor() + "e"), testing::ElementsAre("1"));
}

TEST(PickleContents, SharingThatExplodesIsRefusedOnlyIfItHoldsTensors) {
  EXPECT_FALSE(pickle_contents(doubled("]", 100)).error);
  const pickle::Contents contents = pickle_contents(doubled(pickled_tensor(), 100));
  EXPECT_EQ(contents.error.value().cause, Cause::limit);
  EXPECT_LT(contents.tensors.size(), 1000);
  EXPECT_EQ(tensor_paths(doubled(pickled_tensor(), 3)).size(), 8);
}

TEST(PickleContents, DeepNestingIsRefused) {
  EXPECT_FALSE(pickle_contents(pickled_tensor() + std::string(500, '\x85')).error);
  EXPECT_EQ(pickle_contents(pickled_tensor() + std::string(100'000, '\x85')).error.value().cause, Cause::limit);
}

TEST(PickleContents, KeysOfEveryKind) {
  const std::string tensor = pickled_tensor();
  const std::string pair = pickled_text("a") + pickled_text("b") + "\x86";
  EXPECT_THAT(tensor_paths("}(K\x07" + tensor + "N" + tensor + pair + tensor + "]" + tensor + pickled_text("\xff") +
                           tensor + "u"),
              testing::ElementsAre("7", "None", "a/b", "#3", "\\xff"));
}

TEST(PickleContents, Python2PassesAnOrderedDictItsPairs) {
  EXPECT_THAT(tensor_paths("ccollections\nOrderedDict\n]](U\x01w" + pickled_tensor() + "ea\x85R"),
              testing::ElementsAre("w"));
}

TEST(PickleContents, AViewBeyondItsStorageIsDamage) {
  EXPECT_FALSE(pickle_contents(pickled_tensor(4)).damage);
  EXPECT_EQ(pickle_contents(pickled_tensor(5)).damage.value().cause, Cause::corrupt);
}

TEST(PickleContents, ANegatedViewHasAShapeAndNoValues) {
  std::string opcodes = pickled_tensor();
  opcodes.insert(opcodes.size() - 2, "\x89N}" + pickled_text("neg") + "\x88s");
  const pickle::Contents contents = pickle_contents(opcodes);
  ASSERT_EQ(contents.tensors.size(), 1);
  EXPECT_THAT(contents.tensors[0].shape, testing::Optional(testing::ElementsAre(4)));
  EXPECT_FALSE(contents.tensors[0].is_strided);
}

TEST(PickleContents, AnEstimatorOfScikitLearnHasNoTensors) {
  const std::string rest = "\nModel\n)\x81}" + pickled_text("coef_") + pickled_tensor() + "sb";
  EXPECT_THAT(tensor_paths("cmine" + rest), testing::ElementsAre("coef_"));
  EXPECT_THAT(tensor_paths("csklearn.linear_model" + rest), testing::IsEmpty());
}

TEST(PickleContents, AnUnknownKindOfTensorHasAnUnknownShape) {
  const pickle::Contents contents =
      pickle_contents("ctorch._utils\n_rebuild_nested_tensor\n" + pickled_tensor() + "\x85R");
  ASSERT_EQ(contents.tensors.size(), 1);
  EXPECT_FALSE(contents.tensors[0].shape);
}

}  // namespace
}  // namespace ckptdb::test
