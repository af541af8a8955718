#include "decode/torch/archive.h"

#include "decode/torch/forms.h"
#include "decode/torch/stand_ins.h"
#include "util/text.h"

namespace ckptdb::torch {
namespace {

Result<> read_either_form(RangedReader& file, Archive& archive) {
  const std::string_view head = CKPTDB_TRY(file.up_to(0, kSignatureBytes));
  const Form form = form_of(head);
  if (form == Form::zip) return read_zip(file, archive);
  if (form == Form::legacy) return read_legacy(file, archive);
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
  if (saved.error) return fail(*saved.error);
  archive.contents = pickle::list_contents(saved.document);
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
