#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "model/role.h"
#include "util/words.h"

// The table of frameworks: which files show that a framework saved a directory, and what each of those files is for.
// Rules that a row cannot express are code in src/frameworks.
namespace ckptdb::model {

// What a framework's files say about a directory, weakest first.
enum class Mark : std::uint8_t {
  none,
  tree,       // The directory holds a bare tree: a store of arrays with no list of its leaves.
  model,      // The directory's files are one model. Steps and saves inside it are separate checkpoints.
  save,       // The directory is a save or a part of one, and the items under it belong together.
  committed,  // The directory also has its own commit record, so a separate call saved it.
  whole,      // Everything in the directory is one save, even items that have their own commit records.
};

// The layers of a training stack, innermost first. A checkpoint is named after its outermost framework.
enum class Standing : std::uint8_t { none, storage, sharding, model_library, trainer };

// Whether a directory must hold weights under a name that `from_pretrained` looks for.
enum class Pretrained : std::uint8_t { no, yes, alone };

// Evidence that a framework saved a directory. The directory shows the sign if it matches every pattern that is set.
struct Sign {
  Names inside{};  // The path of the directory's parent.
  Names named{};   // The directory's name. A number in parentheses is its step.
  Names holds{};   // An entry in the directory. A pattern that ends in `/` is for subdirectories.
  Names within{};  // An entry in the subdirectory that `holds` names.
  Names also{};    // A second entry that must be there.
  Pretrained pretrained = Pretrained::no;

