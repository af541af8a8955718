#include "decode/torch/archive.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "decode/pickle/contents.h"
#include "decode/pickle/plain_values.h"
#include "decode/pickle/values.h"
#include "decode/torch/forms.h"
#include "util/text.h"

namespace ckptdb::torch {
namespace {

using ValuesByName = std::unordered_map<std::string_view, pickle::Value>;

void add_entries(pickle::Value dict, ValuesByName& values) {
  const pickle::Value entries = dict.entries();
  for (std::size_t i = 0; i < entries.entry_count(); ++i) values.emplace(entries.key(i).text(), entries.value(i));
}

// `param_shapes` has a dict for each of the optimizer's groups, or in early releases is one dict.
ValuesByName declared_shapes(pickle::Value root) {
  ValuesByName shapes;
  const pickle::Value groups = root["param_shapes"];
  std::unordered_set<pickle::Ref> seen;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (seen.insert(groups.at(i).entries().ref()).second) add_entries(groups.at(i), shapes);
  }
  add_entries(groups, shapes);
  add_entries(root["frozen_param_shapes"], shapes);
  return shapes;
}

bool is_stand_in(const pickle::Tensor& tensor) {
  return tensor.keys.size() == 2 && tensor.keys[0] == "module" && tensor.shape && tensor.shape->size() == 1 &&
         tensor.shape->front() == 0;
}

// Under ZeRO stage 3, DeepSpeed saves an empty stand-in for each weight in `module`, and the true shapes in
// `param_shapes`. A stand-in that is not listed there gets an unknown shape.
void give_stand_ins_their_shapes(pickle::Value root, pickle::Contents& contents) {
  if (std::ranges::none_of(contents.tensors, is_stand_in) || !root["ds_version"].exists()) return;
  const ValuesByName shapes = declared_shapes(root);
  ValuesByName originals;
  add_entries(root["shared_params"], originals);

  for (pickle::Tensor& tensor : contents.tensors) {
    if (!is_stand_in(tensor)) continue;
    const auto original = originals.find(tensor.keys[1]);
    tensor.is_alias = original != originals.end();
    const auto shape = shapes.find(tensor.is_alias ? original->second.text() : tensor.keys[1]);
    tensor.shape = shape != shapes.end() ? pickle::as_shape(shape->second, contents.text) : std::nullopt;
    tensor.is_strided = false;
  }
}

Result<> read_either_form(RangedReader& file, Archive& archive) {
  const std::string_view head = CKPTDB_TRY(file.up_to(0, kSignatureBytes));
  const Form form = form_of(head);
  if (form == Form::zip) return read_zip(file, archive);
  if (form == Form::legacy) return read_legacy(file, archive);
  // `torch.load` unpickles the start of any other file before it looks for the magic number.
  if (const pickle::Pickle start = pickle::read_pickle(file); !start.globals.empty()) {
    archive.imports.add(start);
    archive.imports.all.add(model::Obstacle::format);
  }
  if (file.size() < kSignatureBytes) return fail(Cause::truncated, "The file ends within its first header");
  return fail(Cause::corrupt, "The file does not start as those of torch.save do");
}

}  // namespace

Form form_of(std::string_view head) {
  constexpr std::string_view kMagicNumber = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  if (zip::starts_like_zip(head)) return Form::zip;
  const bool is_legacy = pickle::starts_like_pickle(head) && contains(head.substr(0, kSignatureBytes), kMagicNumber);
  return is_legacy ? Form::legacy : Form::unknown;
}

Result<> list_saved_object(const pickle::Pickle& saved, Archive& archive) {
  archive.imports.add(saved);
  if (saved.error) return fail(*saved.error);
  archive.contents = pickle::list_contents(saved.document);
  if (archive.contents.has_other_values)
    archive.contents.plain_values = pickle::plain_values_as_json(saved.document.root());
  give_stand_ins_their_shapes(saved.document.root(), archive.contents);
  return {};
}

Archive read_archive(RangedReader& file) {
  Archive archive;
  if (Result<> read = read_either_form(file, archive); !read) archive.contents.error = std::move(read.error());
  return archive;
}

Result<std::optional<pickle::Pickle>> preview(RangedReader& file, pickle::Bounds bounds) {
  const Form form = form_of(CKPTDB_TRY(file.up_to(0, kSignatureBytes)));
  if (form == Form::unknown) return std::nullopt;
  return form == Form::zip ? preview_zip(file, bounds) : preview_legacy(file, bounds);
}

}  // namespace ckptdb::torch
