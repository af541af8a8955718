// A `.nemo` file: a tar of `model_config.yaml` and `model_weights.ckpt`. Early releases of NeMo compressed it.
#include <fmt/format.h>

#include <algorithm>

#include "decode/config/config.h"
#include "formats/bundles/bundle_format.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::bundles {
namespace {

constexpr std::string_view kWeightsMember = "model_weights.ckpt";
constexpr std::string_view kConfigMember = "model_config.yaml";

class NemoFormat final : public BundleFormat {
 public:
  [[nodiscard]] std::string_view id() const override { return "nemo"; }
  [[nodiscard]] std::uint32_t version() const override { return 1; }

  [[nodiscard]] formats::Likelihood likelihood(std::string_view name) const override {
    return name.ends_with(".nemo") && !name.starts_with("._") ? formats::Likelihood::likely : formats::Likelihood::none;
  }

  // Nothing else has this extension.
  [[nodiscard]] Result<bool> is_item_file(const storage::File& file) const override {
    return likelihood(name_of(file.location())) == formats::Likelihood::likely;
  }

 protected:
  // A parallel model has `mp_rank_00/model_weights.ckpt` and so on, or a directory of shards.
  [[nodiscard]] Result<std::vector<Part>> parts_of(const archive::Archive& bundle) const override {
    if (const archive::Member* weights = bundle.catalogue().find(kWeightsMember)) return std::vector<Part>{{weights}};
    const auto holds_weights = [](const archive::Member& member) { return contains(member.path, "weights"); };
    if (std::ranges::any_of(bundle.catalogue().starting_with(""), holds_weights)) {
      return fail(Cause::unsupported, fmt::format("Its weights are sharded, or are not in {}", kWeightsMember));
    }
    return fail(Cause::missing, fmt::format("The tar lacks {}", kWeightsMember));
  }

  // NeMo's own YAML reader accepts more than ours, so a config that does not parse is no damage.
  [[nodiscard]] Result<std::string> plain_values_of(const archive::Archive& bundle) const override {
    const archive::Member* member = bundle.catalogue().find(kConfigMember);
    if (member == nullptr || std::cmp_greater(member->bytes, limits::kDocumentBytes)) return "";
    const Buffer text = CKPTDB_TRY(bundle.file_of(*member).read_all(limits::kDocumentBytes));
    const Result<std::string> settings = config::yaml_to_json(text.view());
    return settings ? "{\"model_config\":" + *settings + "}" : "";
  }
};

}  // namespace

std::unique_ptr<formats::Format> make_nemo() { return std::make_unique<NemoFormat>(); }

}  // namespace ckptdb::bundles
