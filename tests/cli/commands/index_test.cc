#include <grp.h>
#include <unistd.h>

#include "cli/index_fixture.h"

namespace ckptdb::test {
namespace {

using Index = IndexProgram;

TEST_F(Index, DamageIsAResultAndQuietSaysNothingOfIt) {
  damage("team/run/1");
  const Finished quiet = run_index({"--quiet"});
  EXPECT_EQ(quiet.exit_code, 0);
  EXPECT_EQ(quiet.out + quiet.err, "");
  EXPECT_TRUE(contains(run_index().err, "1 damaged"));
  EXPECT_TRUE(contains(run_index({"--format", "jsonl"}).out, R"("status":"ok","added":0,"changed":0,"unchanged":1)"));
}

TEST_F(Index, WarnsOfARoleRuleThatMatchesNothing) {
  const Finished run = run_index({"--role", "state:params/*=ema", "--role", "actor:params/*=other"});
  EXPECT_EQ(run.exit_code, 0);
  EXPECT_TRUE(contains(run.err, "actor:params/*=other")) << run.err;
  EXPECT_FALSE(contains(run.err, "state:params")) << run.err;
}

TEST_F(Index, BadUsageExitsTwoAndMakesNothing) {
  for (const Lines& words : std::vector<Lines>{{"--jobs", "0"},
                                               {"--jobs", "-1"},
                                               {"--format", "xml"},
                                               {"--role", "x"},
                                               {"--label", "team"},
                                               {"--exclude", "a\nb"},
                                               {"--nonsense"},
                                               {""}}) {
    const Finished run = run_index(words);
    EXPECT_EQ(run.exit_code, 2) << words[0];
    EXPECT_NE(run.err, "");
  }
  EXPECT_EQ(run_ckptdb({"index", "--db", db}).exit_code, 2);
  EXPECT_EQ(run_ckptdb({"forget", "--db", db, root}).exit_code, 2);
  EXPECT_EQ(names_in(scratch.path()), Lines{"archive"});
}

TEST_F(Index, OneFailedRootExitsThreeAndAllExitTwo) {
  const Finished some = run_index({scratch / "typo", "--quiet"});
  EXPECT_EQ(some.exit_code, 3);
  EXPECT_TRUE(contains(some.err, scratch / "typo"));
  fs::remove_all(at("team"));
  const Finished all = run_index({scratch / "typo"});
  EXPECT_EQ(all.exit_code, 2);
  EXPECT_TRUE(contains(all.err, "--allow-empty"));
  EXPECT_EQ(checkpoints(), Lines{"~/team/run/1"});
  EXPECT_EQ(run_index({"--allow-empty"}).exit_code, 0);
  EXPECT_EQ(checkpoints(), Lines{});
}

TEST_F(Index, FlagsAreRememberedAndHaveOpposites) {
  ASSERT_EQ(run_index({"--exclude", "[a,b]", "--exclude=c", "--label", "{team}", "--role", "*=other", "-x",
                       "--follow-symlinks", "--no-documents"})
                .exit_code,
            0);
  run_index();
  EXPECT_EQ(rows("SELECT options FROM roots"),
            Lines{"exclude=[a,b]\nexclude=c\nlabel={team}\nrole=*=other\none-file-system=true\nfollow-symlinks=true\n"
                  "no-documents=true\n"});
  run_index({"--exclude", "", "--label=", "--role", "", "--no-one-file-system", "--no-follow-symlinks", "--documents"});
  EXPECT_EQ(rows("SELECT options FROM roots"), Lines{""});
}

TEST_F(Index, RelativePathsAndTheEnvironmentNameRootAndIndex) {
  const auto in_team = [&] {
    fs::current_path(at("team"));
    ::setenv("CKPTDB_DB", "../../index.sqlite", 1);
  };
  EXPECT_EQ(run_ckptdb({"index", "."}, in_team).exit_code, 0);
  EXPECT_EQ(rows("SELECT root FROM roots"), Lines{"~/team"});
  EXPECT_EQ(run_ckptdb({"forget", "run"}, in_team).exit_code, 2);
  EXPECT_EQ(run_ckptdb({"forget", "../team/"}, in_team).exit_code, 0);
  EXPECT_EQ(checkpoints(), Lines{});
}

TEST_F(Index, AConfigFileGivesRootsAndOptionsAndFlagsWin) {
  const std::string config = scratch / "ckptdb.toml";
  write_file(config, "db = '" + db + "'\nlabel = '{top}'\n[index]\nroots = ['" + root +
                         "']\nlabel = ['{team}']\nno_documents = true\nexclude = ['tmp']\njobs = 2\n");
  ASSERT_EQ(run_ckptdb({"index", "--config", config, "--exclude", "old"}).exit_code, 0);
  EXPECT_EQ(rows("SELECT root, options FROM roots"), Lines{"~|exclude=old\nlabel={team}\nno-documents=true\n"});

  for (const char* bad : {"\nexcludes = []", "\nfull = 'yes'", "\n[indx]", "\ndb = "}) {
    write_file(config, bad);
    const Finished run = run_index({"--config", config});
    EXPECT_EQ(run.exit_code, 2);
    EXPECT_TRUE(contains(run.err, config + ":2")) << run.err;
  }
}

TEST_F(Index, NamesCannotSteerTheTerminal) {
  put("\x1b[2J\xff/1");
  const Finished run = run_ckptdb({"index", "--db", db, at("\x1b[2J\xff"), at("\x1b[3J")});
  EXPECT_EQ(run.exit_code, 3);
  EXPECT_EQ((run.out + run.err).find_first_of("\x1b\xff"), std::string::npos);
}

class NotRoot : public IndexProgram {
 protected:
  NotRoot() { fs::permissions(scratch.path(), fs::perms::all); }
  ~NotRoot() override {
    for (const std::string& path : restricted) fs::permissions(path, static_cast<fs::perms>(0755));
  }

