#include "support/exports_archive.h"

namespace ckptdb::test {
namespace {

class FormatSelection : public ExportsArchive {
 protected:
  FormatSelection() {
    put("orbax/1");
    write_file(at("orbax/2.orbax-checkpoint-tmp/note"), "");
    put_export("out", "single");
    put_export("out/checkpoint-2", "trainer/checkpoint-2");
    put_export("out/tiny_3.gguf", "gguf/tiny.gguf");
    put_export("pipeline", "pipeline");
  }

  Lines checkpoints_with(const model::OptionList& formats) {
    index({.options = {.formats = formats}});
    return checkpoints();
  }
};

TEST_F(FormatSelection, OtherFormatsCountAsOtherFiles) {
  const std::string all_bytes = "SELECT sum(file_bytes) + (SELECT other_bytes FROM roots) FROM checkpoints";
  const Lines all = checkpoints_with({"all"});
  const Lines bytes = rows(all_bytes);
  EXPECT_EQ(all.size(), 6);
  EXPECT_EQ(checkpoints_with({"orbax,flax"}), (Lines{"~/orbax/1", "~/orbax/2.orbax-checkpoint-tmp"}));
  EXPECT_EQ(rows(all_bytes), bytes);
  EXPECT_EQ(checkpoints_with({"safetensors"}), (Lines{"~/out", "~/out/checkpoint-2", "~/pipeline"}));
  EXPECT_EQ(rows(all_bytes), bytes);
  EXPECT_EQ(checkpoints_with({""}), all);
}

TEST_F(FormatSelection, NoFileOfAnotherFormatIsOpenedAndTheRootRemembers) {
  EXPECT_THAT(files_read_by({.options = {.formats = model::OptionList{"gguf"}}}),
              testing::Each(testing::AnyOf(testing::EndsWith(".gguf"), testing::EndsWith(".json"))));
  index();
  EXPECT_EQ(checkpoints(), Lines{"~/out/tiny_3.gguf"});
}

TEST_F(FormatSelection, TakesTheNamesThatItemsShow) {
  EXPECT_EQ(checkpoints_with({"ocdbt+zarr2, msgpack,", "GGUF"}).size(), 3);
}

TEST_F(FormatSelection, AnUnknownNameIsRefused) {
  for (const char* list : {"gguf,caffe", ","}) {
    EXPECT_THAT(failure_of({.options = {.formats = model::OptionList{list}}}),
                testing::ContainsRegex("--formats '(caffe|,)': expected some of .*safetensors"));
  }
}

}  // namespace
}  // namespace ckptdb::test
