#include "decode/json/json.h"

#include <cmath>

#include "decode/json/canonical.h"
#include "decode/json/repair.h"
#include "support/reading.h"

namespace ckptdb::test {
namespace {

std::string canonical(std::string_view text) {
  const Result<json::Document> document = json::Document::parse(text);
  return document ? json::to_canonical(document->root()) : "error";
}

TEST(Json, ReadsWhatPythonWrites) {
  EXPECT_EQ(canonical("[NaN, Infinity, -Infinity, 1e999]"), R"(["NaN","Infinity","-Infinity","Infinity"])");
  EXPECT_EQ(canonical("[1234567890123456789012345678901, 18446744073709551615, -9223372036854775808, NaN]"),
            R"([1234567890123456789012345678901,18446744073709551615,-9223372036854775808,"NaN"])");
  EXPECT_EQ(canonical(R"(["\ud800x", "\ud83d\ude00", "a\u0000"])"), "[\"\xef\xbf\xbdx\",\"😀\",\"a\\u0000\"]");
  EXPECT_EQ(canonical(R"({"b": 1.0, "a": 1, "a": 2})"), R"({"a":2,"b":1.0})");
}

TEST(Json, RepairLeavesStringsAlone) {
  const json::Document document = json::Document::parse(R"({"a": "NaN \" NaN \\", "b": NaN, "c": "NaN"})").value();
  EXPECT_EQ(document.root()["a"].string(), R"(NaN " NaN \)");
  EXPECT_TRUE(std::isnan(document.root()["b"].number().value()));
  EXPECT_FALSE(document.root()["c"].number());
}

TEST(Json, SkipsByteOrderMarks) {
  EXPECT_EQ(canonical("\xef\xbb\xbf{\r\n}"), "{}");
  EXPECT_EQ(canonical(std::string("\xff\xfe\"\0\xe9\0\"\0", 8)), "\"é\"");
}

TEST(Json, RejectsWhatPythonWould) {
  for (const char* text : {"", "[1,,tru]", R"({"a": 1)", "nan", "[1] 2", "{'a': 1}", "[NaN"}) {
    EXPECT_EQ(canonical(text), "error") << text;
  }
}

TEST(Json, CutsDeepNestingInsteadOfFailing) {
  const std::string text = R"({"deep": )" + std::string(100'000, '[') + std::string(100'000, ']') + R"(, "next": 7})";
  const json::Document document = json::Document::parse(text).value();
  EXPECT_TRUE(document.was_cut());
  EXPECT_EQ(document.root()["next"].integer(), 7);
}

TEST(Json, AForgedNumberTagCannotInjectJson) {
  EXPECT_EQ(canonical("[\"" + std::string(json::kNumberTag) + "1,{}]1\"]"), R"(["NaN"])");
}

TEST(Json, FindsAnObjectInPastedText) {
  EXPECT_EQ(json::find_object(R"(see {this}: | {"a": "}", "b": {}} | end)"), R"({"a": "}", "b": {}})");
  EXPECT_EQ(json::find_object("nothing"), std::nullopt);
}

}  // namespace
}  // namespace ckptdb::test
