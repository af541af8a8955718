#include "normalise/roles.h"

#include <fmt/format.h>

#include "normalise/build_tree.h"
#include "normalise/labels.h"
#include "support/reading.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

using Meanings = std::map<std::string, std::string>;

// Keys are parted by `.`. A last `=` makes the leaf a Python scalar, and a last `!` makes it None.
model::Tree tree_of(const Meanings& leaves, std::string_view item = "state",
                    const std::vector<model::RoleRule>& rules = {}) {
  model::RawTree raw_tree;
  for (const auto& [spelled, meaning] : leaves) {
    std::string_view keys = spelled;
    model::RawLeaf leaf{.shape = model::Shape()};
    if (keys.ends_with('=')) leaf.kind = model::LeafKind::number;
    if (keys.ends_with('!')) leaf.kind = model::LeafKind::empty;
    if (leaf.kind != model::LeafKind::array) keys.remove_suffix(1);
    leaf.keys = raw_tree.text.keep(split(keys, '.'));
    raw_tree.leaves.push_back(leaf);
  }
  raw_tree.sort();
  return normalise::build_tree(raw_tree.leaves, {normalise::role_of_item(item, false), rules});
}

// Each meaning is "ROLE NAME SLOT", with `-` for NULL and no trailing `-`.
void expect_meanings(const Meanings& leaves, std::string_view item = "state",
                     const std::vector<model::RoleRule>& rules = {}) {
  const model::Tree tree = tree_of(leaves, item, rules);
  Meanings found;
  for (const model::Leaf& leaf : tree.leaves) {
    std::string meaning =
        fmt::format("{} {} {}", to_string(leaf.role), leaf.name.value_or("-"), leaf.slot.value_or("-"));
    while (meaning.ends_with(" -")) meaning.resize(meaning.size() - 2);
    found[std::string(leaf.keys)] = meaning;
  }
  for (const auto& [spelled, meaning] : leaves) {
    const std::string keys = spelled.substr(0, spelled.find_last_not_of("=!") + 1);
    EXPECT_EQ(found["[\"" + joined(split(keys, '.'), "\",\"") + "\"]"], meaning) << spelled;
  }
}

TEST(Roles, LinenTrainState) {
  expect_meanings({{"params.params.block_3.mlp.Dense_1.kernel", "param block_3/mlp/Dense_1/kernel"},
                   {"params.params.prior.mean", "param prior/mean"},
                   {"params.params.prior.var", "param prior/var"},
                   {"params.params.ssm.log_step", "param ssm/log_step"},
                   {"params.params.ema.decay", "param ema/decay"},
                   {"params.batch_stats.bn.var", "batch_stats bn/var"},
                   {"opt_state.0!", "optimizer"},
                   {"opt_state.1.0.mu.params.in_proj.kernel", "optimizer in_proj/kernel mu"},
                   {"opt_state.1.0.count", "optimizer - count"},
                   {"ema_params1.blocks_0.norm1.weight", "ema blocks_0/norm1/weight"},
                   {"batch_stats.bn.mean", "batch_stats bn/mean"},
                   {"rng", "rng"},
                   {"dropout_rng", "rng"},
                   {"step", "counter"},
                   {"epoch=", "counter"},
                   {"config.lr=", "other"},
                   {"config.warmup_steps=", "other"},
                   {"sampler.scores", "other"},
                   {"unused!", "other"}});
}

TEST(Roles, NnxModel) {
  expect_meanings({{"mamba2.layers.0.mixer.D.value", "param mamba2/layers_0/mixer/D"},
                   {"attn.key.kernel.value", "param attn/key/kernel"},
                   {"attn.value.bias.value", "param attn/value/bias"},
                   {"old.w.raw_value", "param old/w"},
                   {"mixed.value", "param mixed/value"},
                   {"mixed.other", "param mixed/other"},
                   {"mu.kernel.value", "param mu/kernel"},
                   {"layers.0.ssm_params.a.value", "param layers_0/ssm_params/a"},
                   {"layers.0.ema_gate.w.value", "param layers_0/ema_gate/w"},
                   {"model.embed.value", "param model/embed"},
                   {"bn.mean.value", "batch_stats bn/mean"},
                   {"dropout.rngs.count.value", "rng"},
                   {"rngs.params.key.value", "rng"},
                   {"width=", "other"}});
}

TEST(Roles, NnxModelBesideOrInsideItsOptimizer) {
  expect_meanings({{"model.l.0.kernel.value", "param l_0/kernel"},
                   {"model.bn.mean.value", "batch_stats bn/mean"},
                   {"model.drop.rngs.key.value", "rng"},
                   {"optimizer.opt_state.0.mu.l.0.kernel.value", "optimizer l_0/kernel mu"},
                   {"optimizer.step.value", "optimizer - step"}});
  expect_meanings({{"model.w.value", "param w"}, {"opt_state.0.nu.w.value", "optimizer w nu"}}, "optimizer");
  expect_meanings({{"model.w", "param w"}, {"step", "counter"}});
}

