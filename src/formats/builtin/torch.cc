// Files of `torch.save`, in the zip or the legacy form, alone or as the shards of a model, and TorchScript programs.
#include <algorithm>
#include <array>
#include <atomic>
#include <string>
#include <string_view>
#include <vector>

#include "decode/torch/archive.h"
#include "formats/builtin/registry.h"
#include "formats/claims.h"
#include "formats/file_names.h"
#include "formats/item_builder.h"
#include "formats/pickled/leaves.h"
#include "formats/pickled/recognition.h"
#include "formats/pickled/values.h"
#include "formats/shard_names.h"
#include "formats/shard_set.h"
#include "formats/tensor_file.h"
#include "model/frameworks.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::torch {
namespace {

// The length of a name without its usual extension.
std::optional<std::size_t> stem_length(const Names& extensions, std::string_view name) {
  const std::string lower = lowercase(name);
  const std::optional<std::string_view> stem = extensions.match(lower);
  return stem ? std::optional(stem->size()) : std::nullopt;
}

std::optional<std::size_t> stem_length(std::string_view name) {
  const std::optional<std::size_t> length = stem_length(words::kTorchFile, name);
  return length ? length : stem_length(words::kSharedTorchFile, name);
}

// A name without an extension such as `.pt` or `.pth.tar`.
std::string_view stem_of(std::string_view name) { return name.substr(0, stem_length(name).value_or(name.size())); }

// How likely a name with a usual extension, such as `.pt` or `.bin`, is to be a checkpoint.
formats::Likelihood likelihood_of(std::string_view name) {
  using formats::Likelihood;
  if (!stem_length(name) || model::is_known_for(model::kNoItem, name)) return Likelihood::none;
  const bool is_likely = model::is_known_for(model::kTorchItem | model::kNeeded, name) ||
                         (stem_length(words::kTorchFile, name) && formats::is_named_for_weights(name));
  return is_likely ? Likelihood::likely : Likelihood::possible;
}

// The same for any other name, such as `checkpoint_5` or `model.dat`.
formats::Likelihood likelihood_of_unusual(std::string_view name) {
  if (formats::is_for_other_things(name) || stem_length(name)) return formats::Likelihood::none;
  // The extension may have a suffix, as in `net.pth.bak`.
  const std::vector<std::string_view> parts = split(name, '.');
  const bool has_extension = std::any_of(parts.begin() + 1, parts.end(),
                                         [](std::string_view part) { return words::kRareTorchExtension.has(part); });
  const bool is_numbered = parts.size() == 1 && Names("*_%%%%*").has(name);  // HiFi-GAN writes `g_00030000`.
  return has_extension || is_numbered || formats::names_weights(name) ? formats::Likelihood::possible
                                                                      : formats::Likelihood::none;
}

constexpr std::string_view kShardExtension = ".bin";

// A program may have no weights, and libtorch saves bare tensors as a module whose attributes are numbers.
Result<bool> script_holds_model(RangedReader& file) {
  const pickle::Contents contents = read_archive(file).contents;
  if (contents.error)
    return model::is_storage_fault(contents.error->cause) ? Result<bool>(fail(*contents.error)) : true;
  return std::ranges::any_of(
      contents.tensors, [](const pickle::Tensor& tensor) { return !tensor.is_buffer && !all_digits(tensor.keys[0]); });
}

Result<bool> holds_model(RangedReader& file, std::string_view name) {
  const std::string_view head = CKPTDB_TRY(file.up_to(0, kSignatureBytes));
  const Form form = form_of(head);
  if (form == Form::unknown) {
    const bool is_plain_pickle = pickle::starts_like_pickle(head) && file.size() >= kSignatureBytes;
    return is_plain_pickle ? Result<bool>(false) : fail(Cause::corrupt, "The file has no header");
  }
  const auto is_only_cut_short = [&]() -> Result<bool> {
    if (form == Form::zip) CKPTDB_TRY(zip::read_directory(file));
    return false;
  };
  if (model::is_known_for(model::kNeeded, name)) return is_only_cut_short();
  // A loader takes such a file for the weights even if it is empty.
  if (formats::is_pretrained_file(name)) return true;
  if (form == Form::zip && CKPTDB_TRY(is_script(file))) return script_holds_model(file);
  const auto read_start = [&](pickle::Bounds bounds) { return preview(file, bounds); };
  if (!model::is_known_for(model::kTorchItem, name)) return pickled::holds_weights(read_start, name);
  return CKPTDB_TRY(pickled::holds_tensors(read_start)) ? Result<bool>(true) : is_only_cut_short();
}

// `torch.load` runs any pickle that it is given. The format `pickle` takes the others that have code in place of
// weights.
Result<bool> is_bare_pickle_with_code(RangedReader& file, std::string_view name) {
  const std::string_view head = CKPTDB_TRY(file.up_to(0, kSignatureBytes));
  if (pickle::starts_like_pickle(head) ? !formats::is_pretrained_file(name)
                                       : likelihood_of(name) != formats::Likelihood::likely)
    return false;
  constexpr pickle::Bounds kGlance{.opcodes = 192, .fetches = 1};
  pickle::FileImports imports;
  imports.add(pickle::read_pickle(file, 0, kGlance));
  return !imports.runners.empty();
}

// Other programs use these extensions too, so an unknown header counts as damage only if it is cut short or all zeros.
Result<bool> surely_holds_model(RangedReader& file, std::string_view name) {
  const std::string_view head = CKPTDB_TRY(file.up_to(0, kSignatureBytes));
  const bool is_stump = file.size() < kSignatureBytes && (head.starts_with('P') || head.starts_with('\x80'));
  const bool is_blank = head.find_first_not_of('\0') == std::string_view::npos;
  if (form_of(head) != Form::unknown) return holds_model(file, name);
  if (CKPTDB_TRY(is_bare_pickle_with_code(file, name))) return true;
  if (!is_stump && !is_blank && !model::is_known_for(model::kTorchItem, name)) return false;
  return holds_model(file, name);
}

Result<> read_values_of(const storage::File& file, formats::ValueSink& sink) {
  RangedReader reader = CKPTDB_TRY(formats::open_reader(file, formats::Reach::scattered));
  Archive archive = read_archive(reader);
  return pickled::read_values(file, reader, archive, sink);
}

Result<Form> read_form(const storage::File& file) {
  return form_of(CKPTDB_TRY(file.read(0, std::min(file.size(), kSignatureBytes))).view());
}

class TorchFormat final : public formats::FileFormat {
 public:
  [[nodiscard]] std::string_view id() const override { return "torch"; }
  [[nodiscard]] std::uint32_t version() const override { return 3; }

