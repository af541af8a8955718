// Plain pickles of NumPy or JAX arrays, as Brax and Haiku users write them.
#include <algorithm>
#include <string>

#include "decode/pickle/plain_values.h"
#include "formats/builtin/registry.h"
#include "formats/file_names.h"
#include "formats/item_builder.h"
#include "formats/pickled/leaves.h"
#include "formats/pickled/recognition.h"
#include "formats/pickled/values.h"
#include "model/frameworks.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::pickle {
namespace {

using formats::Likelihood;

std::string_view extension_of(std::string_view name) {
  return contains(name, ".") ? name.substr(name.rfind('.') + 1) : "";
}

bool has_pickle_extension(std::string_view name) { return words::kPickleExtension.has(lowercase(extension_of(name))); }

Likelihood likelihood_of(std::string_view name) {
  if (model::is_known_for(model::kNoItem, name)) return Likelihood::none;
  if (has_pickle_extension(name))
    return formats::is_named_for_weights(name) ? Likelihood::likely : Likelihood::possible;
  // Brax's examples give no extension.
  const bool is_possible = contains(name, ".") ? words::kRarePickleExtension.has(extension_of(name))
                                               : !formats::is_for_other_things(name) && formats::names_weights(name);
  return is_possible ? Likelihood::possible : Likelihood::none;
}

Result<bool> holds_model(RangedReader& file, std::string_view name) {
  const std::string_view head = CKPTDB_TRY(file.up_to(0, torch::kSignatureBytes));
  if (head == "\x80") return fail(Cause::truncated, "The pickle is cut short");
  if (torch::form_of(head) != torch::Form::unknown) return false;
  if (!starts_like_pickle(head)) return fail(Cause::corrupt, "The file does not start as a pickle does");
  return pickled::holds_weights([&](Bounds bounds) { return std::optional(read_pickle(file, 0, bounds)); }, name);
}

// Anything may be saved under a name such as `model.pkl`, and joblib's files look corrupt to any other reader.
Result<bool> surely_holds_model(RangedReader& file, std::string_view name) {
  Result<bool> answer = holds_model(file, name);
  const bool shows_nothing =
      !answer && (answer.error().cause == Cause::corrupt || answer.error().cause == Cause::limit ||
                  answer.error().cause == Cause::unsupported);
  return shows_nothing ? false : answer;
}

Result<Contents> read_contents(RangedReader& file, FileImports& imports) {
  const Pickle saved = read_pickle(file);
  imports.add(saved);
  imports.all.add(model::Obstacle::format);
  if (saved.error) return fail(*saved.error);
  Contents contents = list_contents(saved.document);
  if (contents.has_other_values) contents.plain_values = plain_values_as_json(saved.document.root());
  const auto is_elsewhere = [&](const Tensor& tensor) {
    return tensor.storage && contents.storages[*tensor.storage].place == Storage::Place::outside;
  };
  if (std::ranges::any_of(contents.tensors, is_elsewhere)) {
    contents.damage = {Cause::unsupported, "Some of its tensors are kept outside the file"};
  }
  if (saved.end < file.size() && starts_like_pickle(CKPTDB_TRY(file.up_to(saved.end, 2)))) {
    contents.error = {Cause::unsupported, "The file holds several pickles, and only the first is indexed"};
    imports.mark_unknown("Only the first of its pickles was read");
  }
  return contents;
}

Result<> read_values_of(const storage::File& file, formats::ValueSink& sink) {
  RangedReader reader = CKPTDB_TRY(formats::open_reader(file, formats::Reach::scattered));
  torch::Archive archive;
  archive.contents = CKPTDB_TRY(read_contents(reader, archive.imports));
  return pickled::read_values(file, reader, archive, sink);
}

// A PyTorch state dict may be pickled directly, with tensors or with arrays.
bool has_dotted_keys(const Contents& contents) {
  return std::ranges::any_of(
      contents.tensors, [](const Tensor& tensor) { return !tensor.keys.empty() && contains(tensor.keys.back(), "."); });
}

class PickleFormat final : public formats::FileFormat {
 public:
  [[nodiscard]] std::string_view id() const override { return "pickle"; }
  [[nodiscard]] std::uint32_t version() const override { return 3; }

  void claim_files(formats::Claimer& claimer) const override {
    claimer.claim_series(likelihood_of, formats::counting_damage(holds_model));
  }

  [[nodiscard]] Likelihood likelihood(std::string_view name) const override { return likelihood_of(name); }

  [[nodiscard]] Result<bool> is_item_file(const storage::File& file) const override {
    return formats::judge_file(file, likelihood_of(name_of(file.location())), surely_holds_model);
  }

  [[nodiscard]] std::string_view stem(std::string_view name) const override {
    return has_pickle_extension(name) ? name.substr(0, name.rfind('.')) : name;
  }

  formats::Reading read(const formats::ItemPlace& place, const model::ItemHints& hints) override {
    Result<RangedReader> reader = formats::open_reader(*place.file, formats::Reach::scattered);
    FileImports imports;
    Result<Contents> read = reader ? read_contents(*reader, imports) : fail(reader.error());
    Contents contents = read ? std::move(*read) : Contents{.error = read.error()};
    formats::ItemBuilder& builder = has_dotted_keys(contents) ? dotted_builder_ : nested_builder_;
    if (!reader)
      return builder.build(pickled::to_leaves(std::move(contents), *place.file, hints, prover_), place, hints);
    torch::Archive archive{.contents = std::move(contents), .imports = std::move(imports)};
    return builder.build(pickled::to_leaves(*reader, std::move(archive), *place.file, hints, prover_), place, hints);
  }

  void read_values(const formats::ItemPlace& place, formats::ValueSink& sink) const override {
    if (const Result<> read = in_file(read_values_of(*place.file, sink), place.location()); !read) {
      sink.report(read.error());
    }
  }

 private:
  pickled::RoleProver prover_;
  formats::ItemBuilder nested_builder_{"pickle", normalise::KeyStyle::nested};
  formats::ItemBuilder dotted_builder_{"pickle", normalise::KeyStyle::dotted};
};

}  // namespace

}  // namespace ckptdb::pickle

std::unique_ptr<ckptdb::formats::Format> ckptdb::formats::make_pickle() {
  return std::make_unique<pickle::PickleFormat>();
}