TEST(Roles, AnItemsNameCounts) {
  expect_meanings({{"0.nu.layers.2.bias.value", "optimizer layers_2/bias nu"}, {"1!", "optimizer"}}, "opt_state");
  expect_meanings({{"params.blocks_0.w", "ema blocks_0/w"}, {"step", "counter"}}, "ema");
  expect_meanings({{"checkpoint", "rng"}}, "jax_random_key");
  EXPECT_EQ(normalise::role_of_item("resnet_ema", true), std::nullopt);
  EXPECT_EQ(normalise::role_of_item("opt_125m", true), std::nullopt);
}

TEST(Roles, OptaxWrappers) {
  expect_meanings({{"params.w", "param w"},
                   {"opt_state.inner_states.matrices.inner_state.0.v_row.w", "optimizer w v_row"},
                   {"opt_state.inner_states.rest.inner_state.0.v.attn.v.kernel", "optimizer attn/v/kernel v"},
                   {"opt_state.inner_opt_state.0.trace.w", "optimizer w trace"},
                   {"opt_state.acc_grads.w", "optimizer w acc_grads"},
                   {"opt_state.2.ema.w", "optimizer w ema"},
                   {"opt_state.hyperparams.learning_rate", "optimizer - learning_rate"}});
  expect_meanings({{"0.params.w", "param 0/w"},
                   {"1.0.count", "optimizer - count"},
                   {"1.0.mu.params.w", "optimizer w mu"},
                   {"1.1!", "optimizer"},
                   {"1.2.count", "optimizer - count"}});
}

TEST(Roles, SeveralNetworks) {
  expect_meanings({{"actor_params.params.Dense_0.bias", "param actor/Dense_0/bias"},
                   {"actor_opt_state.0.mu.params.Dense_0.bias", "optimizer actor/Dense_0/bias mu"},
                   {"actor_opt_state.0.count", "optimizer - count"},
                   {"critic.params.w", "param critic/w"},
                   {"critic.opt_state.0.nu.w", "optimizer critic/w nu"},
                   {"critic.step", "counter"},
                   {"train_state.params.x", "param x"}});
  expect_meanings({{"params.actor.w", "param actor/w"}, {"opt_states.actor.0.mu.w", "optimizer actor/w mu"}});
}

TEST(Roles, BraxT5xAndHaiku) {
  expect_meanings({{"0.count", "batch_stats 0/count"},
                   {"0.std.state", "batch_stats 0/std/state"},
                   {"0.summed_variance.state", "batch_stats 0/summed_variance/state"},
                   {"1.params.hidden_0.kernel", "param 1/hidden_0/kernel"}});
  expect_meanings({{"optimizer.target.norm.scale", "param norm/scale"},
                   {"optimizer.state.param_states.norm.scale.v_row", "optimizer norm/scale v_row"},
                   {"optimizer.state.step", "optimizer - step"},
                   {"version=", "other"}});
  expect_meanings({{"mlp/~/linear_0.w", "param mlp/~/linear_0/w"},
                   {"batch_norm/~/mean_ema.average", "batch_stats batch_norm/~/mean_ema/average"}});
  expect_meanings(
      {{"params.lin.w", "param lin/w"}, {"state.bn/~/var_ema.counter", "batch_stats bn/~/var_ema/counter"}});
}

TEST(Roles, TheFirstRuleThatMatchesOverridesTheGuess) {
  expect_meanings(
      {{"params.w", "param w"}, {"params.frozen.w", "other"}, {"teacher.w", "ema w"}}, "state",
      {{"*frozen/*", model::Role::other}, {"teacher/*", model::Role::ema}, {"*/frozen/w", model::Role::rng}});
}

TEST(Names, LayersPatternsAndOrder) {
  const model::Tree tree = tree_of({{"block_10.Dense_1.w", ""}, {"block_2.w", ""}, {"norm1.x_1y", ""}});
  ASSERT_EQ(tree.leaves.size(), 3U);
  EXPECT_EQ(tree.leaves[0].path, "block_2/w");
  EXPECT_EQ(tree.leaves[1].layer, 10);
  EXPECT_EQ(tree.leaves[1].pattern, "block_*/Dense_1/w");
  EXPECT_EQ(tree.leaves[2].layer, std::nullopt);
  EXPECT_EQ(tree.leaves[2].pattern, "norm1/x_1y");
}

TEST(Labels, MatchTheLeadingPartsOfARunsName) {
  using normalise::labels_of;
  EXPECT_EQ(labels_of("a/b/c", {"{team}/{project}"}), (Meanings{{"team", "a"}, {"project", "b"}}));
  EXPECT_EQ(labels_of("a", {"{team}/{project}"}), (Meanings{{"team", "a"}}));
  EXPECT_EQ(labels_of("a/lr-1e-3_s2", {"*/lr-{lr}_s{seed}", "other/{x}"}), (Meanings{{"lr", "1e-3"}, {"seed", "2"}}));
  EXPECT_THAT(labels_of(".", {"{team}"}), IsEmpty());
  for (const char* bad : {"team", "{team", "{}", "{a/b}", "/{a}", "}{a}"})
    EXPECT_THROW(normalise::check_label_pattern(bad), Fatal) << bad;
}

}  // namespace
}  // namespace ckptdb::test
