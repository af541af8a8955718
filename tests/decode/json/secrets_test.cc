#include "decode/json/secrets.h"

#include <gtest/gtest.h>

#include "decode/json/canonical.h"
#include "util/text.h"

namespace ckptdb::test::secrets_test {
namespace {

std::string redacted(std::string_view text) { return json::to_redacted(json::Document::parse(text).value().root()); }

TEST(Secrets, AreToldFromTokensOfText) {
  for (const char* name : {"token", "hf_token", "apiKey", "WANDB_API_KEY", "password", "aws_secret_access_key", "auth",
                           "id_token", "db_pass", "anthropic_key", "TOKEN_GITHUB", "hf_token_write", "wandb.login.key",
                           "GITHUB_PAT", "jwt", "auth_header"}) {
    EXPECT_TRUE(json::names_a_secret(name)) << name;
  }
  for (const char* name :
       {"max_tokens", "tokenizer", "pad_token", "eos_token_id", "key", "key_dim", "author", "eot_token", "token_mixer",
        "token_drop_rate", "input_signature", "forward_pass", "sort_key", "rng_key", "secretary", "password_file"}) {
    EXPECT_FALSE(json::names_a_secret(name)) << name;
  }
}

TEST(Secrets, AreRedactedAtAnyDepthAndInsideText) {
  EXPECT_EQ(redacted(R"({"a": [{"api_key": {"x": 1}}], "lr": 0.1})"), R"({"a":[{"api_key":"[redacted]"}],"lr":0.1})");
  EXPECT_EQ(redacted(R"(["--hf-token", "abc", "--lr=1 --password=abc", "pg://me:abc@host/db"])"),
            R"(["--hf-token","[redacted]","--lr=1 --password=[redacted]","pg://me:[redacted]@host/db"])");
}

TEST(Secrets, AreHiddenInEachFormOnceAndForAll) {
  const std::string tail(36, 'a');
  for (const std::string& json :
       std::vector<std::string>{R"("python train.py --api-key hush --lr 1")",
                                R"([{"name": "WANDB_API_KEY", "value": "hush"}])",
                                R"("train.api_key = 'a hush'")",
                                R"("lr: 1\napi_key: hush\nwd: 2")",
                                R"("{\"api_key\": \"a\\\"hush\"}")",
                                R"("{\\\"token\\\": \\\"hush\\\"}")",
                                R"("curl -H 'Authorization: Basic hush'")",
                                R"("Bearer hush")",
                                R"("https://hush@example.com/r.git")",
                                R"("https://example.com/a?sv=1&sig=hush")",
                                R"({"wandb": {"key": "hush"}})",
                                R"("-----BEGIN RSA PRIVATE KEY-----\nhush\n-----END RSA PRIVATE KEY-----\n")",
                                R"("wandb login hush")",
                                R"("os.environ['HF_TOKEN'] = \"hush\"")",
                                R"({"password": 7117})",
                                R"({"tokens": {"hf": "hush"}})",
                                R"("curl -u me:hush x")",
                                R"("pg://me:a/hush@host/db")",
                                R"([["HF_TOKEN", "hush"]])",
                                R"("wandb login --relogin hush")",
                                R"("https://discord.com/api/webhooks/1/hush")",
                                R"({"together_key": "hush1)" + tail + "\"}",
                                "\"use hf_hush" + tail + '"'}) {
    const std::string once = redacted(json);
    EXPECT_FALSE(contains(once, "hush") || contains(once, "7117")) << once;
    EXPECT_EQ(redacted(once), once);
  }
}

TEST(Secrets, CostNoOrdinaryValue) {
  for (const char* json :
       {R"({"think_token":"<think>","use_auth_token":true,"yes_token":9454})", R"({"hf_token":null,"secret":0.5})",
        R"({"optimizer":{"key":"adam"},"x":{"name":"lr","value":1}})", R"(["--use-auth-token","--lr","1"])",
        R"({"levels":["token","sentence"],"rev":"0123456789abcdef0123456789abcdef01234567"})",
        R"({"tokens":{"train":10000000000}})", R"("python -u a.py http://host:80/a@b -u 1000:1000")",
        R"("Predict the next token: a b")", R"("ssh://git@example.com/r.git --max-tokens 5 token_mixer=mlp")",
        R"("task-sk-learn hf_model_name_that_is_rather_long_and_plain api_key=None")"}) {
    EXPECT_EQ(redacted(json), json);
  }
}

}  // namespace
}  // namespace ckptdb::test::secrets_test
