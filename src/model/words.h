#pragma once

#include <cstdint>
#include <string_view>

#include "util/words.h"

// The table of words: what ckptdb takes a word to mean, in the name of a file, a directory, a curve or a tensor. A name
// is the weakest evidence, so prefer a rule that reads the files to a new word here. File names that belong to one
// framework are in model/frameworks.cc.
namespace ckptdb::words {

// Steps.

// The number after one of these is a step, an epoch or the count of a save.
inline constexpr Names kStep = "step globalstep iter iteration";
inline constexpr Names kEpoch = "epoch";
inline constexpr Names kSave = "checkpoint ckpt chkpt";
// These count optimizer steps, whereas an iteration may be many of them.
inline constexpr Names kGlobalStep = "step globalstep";
// The number after one of these marks siblings, not steps: `seed_2` does not replace `seed_1`.
inline constexpr Names kSibling =
    "seed seeds fold trial rank version v run exp job task id rep repeat replica attempt member split shard part chunk "
    "worker process proc host node gpu device fsdp layer expert lr variant experiment of tp pp dp sdp mp";
// One job may save or log these apart.
inline constexpr Names kPartOfJob =
    "actor critic policy value q qf target generator discriminator gen disc g d net encoder decoder ema swa avg opt "
    "optim optimizer state scheduler head backbone adapter lora student teacher vae unet train full";
// The number after one of these counts the processes of one job.
inline constexpr Names kProcess = "rank worker process proc host node gpu";
// The number after one of these counts the files of one save.
inline constexpr Names kPartOfSave = "rank shard part chunk tp pp dp sdp mp";
// After one of these, a step word names a setting of the experiment, as in `max_iter_100`.
inline constexpr Names kSettingOfSteps = "n num max min total warmup from every per time";
// The number after one of these is a score, which changes with the step.
inline constexpr Names kMetric =
    "loss acc accuracy score metric reward return error err auc auroc map iou miou dice ppl wer cer bleu psnr ssim fid "
    "mse mae rmse val";
// The number after one of these is a kind of quantisation, as in `Q8_0`.
inline constexpr Names kQuantisation = "q iq tq";
// These may follow a step in the name of one of its files, as in `step_9_ema`.
inline constexpr Names kAfterStep = "ema model params state optimizer";
// A hyphen after one of these starts a step, as in `model-100`.
inline constexpr Names kBeforeHyphenedStep = "model weights params state snapshot";
// A long number straight after one of these is a step, as in `model050000`.
inline constexpr Names kBeforeJoinedStep = "model weights params state snapshot opt optim optimizer ema";
// People add these to a checkpoint that they set aside.
inline constexpr Names kSetAside = "bak backup old orig keep copy best final tmp";
// A run overwrites its newest save under such a name, as in `last.ckpt`.
inline constexpr Names kNewest = "last latest";
// A job overwrites a save whose name has only these words, as with `checkpoint.pth.tar`.
inline constexpr Names kRolling =
    "checkpoint ckpt model state train training trainer current recent most pt pth tar bin pkl safetensors msgpack";
// The name of a tracker, or of its key, may also have these words.
inline constexpr Names kOfTracker = "txt json path name file dir saved checkpointed";
// These name a step by its place in the run.
inline constexpr Names kBest = "*best*";
inline constexpr Names kChosenStep = "best last latest final";
// The keys and columns that give a log its steps, without separators. If a log has several, the last here wins.
inline constexpr Names kStepOfLog =
    "epoch itr iter iternum iteration trainingiteration numupdates envstep envsteps timetotaltimesteps totaltimesteps "
    "timesteps currentsteps steps updatestep optimizerstep trainstep trainingstep step globalsteps trainglobalstep "
    "trainerglobalstep globalstep";
// The other keys and columns of a log that are no curves, or more than curves. These too have no separators.
inline constexpr Names kTimeOfLog = "time timestamp walltime wallclock unixtime datetime date createdat";
inline constexpr Names kSplitOfLog = "split phase mode stage subset set prefix dataset type kind";
inline constexpr Names kNameOfMetric = "metric metricname name tag key variable";
inline constexpr Names kValueOfMetric = "value metricvalue";
inline constexpr Names kRunOfLog = "run runid runname experiment exp trial fold seed model";
// These curves give the epoch at each step. The name is in lower case.
inline constexpr Names kEpochOfLog = "epoch train/epoch trainer/epoch training/epoch current_epoch";

// What the number after a word counts. If a name has several numbers, the one with the highest value here is the step.
enum class Counts : std::uint8_t { nothing, saves, epochs, steps };

inline Counts what_it_counts(std::string_view word) {
  if (kStep.has(word)) return Counts::steps;
  if (kEpoch.has(word)) return Counts::epochs;
  return kSave.has(word) ? Counts::saves : Counts::nothing;
}

// What a save records of itself.

// The keys of a save's step. If a save has several, the last here wins.
inline constexpr Names kRecordedStep =
    "itr iter n_iter iter_num cur_iter current_iter iteration ss_steps cur_step current_step train_step training_step "
    "step num_timesteps num_updates completed_steps global_steps global_step";
inline constexpr Names kRecordedEpoch = "ss_epoch cur_epoch current_epoch epoch";
inline constexpr Names kBestCounter = "best_epoch best_step best_global_step best_iter best_iteration";
// An optimizer counts its updates under these keys.
inline constexpr Names kCountOfUpdates = "step count";
// A save's own counters and scores lie at its top, or under these keys. Deeper ones belong to a scheduler or the like.
inline constexpr Names kHoldsCounters =
    "meta metadata extra extra_state train_iterator state train_state training_state trainer_state trainer progress "
    "app "
    "info infos client_state optimizer_history";
inline constexpr Names kHoldsScores = "metrics results scores logs train_metrics val_metrics eval_metrics";
// A key that ends in one of these, or in a word of kMetric, is a score.
inline constexpr Names kRareScore = "fitness top bpb perplexity precision recall";
// With one of these words, a key is a setting or a record so far, and not this save's score.
inline constexpr Names kNoScore = "best min max lowest highest prev previous target use num n clip";
// These may be negative, so a hyphen before them in a name may be a sign.
inline constexpr Names kSignedScore = "reward return score metric fitness val";
inline constexpr Names kLowerIsBetter = "loss error err ppl perplexity wer cer fid mse mae rmse bpb";
inline constexpr Names kHigherIsBetter =
    "acc accuracy reward return auc auroc map iou miou dice bleu psnr ssim fitness";
// A loss with no other words than these is the one that training minimises.
inline constexpr Names kMainLoss =
    "loss losses train training total step epoch batch iter lm avg mean running learning scalar";
// A pickle keeps the run's settings under these keys.
inline constexpr Names kSettingsInSave =
    "hyper_parameters hyperparameters hyperparams hparams hps args config cfg settings *_args *_config *_cfg";
// A save is finished once it has a file with one of these words.
inline constexpr Names kDone = "done success complete completed commit committed finished ready";
// A file with one of these names, in any letter case, says that the save around it is not finished.
inline constexpr Names kUnfinishedMarker =
    "*incomplete *incomplete.txt *unfinished *unfinished.txt *in_progress *in-progress *inprogress";
// Besides its items, a save may need files like these to resume.
inline constexpr Names kStateFile = "*.pt *.pth *.bin *.pkl *.msgpack *.npz *.json *.yaml";

// Keys whose values name checkpoints.

// A save needs what such a key names, as an adapter needs its base.
inline constexpr Names kBase = "base parent";
inline constexpr Names kResume = "resume restore last latest";
// A save was made from what such a key names, and can be loaded without it.
inline constexpr Names kOrigin = "init initial pretrained warm load from teacher";
// The Trainer's scripts name the model that they start from with such a key.
inline constexpr Names kHubOrigin = "*name_or_path";
// A number under a key with one of these words is an epoch.
inline constexpr Names kEpochInKey = "epoch epochs ep";
// A step under a key with one of these words is that of a checkpoint in use.
inline constexpr Names kInUse =
    "best base parent resume restore reference ref opponent opponents pool league teacher anchor members ensemble keep";
// A small file with one of these words may name the best or the newest of the saves beside it.
inline constexpr Names kSummary = "results result summary status state checkpoint checkpoints";
// A file with such a name pins the save in parentheses.
inline constexpr Names kPin = "(*).keep (*).pin (*).pinned";
// With one of these words, a key says where a job writes.
inline constexpr Names kWhereJobWrites = "output out logging log save dirpath";
// No checkpoint is named under these keys. Lightning lists every save that it keeps, and the worst.
inline constexpr Names kNoPointer =
    "id2label label2id architectures best_k_models kth_* *dtype *version *_type *class *token";

// Directories.

// A directory with such a name holds the checkpoints of the experiment above it.
inline constexpr Names kCheckpointsDirectory = "checkpoints checkpoint ckpt ckpts";
// So does one with these names, in lower case, if the directory above it has configs or logs.
inline constexpr Names kSavesDirectory =
    "checkpoints checkpoint ckpt ckpts chkpt chkpts model models weights saves save saved snapshots snapshot nn "
    "states params *_checkpoints *_checkpoint *_ckpts *_models *_weights";
// These may lie between an experiment and its saves, the first inside such a directory and the second above it.
inline constexpr Names kKindOfSaves = "best last latest final periodic regular ema top_k";
inline constexpr Names kAboveSaves = "artifacts files out output";
// The numbers in these directories count jobs.
inline constexpr Names kJobsDirectory =
    "multirun sweep sweeps jobs slurm runs seeds folds trials experiments ensemble versions";
// A checkpoint manager moves deleted steps here. The name is in lower case, without separators.
inline constexpr Names kTrashDirectory =
    "*trash todelete* *todelete ttl=* deleted tobedeleted delete deletedsteps deletedcheckpoints garbage trashbin "
    "recyclebin";
// A symlink with one of these words may lead to saves.
inline constexpr Names kOutput = "out output outputs run runs experiments";
// These name a job's inputs, which are not its saves.
inline constexpr Names kInput = "data dataset datasets cache code src source samples packages env venv";
// An archive with one of these words holds a data set.
inline constexpr Names kDataSet = "shard shards train val valid validation test images imgs videos audio corpus";
inline constexpr Names kStartingPoint = "pretrained init initial";
// Installed packages bring many configs, and none is a job's. These match a whole path.
inline constexpr Names kInstalledCode = "*/site-packages/* */dist-packages/* */node_modules/* */.git/*";
// A job has run in a directory that holds one of these.
inline constexpr Names kJobsFile = "*.log *.out log.txt *tfevents* .hydra/ wandb/ logs/ tensorboard/";
// These files record one job, so a file of the same name in another checkpoint does not replace them.
inline constexpr Names kJobsRecord = ".hydra/* wandb/*";
// These mark a source tree or a home directory, whose YAML and TOML files are mostly not an experiment's configs.
inline constexpr Names kSourceTree = ".git pyproject.toml setup.py .bashrc .profile";

// Files that may be saves.

// People put these words in the names of files of weights.
inline constexpr Names kModel = "model checkpoint ckpt weights params ema optimizer optim adapter lora policy";
// A looser test, which matches anywhere in a name.
inline constexpr Names kLikeModel = "*checkpoint* *ckpt* *step* *epoch* *model* *param* *weight* *state*";
// These say that a file in an unknown format holds training state.
inline constexpr Names kTrainingState =
    "model models weights params checkpoint checkpoints ckpt ckpts chkpt snapshot snapshots policy agent last latest "
    "best final save saves saved backup state states";
// These words name the other files that a job writes beside its saves.
inline constexpr Names kSideFile =
    "args arguments config cfg hparams rng random scheduler scaler tokenizer spiece sentencepiece vocab meta stats "
    "results metrics scores history predictions preds logits labels embeddings features buffer replay trace tmp "
    "partial opts options submitted result mean std log stdout stderr dot";
// These words name samples and results, which are saved in the same file formats as weights.
inline constexpr Names kData =
    "obs ids feats stats loss losses embeddings image images img imgs label labels target targets sample samples "
    "feature features latent latents activation activations logit logits pred preds prediction predictions input "
    "inputs output outputs result results metric metrics history episode episodes observation observations action "
    "actions reward rewards token tokens data dataset datasets score scores acc accs accuracy curve curves scaler";
// A person wrote such a file about one checkpoint.
inline constexpr Names kNote = "readme note notes keep pin pinned important delete";
// These files have no extension, or no informative one, and hold no weights.
inline constexpr Names kPlumbing =
    "*tfevents* checkpoint orbax.checkpoint metadata metrics index latest readme license makefile dockerfile";

// Files whose names differ only in these parts hold one model at several precisions. The parts are in lower case.
inline constexpr Names kPrecision = "f16 f32 bf16 fp4 fp8 fp16 fp32 int4 int8 nf4 mxfp4 nvfp4";
// Only in the name of a GGUF file is `q1` a precision. Elsewhere it may be one of twin critics.
inline constexpr Names kPrecisionOfGguf = "q# iq# tq# ud";
// Exports whose names differ only in these parts hold one model, quantised or arranged in different ways.
inline constexpr Names kVariantOfExport =
    "quantized quantised quant qint8 quint8 uint8 q# q#f# bnb# o# opt optimized sim simplified merged with past "
    "avx# vnni arm# onnx";
// These may follow a precision, as in `Q4_K_M` and `fp8_e4m3fn`.
inline constexpr Names kGradeOfPrecision = "0 1 k s m l xs xxs xl nl moe e#m#* scaled";

// Extensions, in lower case.

// A Flax or PyTorch checkpoint never has one of these extensions.
inline constexpr Names kOtherExtension =
    "7z arrow avi bib bmp bz2 c cc cfg cif conf cpp css csv cu db distcp eqx err flac gguf gif gin gz h h5 hdf5 html "
    "ini ipynb jinja jpeg jpg js json jsonl lock log md mkv mov mp3 mp4 nc npy npz o obj ocdbt ogg onnx out parquet pb "
    "pbtxt pdb pdf ply png py pyc pyi rst safetensors sh so sqlite stl svg tar tex tfrecord tfrecords tgz tif tiff "
    "toml tsv txt wandb wav webm webp xml xz yaml yml zip zst";
// The extensions of PyTorch checkpoints: first those that little else uses, then shared ones, then rare ones.
inline constexpr Names kTorchFile = "(*).pth.tar (*).pt.tar (*).pt (*).pth (*).ckpt (*).torchscript (*).ptl";
inline constexpr Names kSharedTorchFile = "(*).th (*).torch (*).bin (*).pkl (*).tar";
inline constexpr Names kRareTorchExtension = "pt pth pyth pytorch jit t7 mdl chkpt chk cpt pickle state";
inline constexpr Names kPickleExtension = "pkl pickle p pk";
inline constexpr Names kRarePickleExtension = "ckpt pt pth params model";
inline constexpr Names kFlaxExtension = "msgpack mpack flax";
inline constexpr Names kHdf5File = "*.h5 *.hdf5 *.hd5 *.hdf";
// BackupAndRestore keeps its previous save under the first of these names.
inline constexpr Names kKerasBackup = "*.h5.bkp *.h5.bak *.h5.old *.keras.bak *.keras.old";
// A file of weights in a model's directory, whether or not ckptdb reads its format.
inline constexpr Names kWeightsFile =
    "!training_args.bin *.safetensors *.bin *.gguf *.pt *.pth *.ckpt *.msgpack *.npz *.eqx *.h5 *.onnx *.pb "
    "*.keras *.hdf5 *.index.json";
// The next five lists omit digits, so `h` stands for `h5`. These extensions mean training state under any name.
inline constexpr Names kStateExtension =
    "keras ckpt chkpt checkpoint weights params nemo pdparams caffemodel solverstate";
// Training cannot resume from these.
inline constexpr Names kExportExtension = "onnx tflite pte";
// These may hold a save, an export or data, and ckptdb cannot look inside.
inline constexpr Names kUnreadExtension = "h hdf zip tar tgz pb joblib dill sav state jld bson ubj cbm";
// These more often hold results, or are formats whose checkpoints ckptdb would have recognised.
inline constexpr Names kArraysExtension = "npy npz mat pt pth pkl pickle bin msgpack safetensors model";
inline constexpr Names kCompressionExtension = "gz xz zst bz lz";
// A file with such a name is searched like a directory, unless a format claims it. The stem is in parentheses.
inline constexpr Names kPlainArchive = "(*).tar (*).zip";
inline constexpr Names kCompressedTar =
    "(*).tar.gz (*).tgz (*).tar.zst (*).tar.zstd (*).tzst (*).tar.xz (*).txz (*).tar.bz2 (*).tbz2 (*).tbz";

// Configs and logs.

inline constexpr Names kConfig =
    "config configs configuration cfg conf args arguments hparams hps hyperparams hyperparameters params parameters "
    "flags settings options opts opt variant recipe experiment";
// These words overrule kConfig, as in `tokenizer_config.json`.
inline constexpr Names kNoConfig = "tokenizer schema";
// A YAML or TOML file with one of these describes something other than training.
inline constexpr Names kOtherYaml = "environment conda requirements pyproject compose metrics results";
inline constexpr Names kLog =
    "metrics metric log logs history progress scalars results stats summary loss losses curve curves events";
// A file with one of these names that gives no curve is worth a warning.
inline constexpr Names kSureLog = "metrics.csv metrics.tsv metrics.jsonl";
inline constexpr Names kTableExtension = "jsonl ndjson csv tsv";
// These hold a job's printed output, which is JSON lines only now and then.
inline constexpr Names kTextExtension = "txt log";
// These are unfinished copies of event files, compressed ones, and the profiler's marker.
inline constexpr Names kNoEventsExtension = "gz zst zip tmp gstmp part profile-empty";
inline constexpr Names kLogDirectory =
    "tensorboard tensorboards tb tblogs tfevents events log logs logdir summaries summary metrics csv";
// A directory such as `train_state` or `val_images` holds no logs.
inline constexpr Names kNoLogDirectory =
    "state params model checkpoint checkpoints ckpt data dataset set images samples";
// Experiment trackers keep their runs in these directories.
inline constexpr Names kTrackerDirectory = "wandb mlruns";
// A file with a log's name is also read in a directory with one of these words, or a little below it.
inline constexpr Names kResultsDirectory = "results result outputs output runs experiments exps reports";
// So it is in these, whose words alone are too common.
inline constexpr Names kWorkDirectory = "work_dirs work_dir workdir workdirs";
// A file with one of these words is taken for a log even in a directory such as `train`, which may hold a data set.
inline constexpr Names kPlainLog = "metrics log logs history progress scalars";
// A name that has only such words does not tell one experiment from another.
inline constexpr Names kFillerOfName =
    "lightning version vis my all work dirs dir data tf torch pytorch model run latest";
// A setting may say where its job writes or what it is called, as `ckpt_dir`, `checkpoint/path` and `run_name` do.
inline constexpr Names kWhereRunLies =
    "output out save dirpath checkpoint checkpoints ckpt workdir logdir savedir outdir log tb tensorboard";
inline constexpr Names kWhereSavesGo = "output out save dirpath checkpoint checkpoints ckpt savedir outdir";
inline constexpr Names kPlace = "dir path directory folder";
inline constexpr Names kOfRun = "run exp experiment job work wandb mlflow logger logging";
// With one of these words, such a setting names something that the job reads.
inline constexpr Names kNamesAnInput =
    "resume restore load from pretrained init initial teacher base parent ref reference data dataset or eval test "
    "cache tokenizer project group";
// A setting with one of these words may change when a job resumes, or differs from process to process.
inline constexpr Names kVariesInRun =
    "resume start epoch epochs step steps iter iters iterations max total time timestamp rank port workers gpu gpus "
    "device devices id pid job eval log logging save wandb debug verbose world nodes distributed version current best";
// A job seldom adjusts these after it has written its config.
inline constexpr Names kChiefSetting =
    "lr lr0 learning_rate base_lr seed batch_size weight_decay dropout hidden hidden_size hidden_dim num_layers";
// The settings that say how long a job is to train.
inline constexpr Names kGoalInSteps =
    "max_steps max_iters max_iter max_iterations num_steps num_train_steps total_steps train_steps training_steps "
    "num_training_steps max_train_steps num_iters num_iterations train_iters total_iters max_update";
inline constexpr Names kGoalInEpochs =
    "epochs max_epochs max_epoch num_epochs n_epochs num_train_epochs total_epochs nepochs train_epochs";
// Under one of these words, such a setting is of something other than the training.
inline constexpr Names kNoGoal = "scheduler schedule lr warmup eval val test sampler sampling generation diffusion env";
// A setting with one of these words lets a job end well before its goal.
inline constexpr Names kEarlyStop = "patience early earlystopping earlystop";
inline constexpr Names kSplit = "train training eval evaluation val valid validation test";
inline constexpr Names kValidation = "eval val valid validation";
inline constexpr Names kHeldOut = "eval evaluation val valid validation test dev";
inline constexpr Names kLoss = "loss losses";
// A curve with one of these in its name scores the model.
inline constexpr Names kScore = "*acc* *reward* *return* *perplexity* *ppl* *score* *error*";
// A curve with one of these words tells how far or how fast the job went, and nothing about the model.
inline constexpr Names kTiming = "epoch runtime time second seconds sec throughput flos";
// With a number, one of these words marks the curve of a single layer.
inline constexpr Names kCurveOfLayer = "*layer* *block*";
inline constexpr Names kAccuracy = "acc accuracy";
// These keys are too vague to title a setting's column alone, as `name` is for `optimizer/name`.
inline constexpr Names kVagueSetting = "name type value size path _target_";

// Keys that group tensors.

// A wrapper is a key that gives its subtree a role, such as `opt_state`. These five lists match the words in it.
inline constexpr Names kParams = "params parameters dict trainable";
inline constexpr Names kOptimizer = "opt optim optimizer optimizers optimiser optax optstate";
inline constexpr Names kEma = "ema";
inline constexpr Names kRng = "rng rngs prng prngkey";
inline constexpr Names kFillerOfWrapper = "state states model weights variables";
// These keys look like wrappers, but give their subtree no role.
inline constexpr Names kNoWrapper = "params_axes non_trainable_variables *hyper_parameters";
inline constexpr Names kBatchStats = "batch_stats batch_statistics";
// Such a key wraps the weights in a training state, but is a module in a model.
inline constexpr Names kModelKey = "model model_state weights model_weights";
// These keys hold wrappers, and give no role themselves. PyTorch's tutorial keeps the whole state under `app`.
inline constexpr Names kContainer =
    "model model_state weights model_weights app state train_state training_state trainstate variables "
    "non_trainable_variables";
// PyTorch puts these around a model that is parallel or compiled.
inline constexpr Names kModuleWrapper = "module _orig_mod _fsdp_wrapped_module _checkpoint_wrapped_module";
// Old Flax and T5X keep the weights under these, inside the optimizer.
inline constexpr Names kWeightsOfOptimizer = "target model";
// Optax keeps one optimizer inside another under these. A key in the second list may also be a module's name.
inline constexpr Names kInnerOptimizer = "inner_states inner_opt_state base_optimizer_state";
inline constexpr Names kMaybeInnerOptimizer = "inner_state fast_state";
// These lie between an optimizer's root and its slots.
inline constexpr Names kOptimizerPlumbing =
    "# scale_by_* opt_state state adam adamw sgd muon lion adafactor vars inner_optimizer";
// A slot is an optimizer's state for each weight, such as Adam's `mu`. These keys are seldom anything else.
inline constexpr Names kSlot =
    "mu nu nu_max trace sum_of_squares v_row v_col acc_grads exp_avg exp_avg_sq e_g e_x momentum_buffer max_exp_avg_sq "
    "square_avg";
inline constexpr Names kMomentum = "momentum velocity";
// A PyTorch optimizer has one of these for each weight, with the weight's shape.
inline constexpr Names kFullSlot = "exp_avg momentum_buffer square_avg sum";
// The last word of a part of a training state that holds no weights.
inline constexpr Names kTrainingData =
    "buffer replay dataset dataloader iterator scheduler schedulers scaler history losses metrics callbacks cache "
    "experience transitions rollouts trajectories env";
// The last word of a key under which a training loop keeps a number for each step or epoch.
inline constexpr Names kCurve =
    "loss losses acc accs accuracy accuracies reward rewards returns scores lrs hist curve curves logs";
// A subtree that repeats the weights' names and shapes is an average or a copy if its key has one of these words.
inline constexpr Names kAverage = "avg average averaged polyak swa shadow";
inline constexpr Names kCopy = "target best slow old prev previous init initial ref reference teacher backup";
// The original may have one of these words instead, as `online_net` is the original of `target_net`.
inline constexpr Names kOriginal = "online fast student context current main local policy q model network";
// Without a number, these keys hold the weights of all layers stacked on one axis.
inline constexpr Names kStack = "*layers scan* Scan* blocks stacked repeat encoderblock decoderblock";
// With a number, as in `block_3`, these keys name a single layer. The key is in lower case.
inline constexpr Names kLayer = "h *layer *layers *block *blocks *dense *linear *conv";
inline constexpr Names kNormalisationLayer = "bn* *_bn* *norm*";
// Only a model has these among the words of its keys.
inline constexpr Names kPartOfModel =
    "layer layers blocks blk dense linear conv fc mlp proj attn attention norm layernorm encoder decoder";
// Only a model or its optimizer has these in a key.
inline constexpr Names kProofOfModel =
    "*exp_avg* *opt_state* *state_dict* *running_mean* *qweight* *lora_* *parametrizations*";
// Frameworks give these names to the one item of a save.
inline constexpr Names kDefaultItem = "default items pytree";
// AXLearn keeps its arrays under this name.
inline constexpr Names kArraysItem = "gda";
// These item names do not say which model the item holds.
inline constexpr Names kPlainItem = "checkpoint export";

// The last keys of tensors.

inline constexpr Names kWeight =
    "lora_* w_* *weight *embedding kernel bias scale w b W weights embeddings gamma beta var#";
// The names that libraries give to a layer's weights.
inline constexpr Names kWeightOfLayer = "weight bias kernel";
// Next to a layer's name, these are weights too.
inline constexpr Names kScaleOfLayer = "scale gamma beta embedding";
// The first or last word of a weight that a person named, as in `W1` and `b_enc`.
inline constexpr Names kWordOfWeight = "w b weight weights bias biases kernel";
// With one of these words, a weight belongs to a data set, as `sample_weight` does.
inline constexpr Names kWeighted = "sample class edge loss";
// Buffers: tensors that a model keeps but does not train.
inline constexpr Names kBuffer =
    "*_mask *_ids mask masked_bias inv_freq freqs_cis relative_position_index n_averaged causal min_val max_val "
    "final_logits_bias";
// A model remembers its inputs under a key that starts or ends with one of these words, at any depth.
inline constexpr Names kCache = "cache caches cached history";
inline constexpr Names kRunningStatistic =
    "*mean_ema *var_ema running_mean running_var moving_mean moving_var moving_variance num_batches_tracked";
// Keras's `Normalization` takes these from the data.
inline constexpr Names kAdaptedStatistic = "mean variance adapt_mean adapt_variance";
// Keras's metrics and layers keep these variables, and train none of them.
inline constexpr Names kStateOfLayer =
    "total count true_positives true_negatives false_positives false_negatives total_cm total_confusion_matrix "
    "vector_u sn_u learning_rate lr";
inline constexpr Names kHoldsMetrics = "metrics _metrics _compile_metrics";
inline constexpr Names kStateOfGenerator = "seed_generator_state state_var StateVar";
// TensorFlow 1 names a slot, or the scope of an optimizer's own variables, in these ways.
inline constexpr Names kNamedAfterOptimizer =
    "Adam Adam_# AdamW* Adamax* AdaMax* Nadam* Adadelta* Adafactor* Adagrad* ProximalAdagrad* Ftrl* LAMB* LARS* "
    "Momentum Momentum_# RMSProp* RMSprop* SGD SGD_# *Optimizer *Optimizer_# adam_m adam_v beta#_power beta#_power_# "
    "current_loss_scale good_steps";
// Exporters number the tensors that have no name of their own, as in `onnx::MatMul_12`. Such a number is no layer's.
inline constexpr Names kGeneratedName = "*::* val const_fold_opt_";
// An exporter works out a mask ahead of time, and names it after the operation that made it.
inline constexpr Names kFoldedMask =
    "Where*_output_# Trilu*_output_# ConstantOfShape*_output_# where where_# masked_fill* triu triu_# tril tril_#";
// ONNX's quantisers end the name of a scale or a zero point so.
inline constexpr Names kScaleOfQuantised = "*_scale *_scales scales *_zero_point *_zero_points *_zp qzeros *_absmax";
// In a normalisation layer, these are running statistics too.
inline constexpr Names kMoment = "mean var";
// Quantisers keep a layer's weights under one of these keys, and what it takes to unpack them under the next.
inline constexpr Names kQuantised = "weight qweight q_weight weight_packed W_q trellis codes";
inline constexpr Names kBesideQuantised =
    "scale scales zero zeros qzeros zero_point biases g_idx SCB codebooks suh svh q_scale q_scale_max q_groups q_perm "
    "q_invperm weight_format weight_shape weight_g_idx weight_scale weight_scale_2 weight_scale_inv "
    "weight_global_scale weight_zero_point input_scale input_global_scale input_zero_point";
// These two lists match the last word of a key, as in `global_step` and `dropout_key`.
inline constexpr Names kCounter = "step steps epoch epochs iteration iter itr count timestep timesteps updates seen";
inline constexpr Names kRandomKey = "key keys";
// Flax NNX wraps each array in a box with this key.
inline constexpr Names kBox = "value raw_value";

// Keras.

// Keras's own layers and metrics give these names to variables that are no weights.
inline constexpr Names kKerasStatistic = "moving_stddev renorm_* *_running_mean *_running_std";
inline constexpr Names kKerasSeed = "*seed* StateVar";
inline constexpr Names kKerasBuffer =
    "vector_u sn_u idf idf_weights *_amax_history true_positives true_negatives false_positives false_negatives";
// A model keeps its layers in a list of this name.
inline constexpr Names kKerasLayers = "layers _layers _layer_checkpoint_dependencies";
// The words in the default name of a nested model.
inline constexpr Names kKerasModel = "layers functional sequential";
// The words in the name of a metric, or of a list of them.
inline constexpr Names kKerasMetric = "metric metrics tracker trackers auc precision recall accuracy";
// The rest match the name of a class in snake case, of an attribute, or of a layer.
inline constexpr Names kKerasOptimizer = "adam* ada* *sgd* rm_sprop* rmsprop* nadam* lion* lamb* muon* ftrl*";
inline constexpr Names kKerasBatchNorm = "*batch_norm* *batchnorm* bn bn_* bn# bn#_* *_bn *_bn# *_bn_#";
// The names of a built-in layer's weights, in their order. It has at least `fewest`, and the first has at least that
// rank.
struct KerasLayer {
  Names called;
  Names weights;
  std::size_t fewest;
  std::size_t first_rank;
};
inline constexpr KerasLayer kKerasLayerWeights[] = {
    {"separable_conv#d separable_conv#d_#", "depthwise_kernel pointwise_kernel bias", 2, 3},
    {"dense dense_# *_dense einsum_dense_# *conv#d *conv#d_# conv#d_transpose*", "kernel bias", 1, 2},
    {"cell *_cell *_cell_#", "kernel recurrent_kernel bias", 2, 2},
    {"embedding embedding_#", "embeddings", 1, 2},
    {"layer_normalization* group_normalization*", "gamma beta", 2, 1},
};

}  // namespace ckptdb::words