  Mark mark = Mark::save;
  Standing standing = Standing::trainer;
  std::string_view commit{};    // The file that is written last. Without it, the save is unfinished.
  Names parts{};                // The subdirectories that belong to the save, whatever else they look like.
  bool has_components = false;  // The models in its subdirectories belong to the save, unless they are steps.
};

// What a file is for. A row may have several of these.
enum Use : std::uint16_t {
  kTorchItem = 1 << 0,     // Only `torch.save` writes the file, so any other content is damage.
  kNeeded = 1 << 1,        // Resuming needs the file, but it has no tensors. It is an item only if it is damaged.
  kNoItem = 1 << 2,        // The file holds no weights, whatever its extension suggests.
  kNoStep = 1 << 3,        // The number in the name is a rank, an object's index or a time.
  kTelling = 1 << 4,       // The file suggests a save, so it is probed with stat() where a listing would cost too much.
  kNoDocument = 1 << 5,    // The file is JSON, but is not stored verbatim as a document.
  kBookkeeping = 1 << 6,   // The file holds nothing that the user saved.
  kRunDirectory = 1 << 7,  // A subdirectory of a run, with metadata about all the run's steps.
  kTracker = 1 << 8,       // The file lies in a run, is written after each save, and names the save to resume from.
  kCommit = 1 << 9,        // A save that has the file is finished, whatever the run's other saves hold.
  kOneOfRanks = 1 << 10,   // Each rank writes such a file, and a save may have fewer ranks than the one before.
  kSettings = 1 << 11,     // The file is a pickle of the run's settings.
  kMoreSteps = 1 << 12,    // A subdirectory of a run, with saves that the run also resumes from.
};

struct KnownFile {
  Names names;
  unsigned uses = 0;
  std::optional<Role> role{};   // The role of the tensors in the file.
  std::string_view step_key{};  // The file is JSON that records the save's step under this key.
};

struct Framework {
  std::string_view name{};    // Empty for a convention that many libraries share.
  std::string_view format{};  // The id of the format that all its saves are in, if there is one.
  Names unfinished{};         // The names of its saves in progress, with the final name in parentheses.
  Names steps{};              // The names of its steps that the common rules miss, with the step in parentheses.
  std::vector<Sign> signs{};  // Only the first sign that matches counts.
  std::vector<KnownFile> files{};
};

std::span<const Framework> frameworks();

// Whether some framework has a file of this name for one of these uses.
bool is_known_for(unsigned uses, std::string_view name);

// The names of all the files that have Use::kTelling.
std::span<const std::string_view> telling_files();

// Hugging Face's names for a model's file, before any variant (`.fp16`), shard number or `.index` is added.
inline constexpr Names kExportStem =
    "model pytorch_model flax_model tf_model diffusion_pytorch_model diffusion_flax_model";
// A repository may also hold its model as the authors' own code loads it. These are paths from the export's directory.
inline constexpr Names kOriginalRelease = "consolidated.* consolidated-* original/*";
// The paths in a snapshot of the Hub's cache. The folder of the snapshot's model is in parentheses.
inline constexpr Names kInHubSnapshot = "(*/models--*)/snapshots/*";
// A snapshot's files are symlinks into this directory, in the model's folder or beside it.
inline constexpr std::string_view kHubBlobs = "blobs";
inline constexpr Names kPretrainedFile =
    "model.*safetensors pytorch_model.*bin flax_model.*msgpack adapter_model.*safetensors adapter_model.*bin "
    "diffusion_pytorch_model.*safetensors diffusion_pytorch_model.*bin diffusion_flax_model.*msgpack tf_model.*h5";
// Hugging Face's Trainer saves the unsharded model under one of these names, beside the ranks' files.
inline constexpr Names kWholeModelFile =
    "model.safetensors model.safetensors.index.json pytorch_model.bin pytorch_model.bin.index.json";
// The items in which DeepSpeed and FSDP keep a Trainer's weights, by their paths in the step.
inline constexpr Names kShardedWeights = "global_step#/* pytorch_model_fsdp*";
// A tokenizer or a processor has one of these, and may have a `config.json` but no weights.
inline constexpr Names kConfigOfNoModel = "tokenizer_config.json *processor_config.json scheduler_config.json";
// Each of these FSDP files holds one rank's flat slices of the weights. The rank is in parentheses.
inline constexpr Names kFsdpSlice = "pytorch_model_fsdp*_rank(#)*";
// FSDP's save of the first model. Beside a kWholeModelFile, it only repeats those weights.
inline constexpr Names kFsdpModel = "pytorch_model_fsdp.bin pytorch_model_fsdp_0";
// A directory that holds one of these files is a store of arrays, with everything under it.
inline constexpr Names kArrayStore = ".zgroup .zarray zarr.json manifest.ocdbt";
// A directory with this ending is a store of data that people made, and no checkpoint.
inline constexpr std::string_view kDataStoreEnding = ".zarr";
// The files beside a `.zarray` are the chunks of one array, in any directory.
inline constexpr std::string_view kArrayOfChunks = ".zarray";
// The Trainer's record of its progress, its settings, and the key in that record that is set when training has ended.
inline constexpr std::string_view kTrainerState = "trainer_state.json";
inline constexpr std::string_view kTrainerArguments = "training_args.bin";
inline constexpr std::string_view kTrainerHasStopped = "stateful_callbacks/TrainerControl/args/should_training_stop";
// These two frameworks count steps and epochs in ways of their own.
inline constexpr std::string_view kTrainer = "transformers";
inline constexpr std::string_view kLightning = "lightning";
// The rules in src/frameworks look for the signs of these frameworks.
inline constexpr std::string_view kDeepSpeed = "deepspeed";
inline constexpr std::string_view kMegatron = "megatron";
inline constexpr std::string_view kPeft = "peft";
inline constexpr std::string_view kDiffusers = "diffusers";
// The Trainer's optimizer, and the configs of a model, an adapter and a pipeline.
inline constexpr const char* kTrainerOptimizer = "optimizer.pt";
inline constexpr const char* kModelConfig = "config.json";
inline constexpr const char* kAdapterConfig = "adapter_config.json";
inline constexpr const char* kPipelineIndex = "model_index.json";
// The two files of one of DeepSpeed's ranks, and of one of Megatron's.
inline constexpr Names kDeepSpeedModel = "*model_states.pt";
inline constexpr Names kDeepSpeedOptimizer = "*_optim_states.pt";
inline constexpr const char* kMegatronModel = "model_optim_rng.pt";
inline constexpr const char* kMegatronOptimizer = "distrib_optim.pt";
// Orbax records a commit in the first file, and in Cloud Storage also marks it with the second. Its v1 API writes the
// third.
inline constexpr const char* kOrbaxCommitRecord = "_CHECKPOINT_METADATA";
inline constexpr const char* kOrbaxCommitFile = "commit_success.txt";
inline constexpr const char* kOrbaxV1Marker = "orbax.checkpoint";
// Hydra keeps a job's config in this directory, and wandb its runs in that one.
inline constexpr std::string_view kHydraDirectory = ".hydra";
inline constexpr std::string_view kWandbDirectory = "wandb";
// Lightning saves this callback's state under its name.
inline constexpr std::string_view kEarlyStopping = "EarlyStopping";
// These number both their saves and their logs by the global step.
inline constexpr Names kCountsGlobalSteps = "lightning transformers";
// These cannot resume from a save that lacks the file that they write last.
inline constexpr Names kNeedsItsCommit = "transformers";
// A first save that was killed after its weights has such a name, and looks like a save of weights alone.
inline constexpr Names kTrainersStep = "*/checkpoint-# */checkpoints/checkpoint_0";
// These record scores only in order to keep the best saves.
inline constexpr Names kScoresToChoose = "orbax";
// These number their saves by counting them.
inline constexpr Names kCountsSaves = "hpc_ckpt_#.ckpt";
// NeMo puts such a file beside a save while it writes it. The save's name, without its extension, is in parentheses.
inline constexpr Names kMarkerBesideSave = "(*)-unfinished";
// Composer's names abbreviate the epoch and the step, as in `ep2-ba500-rank0.pt`.
inline constexpr Names kEpochThenStep = "ep#-ba#*";
// Keras's users put the epoch in such a name, and then scores with no word before either.
inline constexpr Names kMayNameScores = "*.keras *.h5 *.hdf5";
// These come from Keras's manual and from much-copied code, so their first number is surely the epoch.
inline constexpr Names kEpochThenScore = "weights.#-#.#.* model.#-#.#.* weights-improvement-#-#.#.* ep#-loss#.#*";
// Orbax gives a step that it moves to the trash in a bucket the time of its deletion.
inline constexpr Names kDeletedStep = "*-%%%%%%%%-%%%%%%-%%%%%%";
// The numbers in the name of one of Megatron's ranks are in parentheses.
inline constexpr Names kMegatronRank = "mp_rank_(#) mp_rank_(#_#) mp_rank_(#_#_#)";
// Accelerate numbers its saves in this way by itself, and then fails to save or load if a name beside them has no
// number.
inline constexpr Names kListsItsRun = "accelerate";
inline constexpr Names kNumberedByItself = "*/checkpoints/checkpoint_#";
// With this setting, the Trainer uploads all that its directory holds but its steps.
inline constexpr std::string_view kUploadsItsRun = "push_to_hub";
// DeepSpeed's loader wants these files even for the weights of a best step.
inline constexpr Names kLoadedWithWeights = kDeepSpeedOptimizer;
// The names that Stable-Baselines3's callbacks give its saves, and the keys of their `data` that are no settings.
inline constexpr Names kStableBaselinesSave = "*_#_steps.zip best_model.zip";
inline constexpr Names kStableBaselinesState = "start_time exploration_rate";
// `reclaim` lists only these frameworks' checkpoints, unless it is given --all-formats.
inline constexpr Names kReclaimedByDefault = "orbax flax";

}  // namespace ckptdb::model
