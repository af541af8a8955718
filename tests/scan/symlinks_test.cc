#include "support/archive.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

class Symlinks : public ArchiveTest {
 protected:
  [[nodiscard]] Lines aliases() const { return rows("SELECT alias, checkpoint FROM aliases ORDER BY 1"); }

  const scan::Request following{.options = {.follow_symlinks = true}};
};

TEST_F(Symlinks, OneToACheckpointIsAnAliasAndIsKeptUpToDate) {
  put("run", "tiny");
  put("flax", "flax-msgpack");
  link("run/best", "1");
  link("flax/latest", "checkpoint_11");
  link("flax/checkpoint_99", "checkpoint_2");
  index();
  EXPECT_EQ(checkpoints().size(), 4U);
  fs::remove(at("run/best"));
  link("run/best", "2");
  const Lines expected = {"~/flax/checkpoint_99|~/flax/checkpoint_2", "~/flax/latest|~/flax/checkpoint_11",
                          "~/run/best|~/run/2"};
  for (const scan::Request& request : {scan::Request{}, following}) {
    index(request);
    EXPECT_EQ(aliases(), expected);
    EXPECT_EQ(checkpoints().size(), 4U);
  }
}

TEST_F(Symlinks, NothingOutsideTheRootIsReadUnlessAsked) {
  put("../archive2/run/1");
  put("../archive2/checkpoint_2", "flax-msgpack/checkpoint_2");
  write_file(at("../archive2/private.json"), R"({"note":"private-words"})");
  put("run/1");
  fs::remove(at("run/1/metrics/metrics"));
  link("inside.txt", "../archive2/private.json");
  link("run/config.json", "../inside.txt");
  link("run/1/config.json", at("../archive2/private.json"));
  link("run/1/metrics/metrics", at("../archive2/run/1/metrics/metrics"));
  link("run/1/more", at("../archive2/run/1/state"));
  link("run/checkpoint_2", "../../archive2/checkpoint_2");
  link("elsewhere", "../archive2");
  index();
  EXPECT_EQ(rows("SELECT item FROM items"), Lines{"~/run/1/state"});
  EXPECT_EQ(rows("SELECT name FROM metrics UNION ALL SELECT name FROM documents"), Lines{});
  EXPECT_FALSE(contains(read_file(db), "private-words"));
  index(following);
  EXPECT_TRUE(contains(read_file(db), "private-words"));
  index({.options = {.follow_symlinks = false}});
  EXPECT_FALSE(contains(read_file(db), "private-words"));
  EXPECT_EQ(difference_from(fresh_state()), "");
}

TEST_F(Symlinks, OneThatReplacesAListedDirectoryIsNotFollowed) {
  put("run/1");
  put("../outside/1");
  write_file(at("run/config.json"), R"({"note":"public--words"})");
  write_file(at("../outside/config.json"), R"({"note":"private-words"})");
  write_file(at("run/1/state/notes.json"), R"({"note":"public--words"})");
  write_file(at("../outside/1/state/notes.json"), R"({"note":"private-words"})");
  fs::remove(at("../outside/1/state/_METADATA"));
  hooks.after_list = [&](const std::string& directory, storage::Listing&) {
    if (directory != at("run/1") || fs::is_symlink(at("run"))) return;
    fs::rename(at("run"), scratch / "aside");
    link("run", "../outside");
  };
  index({.jobs = 1});
  EXPECT_FALSE(contains(read_file(db), "private-words"));
  // The step was open already, so it is read as it was listed. The next scan sees that it has moved.
  EXPECT_EQ(rows("SELECT status FROM items"), Lines{"complete"});
  index({.jobs = 1});
  EXPECT_EQ(rows("SELECT item FROM items"), Lines{});
}

TEST_F(Symlinks, FilesKeptInACacheOfBlobsWithinTheRootAreRead) {
  put("snapshot/1");
  fs::create_directory(at("blobs"));
  fs::rename(at("snapshot/1/state/_METADATA"), at("blobs/abc"));
  link("snapshot/1/state/_METADATA", "../../../blobs/abc");
  index();
  EXPECT_EQ(statuses(), Lines{"~/snapshot/1|complete"});
  write_file(at("blobs/abc"), "{");
  index();
  EXPECT_EQ(statuses(), Lines{"~/snapshot/1|damaged"});
}

TEST_F(Symlinks, LoopsEnd) {
  put("run/1");
  put("../outside/2");
  link("self", "self");
  link("ping", "pong");
  link("pong", "ping");
  link("up", "..");
  link("run/1/state/top", root);
  link("run/1/out", at("../outside/logs"));
  link("../outside/logs/again", ".");
  link("out", "../outside");
  link("../outside/back", root);
  link("../outside/here", ".");
  EXPECT_TRUE(index().saw_everything);
  EXPECT_EQ(statuses(), Lines{"~/run/1|complete"});
  EXPECT_TRUE(index(following).saw_everything);
  EXPECT_EQ(statuses(), (Lines{"~/out/2|complete", "~/run/1|complete"}));
}

TEST_F(Symlinks, APlaceThatSeveralLeadToIsStoredOnce) {
  put("../outside/run/1");
  link("a/best", "../../outside/run/1");
  link("b/disk", "../../outside");
  link("c/disk", "../../outside");
  index(following);
  const Lines whole = present_state(db);
  EXPECT_EQ(checkpoints(), Lines{"~/b/disk/run/1"});
  EXPECT_EQ(aliases(), Lines{"~/a/best|~/b/disk/run/1"});
  for (const char* part : {"a", "b", "c"}) {
    index_only(part);
    EXPECT_EQ(difference_from(whole), "") << part;
  }
}

TEST_F(Symlinks, APlaceThatTwoRootsLeadToIsStoredOnce) {
  put("../outside/run/1");
  link("a/disk", "../../outside");
  link("b/disk", "../../outside");
  for (int night = 0; night < 2; ++night) {
    index({.roots = {at("a"), at("b")}, .options = following.options});
    EXPECT_EQ(checkpoints(), Lines{"~/a/disk/run/1"});
  }
}

TEST_F(Symlinks, OneIntoAnotherRootIsAnAlias) {
  put("a/run/1");
  link("b/best", "../a/run/1");
  index({.roots = {at("b"), at("a")}, .options = following.options});
  EXPECT_EQ(checkpoints(), Lines{"~/a/run/1"});
  EXPECT_EQ(aliases(), Lines{"~/b/best|~/a/run/1"});
}

TEST_F(Symlinks, AFollowedOneToAnUnmountedDiskKeepsItsRowsUntilItIsRemoved) {
  put("run/1");
  put("../mount/data/1");
  link("disk", "../mount/data");
  index(following);
  fs::remove_all(at("../mount/data/1"));
  EXPECT_FALSE(index().saw_everything);
  fs::remove(at("../mount/data"));
  EXPECT_FALSE(index().saw_everything);
  EXPECT_EQ(checkpoints(), (Lines{"~/disk/1", "~/run/1"}));
  EXPECT_EQ(problems(), Lines{"~/disk|root_missing"});
  fs::remove(at("disk"));
  EXPECT_TRUE(index().saw_everything);
  EXPECT_EQ(checkpoints(), Lines{"~/run/1"});
}

}  // namespace
}  // namespace ckptdb::test
