#include "formats/onnx/onnx.h"

#include <algorithm>
#include <map>
#include <set>

#include "decode/values/tensor.h"
#include "formats/file_names.h"
#include "formats/item_builder.h"
#include "formats/neighbours.h"
#include "formats/onnx/leaves.h"
#include "formats/stored_tensors.h"
#include "util/text.h"

namespace ckptdb::onnx {
namespace {

using formats::ItemPlace;
using formats::Likelihood;

constexpr std::string_view kExtension = ".onnx";

// macOS keeps a file's attributes under its name with `._` before it.
bool is_named_as_model(std::string_view name) { return name.ends_with(kExtension) && !name.starts_with("._"); }

Result<Model> read_model_in(const storage::File& file) {
  RangedReader reader = CKPTDB_TRY(formats::open_reader(file, formats::Reach::scattered));
  return in_file(read_model(reader), file.location());
}

// How many bytes the model needs of each external file, by its path.
std::map<std::string_view, std::int64_t> external_files_of(const Model& model) {
  std::map<std::string_view, std::int64_t> ends;
  for (const GraphTensor& one : model.tensors) {
    if (!one.tensor.external_file) continue;
    std::int64_t& end = ends[*one.tensor.external_file];
    end = std::max(end, one.tensor.data.end());
  }
  return ends;
}

// External data may have any name, so only the model can tell. The answers are remembered until the model changes.
class DataFinder {
 public:
  DataFinder(formats::Claimer& claimer, const storage::Entry& model)
      : claimer_(claimer),
        file_(claimer.directory().handle(model)),
        question_{model.name,
                  static_cast<std::uint32_t>(Hasher().add(model.size).add(model.modified_ns).finish().low)} {}

  std::vector<std::string> find() && {
    std::vector<std::string> parts;
    if (!ask(file_)) return parts;
    for (const storage::Entry& other : claimer_.directory().files()) {
      if (!is_named_as_model(other.name) && claimer_.is_free(other) && ask(claimer_.directory().handle(other)))
        parts.push_back(other.name);
    }
    return parts;
  }

 private:
  // For the model's own file, whether it has any external data. For another, whether that holds some.
  bool ask(const storage::File& about) {
    const formats::Judge judge = [&](const storage::File& file) -> Result<bool> {
      if (!model_) model_.emplace(read_model_in(file_));
      if (!*model_) return model::is_storage_fault(model_->error().cause) ? Result<bool>(fail(model_->error())) : false;
      if (named_.empty()) named_ = external_files_of(**model_);
      return file.location() == file_.location() ? !named_.empty() : named_.contains(file.entry().name);
    };
    return claimer_.sniffer().sniff(question_, about, judge).value_or(false);
  }

  formats::Claimer& claimer_;
  storage::File file_;
  formats::Question question_;
  std::optional<Result<Model>> model_;
  std::map<std::string_view, std::int64_t> named_;
};

void decode_into(RangedReader& reader, const GraphTensor& one, const storage::File& file, formats::ValueSink& sink) {
  const Tensor& tensor = one.tensor;
  values::Tensor* values =
      sink.tensor({&one.key, 1}, {std::string(tensor.type->name), {tensor.shape.begin(), tensor.shape.end()}});
  const std::int64_t count = model::element_count(tensor.shape).value_or(0);
  if (values == nullptr || count == 0) return;
  values::BlockWriter writer(*values, {.axes = {{count, count, 1}}});
  // Varints can be read only from their start, so that is where a sample comes from.
  std::int64_t bytes_left = sink.sample_size() ? sink.sample_size()->window_bytes : INT64_MAX;
  const Result<> outcome = decode_elements(reader, tensor, [&](std::string_view elements) {
    writer.write(elements);
    bytes_left -= std::ssize(elements);
    return bytes_left > 0 && !sink.should_stop();
  });
  if (!outcome) return sink.report(in_file(outcome, file.location()).error());
  sink.count_bytes(sink.sample_size() ? std::min(tensor.stored_bytes, sink.sample_size()->window_bytes)
                                      : tensor.stored_bytes);
  writer.finish();
}

// `model` keeps `tensors` alive for the threads that decode them.
void read_values_in(const storage::File& file, const std::vector<const GraphTensor*>& tensors,
                    const std::shared_ptr<const Model>& model, formats::ValueSink& sink, std::size_t files) {
  std::vector<formats::StoredTensor> plain;
  std::vector<const GraphTensor*> batch;
  std::int64_t batch_bytes = 0;
  const auto hand_over = [&] {
    if (batch.empty()) return;
    sink.share_out([file, model, batch = std::exchange(batch, {}), &sink] {
      Result<RangedReader> reader = formats::open_reader(file, formats::Reach::header);
      if (!reader) return sink.report(reader.error());
      for (const GraphTensor* one : batch) decode_into(*reader, *one, file, sink);
    });
    batch_bytes = 0;
  };
  for (const GraphTensor* one : tensors) {
    const Tensor& tensor = one->tensor;
    if (tensor.is_plain()) {
      plain.push_back(
          {.keys = {&one->key, 1}, .dtype = tensor.type->name, .shape = tensor.shape, .offset = tensor.data.offset});
      continue;
    }
    batch.push_back(one);
    batch_bytes += tensor.stored_bytes;
    if (batch_bytes >= sink.task_bytes()) hand_over();
  }
  hand_over();
  formats::read_tensors(file, std::move(plain), sink, files);
}

class OnnxFormat final : public formats::FileFormat {
 public:
  [[nodiscard]] std::string_view id() const override { return "onnx"; }
  [[nodiscard]] std::uint32_t version() const override { return 1; }

