#include "support/archive.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

class Options : public ArchiveTest {
 protected:
  Options() {
    for (const char* path : {"vision/vit/1", "vision/tmp/1", "speech/asr/1"}) put(path);
  }

  [[nodiscard]] Lines head_roles() const { return rows("SELECT DISTINCT role FROM tensors WHERE path GLOB '*head*'"); }
};

TEST_F(Options, ExcludeMatchesANameARelativePathOrAnAbsoluteOne) {
  for (const std::string& glob : Lines{"tmp", "t?p/", "vision/tmp", "*/tmp", "./vision/t*", at("vision/tmp")}) {
    fs::remove(db);
    index({.options = {.excludes = Lines{glob}}});
    EXPECT_EQ(checkpoints(), (Lines{"~/speech/asr/1", "~/vision/vit/1"})) << glob;
  }
}

TEST_F(Options, WhatIsExcludedIsNeverListedAndIsRecordedAsExcluded) {
  index();
  break_call(Call::list, "vision/tmp");
  EXPECT_TRUE(index({.options = {.excludes = Lines{"tmp"}}}).saw_everything);
  EXPECT_EQ(removals(), Lines{"~/vision/tmp/1|excluded"});
}

TEST_F(Options, ExcludingAPartOfACheckpointDoesNotMakeItDamaged) {
  index({.options = {.excludes = Lines{"ocdbt.process_0"}}});
  EXPECT_EQ(rows("SELECT DISTINCT status, code FROM checkpoints JOIN problems USING (checkpoint)"),
            Lines{"unreadable|skipped_file"});
}

TEST_F(Options, EachIsRememberedUntilItIsGivenAnew) {
  const scan::OptionChanges all{.excludes = Lines{"tmp"}, .labels = Lines{"{team}"}, .roles = Lines{"*head*=other"}};
  index({.options = all});
  EXPECT_EQ(files_read_by(), Lines{});
  EXPECT_EQ(difference_from(fresh_state({.options = all})), "");
  index({.options = {.excludes = Lines{""}}});
  EXPECT_EQ(difference_from(fresh_state({.options = {.labels = all.labels, .roles = all.roles}})), "");
}

TEST_F(Options, NewLabelsReadNothingAgain) {
  index({.options = {.labels = Lines{"{lab}"}}});
  EXPECT_EQ(files_read_by({.options = {.labels = Lines{"{team}/{project}"}}}), Lines{});
  EXPECT_EQ(rows("SELECT name, value FROM labels WHERE run GLOB '*asr' ORDER BY 1"),
            (Lines{"project|asr", "team|speech"}));
}

TEST_F(Options, NewRolesApplyToUnchangedCheckpointsAndTheFirstMatchWins) {
  index();
  EXPECT_EQ(head_roles(), Lines{"param"});
  index({.options = {.roles = Lines{"params/head/*=ema", "*head*=other"}}});
  EXPECT_EQ(head_roles(), Lines{"ema"});
  EXPECT_EQ(rows("SELECT DISTINCT param_count FROM checkpoints"), Lines{std::to_string(24 + 16 * 24)});
}

TEST_F(Options, OnesGivenWithAPartHoldForAllOfTheRoot) {
  index();
  const scan::OptionChanges options{.excludes = Lines{"tmp"}, .roles = Lines{"*head*=other"}};
  index_only("speech", options);
  EXPECT_EQ(difference_from(fresh_state({.options = options})), "");
  put("vision/vit/2");
  index_only("speech", options);
  EXPECT_EQ(checkpoints().size(), 2U);
}

TEST_F(Options, AnExcludedPartCannotBeIndexedByNamingIt) {
  index({.options = {.excludes = Lines{"tmp"}}});
  EXPECT_TRUE(contains(failure_of({.roots = {at("vision/tmp/1")}}), "--exclude"));
}

TEST_F(Options, BadOnesAreRefusedBeforeAnyWork) {
  EXPECT_TRUE(contains(failure_of({.options = {.labels = Lines{"{team"}}}), "--label"));
  EXPECT_TRUE(contains(failure_of({.options = {.roles = Lines{"*=weight"}}}), "--role"));
  EXPECT_EQ(names_in(scratch.path()), Lines{"archive"});
}

}  // namespace
}  // namespace ckptdb::test
