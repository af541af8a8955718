#include "formats/dcp/dcp.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "formats/dcp/pieces.h"
#include "formats/item_builder.h"
#include "formats/pickled/leaves.h"
#include "model/problem_codes.h"

namespace ckptdb::dcp {
namespace {

// A save by a thousand ranks may lose a thousand files at once.
constexpr std::size_t kMostFilesReported = 10;

void check_files(storage::Directory& directory, const Metadata& metadata, model::Health& health) {
  for (const auto& [path, end] : metadata.files) {
    if (health.problems.size() >= kMostFilesReported) return;
    const Result<storage::File> file = directory.find(path);
    const Result<> whole = file ? file->require_bytes(end) : fail(file.error());
    if (!whole) health.add(whole.error());
  }
}

// Without collectives, each rank lists only its own chunks, and nothing lists the ranks.
void check_coverage(const Metadata& metadata, const std::string& location, model::Health& health) {
  const auto has_hole = [](const Tensor& one) { return one.covered_elements < model::element_count(one.shape); };
  const auto first = std::ranges::find_if(metadata.tensors, has_hole);
  if (first == metadata.tensors.end() || health.status != model::Status::complete) return;
  health.add({Cause::missing,
              fmt::format("The chunks hold only {} of the {} elements of {}, so a rank's files are missing",
                          first->covered_elements, *model::element_count(first->shape), first->name),
              location});
}

void add_leaves(const Metadata& metadata, formats::FileLeaves& leaves) {
  Arena& text = leaves.tree.text;
  for (const Tensor& tensor : metadata.tensors) {
    model::RawLeaf leaf{
        .keys = {&tensor.name, 1}, .value_type = "torch.Tensor", .dtype = tensor.dtype, .shape = tensor.shape};
    if (tensor.slot) {
      const model::StatedRole stated{model::Role::optimizer, tensor.weight_name, tensor.slot};
      leaf.stated = text.keep(std::span(&stated, 1)).data();
    }
    leaves.tree.leaves.push_back(leaf);
    leaves.stored_bytes.push_back(tensor.stored_bytes);
  }
}

class DcpFormat final : public formats::DirectoryFormat {
 public:
  [[nodiscard]] std::string_view id() const override { return "dcp"; }
  [[nodiscard]] std::uint32_t version() const override { return 2; }

  Result<Fit> fit(storage::Directory& directory, bool is_below_item, formats::Sniffer& sniffer) const override {
    if (directory.first_of(kRankFiles)) return Fit::item;
    const storage::Entry* metadata = is_below_item ? nullptr : directory.file(kMetadataFile);
    const auto is_metadata = [](const storage::File& file) -> Result<bool> {
      return starts_like_metadata(CKPTDB_TRY(formats::read_head(file)).view());
    };
    if (metadata == nullptr || !CKPTDB_TRY(sniffer.sniff(question(), directory.handle(*metadata), is_metadata))) {
      return Fit::none;
    }
    return directory.subdirectories().empty() ? Fit::item : Fit::stray_file;
  }

  [[nodiscard]] bool is_own_file(std::string_view name) const override {
    return name == kMetadataFile || kRankFiles.has(name);
  }

  formats::Reading read(const formats::ItemPlace& place, const model::ItemHints& hints) override {
    formats::FileLeaves leaves;
    MetadataReader reader(MetadataReader::Pieces::sum_up);
    if (!is_finished(*place.directory)) {
      leaves.health.add(model::Code::unfinished_save, place.location(),
                        "The save has not finished: it has no .metadata, which is written last. If it is a copy, see "
                        "whether hidden files were left out.");
    } else if (const Result<> read = read_all_metadata(*place.directory, reader); !read) {
      leaves.health.add(read.error());
      leaves.is_partial = true;
    }
    Metadata metadata = std::move(reader).finish();
    check_files(*place.directory, metadata, leaves.health);
    check_coverage(metadata, place.location(), leaves.health);
    add_leaves(metadata, leaves);
    pickled::add_imports(std::move(metadata.imports), place.location(), leaves);
    return builder_.build(std::move(leaves), place, hints);
  }

  void check_data(const formats::ItemPlace& place, formats::DataCheck& check) const override {
    check_pieces(*place.directory, check);
  }

  void read_values(const formats::ItemPlace& place, formats::ValueSink& sink) const override {
    read_piece_values(*place.directory, sink);
  }

 private:
  formats::ItemBuilder builder_{"dcp", normalise::KeyStyle::dotted};
};

}  // namespace

std::unique_ptr<formats::Format> make_format() { return std::make_unique<DcpFormat>(); }

}  // namespace ckptdb::dcp