  void claim_files(formats::Claimer& claimer) const override {
    const std::vector<storage::Entry>& files = claimer.directory().files();
    if (std::ranges::none_of(files, is_named_as_model, &storage::Entry::name)) return;
    // Asking costs a second reading of each model. Data that is not claimed here is still found when the model is read.
    const bool may_hold_data = std::ranges::any_of(files, [](const storage::Entry& file) {
      return file.name.ends_with(".pb") || !formats::is_for_other_things(file.name);
    });
    for (const storage::Entry& file : files) {
      if (!claimer.sniff(file, likelihood(file.name))) continue;
      claimer.claim(file.name, may_hold_data ? DataFinder(claimer, file).find() : std::vector<std::string>());
    }
  }

  [[nodiscard]] Likelihood likelihood(std::string_view name) const override {
    return is_named_as_model(name) ? Likelihood::likely : Likelihood::none;
  }

  // Packages ship many small graphs that test one operator, and hold nothing that was learnt.
  [[nodiscard]] Result<bool> is_item_file(const storage::File& file) const override {
    constexpr std::int64_t kLargestBareGraph = 65536;
    if (!is_named_as_model(name_of(file.location()))) return false;
    if (file.size() > kLargestBareGraph) return true;
    return formats::judge_file(file, Likelihood::likely, [](RangedReader& reader, std::string_view) -> Result<bool> {
      const Model model = CKPTDB_TRY(read_model(reader));
      return model.has_classical_operators || !leaves_of(model).is_partial;
    });
  }

  [[nodiscard]] bool may_have_parts(std::string_view name) const override { return contains(name, kExtension); }
  [[nodiscard]] bool has_readable_parts() const override { return false; }
  [[nodiscard]] std::string_view stem(std::string_view name) const override {
    return name.substr(0, name.rfind(kExtension));
  }

  formats::Reading read(const ItemPlace& place, const model::ItemHints& hints) override {
    constexpr std::size_t kMostFilesReported = 10;
    formats::FileLeaves leaves;
    const Result<Model> model = read_model_in(*place.file);
    if (!model) {
      leaves.stop_at(model.error(), *place.file);
      return builder_.build(std::move(leaves), place, hints);
    }
    leaves = leaves_of(*model);
    bool needs_other_files = false;
    for (const auto& [path, end] : external_files_of(*model)) {
      const Result<storage::File> file = formats::find_neighbour(place, path);
      const Result<> whole = file ? file->require_bytes(end) : fail(file.error());
      if (!whole && leaves.health.problems.size() < kMostFilesReported) leaves.health.add(whole.error());
      needs_other_files |= place.beside == nullptr && formats::part_named(place, path) == nullptr;
    }
    formats::Reading reading = builder_.build(std::move(leaves), place, hints);
    reading.rests_on_other_files = needs_other_files;
    return reading;
  }

  void read_values(const ItemPlace& place, formats::ValueSink& sink) const override {
    Result<Model> read = read_model_in(*place.file);
    if (!read) return sink.report(read.error());
    const auto model = std::make_shared<const Model>(std::move(*read));
    std::vector<const GraphTensor*> tensors;
    for (const GraphTensor& one : model->tensors) {
      if (one.tensor.type != nullptr) tensors.push_back(&one);
    }
    formats::keep_sampled_tensors(tensors, sink, [](const GraphTensor* one) { return std::span(&one->key, 1); });
    std::map<model::Text, std::vector<const GraphTensor*>> by_file;
    for (const GraphTensor* one : tensors) by_file[one->tensor.external_file].push_back(one);
    for (const auto& [path, in_one_file] : by_file) {
      const Result<storage::File> file = path ? formats::find_neighbour(place, *path) : *place.file;
      if (!file) return sink.report(file.error());
      read_values_in(*file, in_one_file, model, sink, by_file.size());
    }
  }

  void check_data(const ItemPlace& place, formats::DataCheck& check) const override {
    formats::read_through(*place.file, check);
    const Result<Model> model = read_model_in(*place.file);
    if (!model) return;
    for (const auto& [path, end] : external_files_of(*model)) {
      if (const Result<storage::File> file = formats::find_neighbour(place, path)) formats::read_through(*file, check);
    }
  }

 private:
  formats::ItemBuilder builder_{"onnx", normalise::KeyStyle::dotted};
};

}  // namespace

std::unique_ptr<formats::Format> make_format() { return std::make_unique<OnnxFormat>(); }

}  // namespace ckptdb::onnx
