// An `.npz` file of weights: a zip with a .npy record for each key.
#include <fmt/format.h>

#include <algorithm>

#include "decode/zip/member.h"
#include "formats/builtin/registry.h"
#include "formats/file_names.h"
#include "formats/item_builder.h"
#include "formats/npy_record.h"
#include "formats/tensor_file.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::npz {
namespace {

using formats::Likelihood;

constexpr std::string_view kExtension = ".npz";
constexpr std::string_view kMemberExtension = ".npy";

struct Array {
  std::string key;
  npy::Header header;  // Its offset counts from the start of the member's unpacked bytes.
  zip::Method method;
  std::int64_t packed_offset;
  std::int64_t packed_bytes;
};

bool is_array(std::string_view member) { return member.ends_with(kMemberExtension); }

std::string_view key_of(std::string_view member) { return member.substr(0, member.size() - kMemberExtension.size()); }

Result<npy::Header> read_array_header(RangedReader& file, const zip::Member& member) {
  constexpr std::int64_t kUsualHeaderBytes = 256;
  Buffer head = CKPTDB_TRY(zip::read_member(file, member, kUsualHeaderBytes));
  if (const std::int64_t length = CKPTDB_TRY(npy::header_bytes(head.view())); length > kUsualHeaderBytes) {
    head = CKPTDB_TRY(zip::read_member(file, member, length));
  }
  npy::Header header = CKPTDB_TRY(npy::parse_header(head.view()));
  if (header.data_bytes > member.bytes - header.data_offset) {
    return fail(Cause::truncated, fmt::format("The array {} is shorter than its shape", escape_bytes(member.name)));
  }
  return header;
}

// `arrays` keeps those that were read before an error.
Result<> read_arrays(const storage::File& file, std::vector<Array>& arrays) {
  RangedReader reader = CKPTDB_TRY(formats::open_reader(file, formats::Reach::scattered));
  const zip::Directory directory = CKPTDB_TRY(zip::read_directory(reader));
  for (const zip::Member& member : directory.members) {
    if (!is_array(member.name)) continue;
    const std::int64_t offset = CKPTDB_TRY(zip::data_offset(reader, member));
    npy::Header header = CKPTDB_TRY(read_array_header(reader, member));
    arrays.push_back(
        {escape_bytes(key_of(member.name)), std::move(header), member.method, offset, member.packed_bytes});
  }
  return {};
}

// Each shape costs a read, and a table of results has few columns.
bool holds_columns(RangedReader& file, const zip::Directory& directory) {
  constexpr std::size_t kMostColumns = 64;
  if (directory.members.size() > kMostColumns) return false;
  Arena kept;
  std::vector<model::Shape> shapes;
  for (const zip::Member& member : directory.members) {
    if (!is_array(member.name)) continue;
    const Result<npy::Header> header = read_array_header(file, member);
    if (!header || header->shape.size() > 1) return false;
    shapes.push_back(kept.keep(header->shape));
  }
  return formats::are_columns(shapes);
}

Result<bool> holds_model(RangedReader& file, std::string_view name) {
  const Result<zip::Directory> directory = zip::read_directory(file);
  if (!directory) {
    // The first key of a file that is cut short may still show what it was.
    const Result<zip::LocalHeader> first =
        directory.error().cause == Cause::truncated ? zip::read_local_header(file, 0) : fail(directory.error());
    if (!first) return fail(first.error());
    if (is_array(first->name) && formats::proves_model(key_of(first->name))) return true;
    return fail(directory.error());
  }
  std::vector<std::string_view> keys;
  for (const zip::Member& member : directory->members) {
    if (is_array(member.name)) keys.push_back(key_of(member.name));
  }
  return formats::keys_show_model(name, keys, [&] { return holds_columns(file, *directory); });
}

// Older releases of big_vision add the step after the extension, as in `checkpoint.npz-5000`.
Likelihood likelihood_of(std::string_view name) {
  if (!name.ends_with(kExtension)) return contains(name, ".npz-") ? Likelihood::possible : Likelihood::none;
  return formats::is_named_for_weights(name) ? Likelihood::likely : Likelihood::possible;
}

// `np.savez(file, params=tree)` pickles the whole tree as one object.
bool may_hide_weights(const Array& array) {
  return array.header.dtype.content == npy::Content::other &&
         (array.key.starts_with("arr_") || formats::names_weights(array.key));
}

void read_values_of(const std::vector<Array>& arrays, const formats::ItemPlace& place, formats::ValueSink& sink) {
  Arena text;
  std::vector<formats::StoredTensor> stored;
  for (const Array& array : arrays) {
    if (array.header.dtype.content != npy::Content::numbers) continue;
    const std::string_view key = array.key;
    stored.push_back(
        formats::stored_tensor_of(text.keep(std::span<const std::string_view>(&key, 1)), array.header, text));
    if (array.method == zip::Method::stored) {
      stored.back().offset += array.packed_offset;
    } else {
      stored.back().deflated = {array.packed_offset, array.packed_bytes};
    }
  }
  formats::read_tensors(*place.file, std::move(stored), sink);
}

class NpzFormat final : public formats::FileFormat {
 public:
  [[nodiscard]] std::string_view id() const override { return "npz"; }
  [[nodiscard]] std::uint32_t version() const override { return 2; }

  void claim_files(formats::Claimer& claimer) const override {
    claimer.claim_series(likelihood_of, formats::counting_damage(holds_model));
  }

  [[nodiscard]] Likelihood likelihood(std::string_view name) const override { return likelihood_of(name); }

  [[nodiscard]] Result<bool> is_item_file(const storage::File& file) const override {
    return formats::judge_file(file, likelihood_of(name_of(file.location())), holds_model);
  }

  [[nodiscard]] std::string_view stem(std::string_view name) const override {
    return name.substr(0, name.rfind(kExtension));
  }

  formats::Reading read(const formats::ItemPlace& place, const model::ItemHints& hints) override {
    formats::FileLeaves leaves;
    std::vector<Array> arrays;
    if (const Result<> all = read_arrays(*place.file, arrays); !all) leaves.stop_at(all.error(), *place.file);
    for (const Array& array : arrays) {
      const bool is_stored = array.method == zip::Method::stored;
      leaves.add(leaves.tree.text.keep(array.key), formats::leaf_of(array.header, leaves.tree.text),
                 array.packed_bytes - (is_stored ? array.header.data_offset : 0));
    }
    leaves.is_partial |= std::ranges::any_of(arrays, may_hide_weights);
    return with_scalars(builder_.build(std::move(leaves), place, hints),
                        [&](formats::ValueSink& sink) { read_values_of(arrays, place, sink); });
  }

  void check_data(const formats::ItemPlace& place, formats::DataCheck& check) const override {
    formats::check_zip(*place.file, check);
  }

  void read_values(const formats::ItemPlace& place, formats::ValueSink& sink) const override {
    std::vector<Array> arrays;
    if (const Result<> all = in_file(read_arrays(*place.file, arrays), place.location()); !all) {
      return sink.report(all.error());
    }
    read_values_of(arrays, place, sink);
    if (sink.finishes_item()) formats::check_zip(*place.file, sink);
  }

 private:
  formats::ItemBuilder builder_{"npz", normalise::KeyStyle::dotted};
};

}  // namespace

}  // namespace ckptdb::npz

std::unique_ptr<ckptdb::formats::Format> ckptdb::formats::make_npz() { return std::make_unique<npz::NpzFormat>(); }
