#include "decode/json/json.h"

#include <cmath>

#include "decode/json/canonical.h"
#include "decode/json/repair.h"
#include "decode/json/secrets.h"
#include "support/reading.h"

namespace ckptdb::test {
namespace {

std::string canonical(std::string_view text) {
  const Result<json::Document> document = json::Document::parse(text);
  return document ? json::to_canonical(document->root()) : "error";
}

std::string redacted(std::string_view text) { return json::to_redacted(json::Document::parse(text).value().root()); }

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

TEST(Secrets, AreToldFromTokensOfText) {
  for (const char* name :
       {"token", "hf_token", "apiKey", "WANDB_API_KEY", "password", "aws_secret_access_key", "auth"}) {
    EXPECT_TRUE(json::names_a_secret(name)) << name;
  }
  for (const char* name : {"max_tokens", "tokenizer", "pad_token", "eos_token_id", "key", "key_dim", "author"}) {
    EXPECT_FALSE(json::names_a_secret(name)) << name;
  }
}

TEST(Secrets, AreRedactedAtAnyDepthAndInsideText) {
  EXPECT_EQ(redacted(R"({"a": [{"api_key": {"x": 1}}], "lr": 0.1})"), R"({"a":[{"api_key":"[redacted]"}],"lr":0.1})");
  EXPECT_EQ(redacted(R"(["--hf-token", "abc", "--lr=1 --password=abc", "pg://me:abc@host/db"])"),
            R"(["--hf-token","[redacted]","--lr=1 --password=[redacted]","pg://me:[redacted]@host/db"])");
}

}  // namespace
}  // namespace ckptdb::test
