#include "model/frameworks.h"

#include <algorithm>

namespace ckptdb::model {
namespace {

std::vector<Framework> make_table() {
  using enum Standing;
  constexpr Names kBigVisionStep = "*.bv-(#) *.bv-(#)-tmp";  // The next save removes a finished step that has `-tmp`.
  constexpr Names kShardedState = "global_step# optimizer_% pytorch_model pytorch_model_% pytorch_model_fsdp*";
  constexpr Names kHubSnapshots = "*/models--*/snapshots";
  return {
      // JAX.
      {.name = "orbax",
       .format = "orbax",
       .unfinished = "(*).orbax-checkpoint-tmp* (*).partial_save (*).pending_#*_*",
       .signs = {{.holds = kOrbaxCommitRecord, .mark = Mark::committed, .standing = storage},
                 {.holds = kOrbaxV1Marker, .standing = storage}},
       .files = {{"_CHECKPOINT_METADATA orbax.checkpoint _METADATA manifest.ocdbt _sharding", kTelling},
                 {"_CHECKPOINT_METADATA commit_success.txt", kCommit},
                 {kOrbaxCommitFile, kBookkeeping},
                 // A step that is replaced or deleted is set aside under a name that ends in the time.
                 {"*._recovery_*", kNoStep},
                 {kDeletedStep, kNoStep},
                 {"metadata", kRunDirectory}}},
      {.name = "t5x", .unfinished = "(checkpoint_*).tmp-#"},
      {.name = "levanter",
       .signs = {{.named = "step-#", .holds = "metadata.json", .mark = Mark::tree, .standing = none},
                 {.holds = "metadata.json", .also = "model/", .mark = Mark::tree, .standing = none}}},
      {.name = "axlearn",
       .format = "orbax",
       .signs = {{.holds = "gda/", .also = "index", .parts = "gda"},
                 {.named = "step_#", .holds = "gda/", .commit = "index", .parts = "gda"}}},
      {.name = "big_vision",
       .steps = kBigVisionStep,
       .signs = {{.named = kBigVisionStep, .mark = Mark::tree, .standing = none}}},
      {.name = "easydel",
       .signs = {{.named = "run-(#)",
                  .holds = "easydel-training-arguments.json",
                  .mark = Mark::whole,
                  .commit = "metadata.json"}},
       .files = {{"easydel-training-arguments.json", kTelling}, {.names = "metadata.json", .step_key = "step"}}},

      // Trainers of PyTorch models.
      {.name = kTrainer,
       .unfinished = "tmp-(checkpoint-#)",
       // The Trainer's output directory may hold `trainer_state.json` too, but only a step has an optimizer.
       .signs = {{.named = "checkpoint-#", .holds = "trainer_state.json training_args.bin", .parts = kShardedState},
                 {.holds = "trainer_state.json", .also = "optimizer.pt scheduler.pt", .parts = kShardedState}},
       .files = {{"optimizer.pt rng_state*.pth", kTorchItem},
                 {"rng_state_#.pth", kNoStep | kOneOfRanks},
                 {"scheduler.pt scaler.pt", kNeeded},
                 {"training_args.bin", kNoItem | kSettings},
                 {"trainer_state.json", kNoDocument | kCommit}}},
      {.name = "accelerate",
       .signs = {{.holds = "random_states_0.pkl", .parts = kShardedState},
                 {.named = "checkpoint_#",
                  .holds = "optimizer.bin",
                  .pretrained = Pretrained::yes,
                  .commit = "random_states_0.pkl"},
                 {.holds = "pytorch_model_fsdp*/", .standing = sharding, .parts = kShardedState}},
       .files = {{"optimizer.bin", kTorchItem},
                 {"random_states_*.pkl", kTorchItem | kNoStep | kOneOfRanks, Role::rng},
                 {"scheduler.bin scheduler_#.bin", kNeeded},
                 {"custom_checkpoint_#.pkl", kTorchItem | kNoStep},
                 {"optimizer_% pytorch_model_fsdp*", kNoStep}}},
      // Lightning's DeepSpeed strategy saves into `checkpoint`. Its FSDP strategy adds `meta.pt` to the ranks' files.
      {.name = kLightning,
       .signs = {{.named = "*.ckpt", .holds = "checkpoint/", .also = "latest"},
                 {.named = "*.ckpt", .holds = "meta.pt"}}},

      // Libraries in which each rank saves files of its own.
      {.name = kDeepSpeed,
       .signs = {{.holds = "mp_rank_*model_states.pt mp_rank_*_optim_states.pt zero_pp_rank_*model_states.pt "
                           "zero_pp_rank_*_optim_states.pt bf16_zero_pp_rank_*_states.pt",
                  .standing = sharding}},
       .files = {{kDeepSpeedModel, kTorchItem},
                 {kDeepSpeedOptimizer, kTorchItem, Role::optimizer},
                 {"*zero_pp_rank_*", kOneOfRanks},
                 {"latest", kTracker}}},
      {.name = kMegatron,
       .signs = {{.holds = "mp_rank_#/ mp_rank_#_#/ mp_rank_#_#_#/", .standing = sharding, .parts = kMegatronRank},
                 {.named = "iter_#",
                  .holds = "common.pt metadata.json",
                  .also = "__*.distcp",
                  .standing = sharding,
                  .commit = "metadata.json"},
                 {.holds = "common.pt", .also = "__*.distcp", .standing = sharding}},
       .files = {{kMegatronModel, kTorchItem},
                 {kMegatronOptimizer, kTorchItem, Role::optimizer},
                 {kMegatronRank, kNoStep},
                 {"latest_checkpointed_iteration.txt", kTracker},
                 {"non_persistent", kMoreSteps}}},
      // Stable-Baselines3.
      {.steps = "*_(#)_steps.zip", .files = {{"*replay_buffer*.pkl *vecnormalize*.pkl *vec_normalize*.pkl", kNoItem}}},
      // Detectron2 and MMEngine.
      {.files = {{"last_checkpoint", kTracker}}},
      // Llama's releases, verl, and PyTorch's distributed checkpoints.
      {.signs = {{.holds = "consolidated.01.pth model_world_size_*", .mark = Mark::model, .standing = none}},
       .files = {{"consolidated.#.*", kNoStep},
                 {".metadata", kTelling},
                 {"*_world_size_#_rank_#* rng*rank* random*rank*", kOneOfRanks}}},

      // A SavedModel's graph is written after its variables.
      {.name = "tensorflow",
       .format = "tensorflow",
       .steps = "cp-(#).ckpt.index",  // As in its tutorial.
       .signs = {{.holds = "saved_model.pb saved_model.pbtxt saved_model.cpb",
                  .mark = Mark::model,
                  .standing = storage,
                  .parts = "variables"},
                 {.holds = "variables/",
                  .within = "variables.index variables.data-* variables_temp*/",
                  .mark = Mark::model,
                  .standing = storage,
                  .commit = "saved_model.pb",
                  .parts = "variables"}}},

      // Models as Hugging Face's libraries save them.
      {.name = kPeft,
       .signs =
           {{.holds = kAdapterConfig, .pretrained = Pretrained::yes, .mark = Mark::model, .standing = model_library}}},
      {.name = kDiffusers,
       .signs = {{.holds = kPipelineIndex,
                  .also = "*/",
                  .mark = Mark::model,
                  .standing = model_library,
                  .has_components = true}},
       .files = {{kPipelineIndex, kTelling}}},
      {.signs = {{.named = "checkpoint-#", .pretrained = Pretrained::yes, .standing = none, .parts = "global_step#"},
                 {.holds = "config.json model.safetensors.index.json pytorch_model.bin.index.json "
                           "flax_model.msgpack.index.json tf_model.h5.index.json",
                  .pretrained = Pretrained::yes,
                  .mark = Mark::model,
                  .standing = none},
                 // `safetensors.torch.save_model` and the like write no config.
                 {.pretrained = Pretrained::alone, .mark = Mark::model, .standing = none}},
       .files =
           {{"pytorch_model*.bin diffusion_pytorch_model*.bin adapter_model.bin", kTorchItem},
            {kModelConfig, kTelling},
            // A tokenizer's files are large, and say nothing about the model's training.
            {"tokenizer.json tokenizer_config.json vocab.json added_tokens.json special_tokens_map.json tekken.json",
             kNoDocument}}},
      // Sentence Transformers numbers its modules, as in `2_Dense`.
      {.signs = {{.holds = "modules.json", .mark = Mark::none, .standing = none, .parts = "#*_*"}}},
      // A snapshot in the Hub's cache is one download, unless only a tokenizer or a config was fetched.
      {.signs = {{.inside = kHubSnapshots, .pretrained = Pretrained::yes, .standing = none, .parts = "*"},
                 {.inside = kHubSnapshots,
                  .holds = "!training_args.bin */ *.safetensors *.bin *.gguf *.pt *.pth *.ckpt *.msgpack *.npz *.eqx",
                  .standing = none,
                  .parts = "*"}}},

      {.files = {{".DS_Store", kBookkeeping}}},
  };
}

}  // namespace

std::span<const Framework> frameworks() {
  static const std::vector<Framework> table = make_table();
  return table;
}

bool is_known_for(unsigned uses, std::string_view name) {
  static const std::vector<KnownFile> rows = [] {
    std::vector<KnownFile> all;
    for (const Framework& framework : frameworks())
      all.insert(all.end(), framework.files.begin(), framework.files.end());
    return all;
  }();
  return std::ranges::any_of(rows, [&](const KnownFile& row) { return (row.uses & uses) != 0 && row.names.has(name); });
}

std::span<const std::string_view> telling_files() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    for (const Framework& framework : frameworks()) {
      for (const KnownFile& row : framework.files) {
        if ((row.uses & kTelling) != 0) std::ranges::copy(row.names.list(), std::back_inserter(all));
      }
    }
    return all;
  }();
  return names;
}

}  // namespace ckptdb::model