  static void become_nobody() {
    if (::geteuid() == 0 && (::setgroups(0, nullptr) != 0 || ::setgid(65534) != 0 || ::setuid(65534) != 0))
      ::_exit(126);
  }

  void set_mode(const std::string& path, int mode) {
    fs::permissions(path, static_cast<fs::perms>(mode));
    restricted.insert(restricted.begin(), path);
  }

  int scan_as_nobody(const Lines& more = {}) { return run_index(more, become_nobody).exit_code; }

  Lines restricted;
};

TEST_F(NotRoot, WhatIsDeniedIsReportedKeptAndHealed) {
  put("other/1");
  ASSERT_EQ(scan_as_nobody(), 0);
  const Lines tensors = rows("SELECT item, keys, shape FROM tensors ORDER BY 1, 2");
  for (const auto& [path, mode] : {std::pair{"team", 0},
                                   {"team/run", 0444},
                                   {"team/run/1", 0111},
                                   {"team/run/1/state/d", 0},
                                   {"team/run/1/state/manifest.ocdbt", 0}}) {
    SCOPED_TRACE(path);
    set_mode(at(path), mode);
    const Finished run = run_index({"--quiet"}, become_nobody);
    EXPECT_EQ(run.exit_code, 3);
    EXPECT_TRUE(contains(run.err, at(path)));
    EXPECT_EQ(rows("SELECT DISTINCT code FROM problems"), Lines{"permission_denied"});
    EXPECT_EQ(rows("SELECT item, keys, shape FROM tensors ORDER BY 1, 2"), tensors);
    set_mode(at(path), 0755);
    EXPECT_EQ(scan_as_nobody(), 0);
    EXPECT_EQ(difference_from(fresh_state()), "");
  }
  set_mode(root, 0);
  EXPECT_EQ(scan_as_nobody(), 2);
  EXPECT_EQ(removals(), Lines{});
}

TEST_F(NotRoot, AFollowedSymlinkIntoADeniedPlaceKeepsItsRows) {
  put("../private/data/1");
  link("shared", "../private/data");
  ASSERT_EQ(scan_as_nobody({"--follow-symlinks"}), 0);
  set_mode(at("../private"), 0);
  EXPECT_EQ(scan_as_nobody(), 3);
  EXPECT_EQ(checkpoints(), (Lines{"~/shared/1", "~/team/run/1"}));
}

TEST_F(NotRoot, AReadOnlyDirectoryCanBeQueriedDuringAnUpdateButNotUpdated) {
  index();
  {
    db::Update update(db, "");
    update.connection().execute("DELETE FROM _checkpoint");
    set_mode(db, 0444);
    set_mode(scratch.path(), 0555);
    const Lines query = {"query", "--db", db, "--format", "csv", "SELECT step FROM checkpoints"};
    EXPECT_EQ(run_ckptdb(query, become_nobody).out, "step\n1\n");
    EXPECT_EQ(scan_as_nobody(), 75);
    set_mode(scratch.path(), 0755);
  }
  set_mode(scratch.path(), 0555);
  const Finished run = run_index({}, become_nobody);
  EXPECT_EQ(run.exit_code, 2);
  EXPECT_TRUE(contains(run.err, "cannot write beside " + db));
}

TEST_F(NotRoot, AnIndexMadeReadOnlyByItsOwnerIsStillUpdated) {
  ASSERT_EQ(scan_as_nobody(), 0);
  set_mode(db, 0444);
  put("team/run/2");
  EXPECT_EQ(scan_as_nobody(), 0);
  EXPECT_EQ(checkpoints().size(), 2U);
  EXPECT_EQ(fs::status(db).permissions(), static_cast<fs::perms>(0444));
}

}  // namespace
}  // namespace ckptdb::test