  void claim_files(formats::Claimer& claimer) const override {
    formats::claim_shard_sets(claimer, kShardExtension);
    claimer.claim_series(likelihood_of, formats::counting_damage(holds_model));
  }

  void claim_remaining_files(formats::Claimer& claimer) const override {
    claimer.claim_series(likelihood_of_unusual, formats::counting_damage(holds_model));
  }

  [[nodiscard]] formats::Likelihood likelihood(std::string_view name) const override {
    return std::max(likelihood_of(name), likelihood_of_unusual(name));
  }

  [[nodiscard]] Result<bool> is_item_file(const storage::File& file) const override {
    return formats::judge_file(file, likelihood_of(name_of(file.location())), surely_holds_model);
  }

  [[nodiscard]] bool may_have_parts(std::string_view name) const override {
    return formats::is_in_shard_set(name, kShardExtension);
  }

  [[nodiscard]] bool is_own_file(std::string_view name) const override {
    return name.ends_with(".json") && may_have_parts(name);
  }

  [[nodiscard]] std::string_view stem(std::string_view name) const override {
    return stem_of(name.substr(0, name.rfind(".index.json")));
  }

  formats::Reading read(const formats::ItemPlace& place, const model::ItemHints& hints) override {
    std::atomic<bool> is_script = false;
    const auto read_file = [&](const storage::File& file) {
      Result<RangedReader> reader = formats::open_reader(file);
      if (!reader) return pickled::to_leaves({.error = reader.error()}, file, hints, prover_);
      Archive archive = read_archive(*reader);
      if (archive.is_script) is_script = true;
      return pickled::to_leaves(*reader, std::move(archive), file, hints, prover_);
    };
    formats::FileLeaves leaves = formats::read_file_or_shards(place, read_file);
    return (is_script ? script_builder_ : builder_).build(std::move(leaves), place, hints);
  }

  // The legacy form has no checksums.
  void check_data(const formats::ItemPlace& place, formats::DataCheck& check) const override {
    for (const storage::File& file : formats::data_files(place)) {
      const Result<Form> form = read_form(file);
      if (!form) {
        check.report(form.error());
      } else if (*form == Form::zip) {
        formats::check_zip(file, check);
      } else {
        formats::read_through(file, check);
      }
    }
  }

  void read_values(const formats::ItemPlace& place, formats::ValueSink& sink) const override {
    for (const storage::File& file : formats::data_files(place)) {
      if (const Result<> read = in_file(read_values_of(file, sink), file.location()); !read) sink.report(read.error());
    }
  }

 private:
  pickled::RoleProver prover_;
  formats::ItemBuilder builder_{"torch", normalise::KeyStyle::dotted};
  formats::ItemBuilder script_builder_{"torchscript", normalise::KeyStyle::dotted};
};

}  // namespace

}  // namespace ckptdb::torch

std::unique_ptr<ckptdb::formats::Format> ckptdb::formats::make_torch() {
  return std::make_unique<torch::TorchFormat>();
}
