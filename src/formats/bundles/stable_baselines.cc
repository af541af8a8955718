// A zip of Stable-Baselines3: `data` is JSON, `policy.pth` has the weights, and each other `.pth` is an optimizer or
// loose variables.
#include <fmt/format.h>

#include <algorithm>

#include "decode/config/config.h"
#include "decode/zip/directory.h"
#include "formats/bundles/bundle_format.h"
#include "formats/json_file.h"
#include "model/frameworks.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::bundles {
namespace {

constexpr std::string_view kData = "data";
constexpr std::string_view kPolicy = "policy.pth";
constexpr std::string_view kVariables = "pytorch_variables.pth";
constexpr std::string_view kVersion = "_stable_baselines3_version";

// `data` is written first, so a zip that is cut short may show nothing else.
Result<bool> starts_like_save(const archive::Archive& bundle) {
  const archive::Catalogue& members = bundle.catalogue();
  const archive::Member* data = members.find(kData);
  if (members.find(kVersion) != nullptr) return true;
  const auto has = [&](std::string_view path) { return members.find(path) != nullptr ? 1 : 0; };
  if (has(kData) + has(kPolicy) + has(kVariables) >= 2) return true;
  if (!members.fault || data == nullptr || data->form != archive::Member::Form::stored) return false;
  return contains(CKPTDB_TRY(formats::read_head(bundle.file_of(*data))).view(), "\"policy_class\"");
}

// A zip that is too damaged to show what it holds counts as a save if `is_likely`.
Result<bool> is_save(const storage::File& file, bool is_likely) {
  const Buffer head = CKPTDB_TRY(formats::read_head(file));
  if (!zip::starts_like_zip(head.view())) return is_likely;
  const Result<archive::Archive> bundle = archive::Archive::open(file);
  if (!bundle) return model::is_storage_fault(bundle.error().cause) ? Result<bool>(fail(bundle.error())) : false;
  if (CKPTDB_TRY(starts_like_save(*bundle))) return true;
  constexpr std::size_t kNameOffset = 30;
  const std::string_view first_name = head.view().substr(std::min(kNameOffset, head.size()), kData.size());
  return is_likely && bundle->catalogue().fault && kData.starts_with(first_name) &&
         bundle->catalogue().starting_with("").size() <= 1;
}

// An object that JSON cannot hold is a pickle in base64, with some of its attributes beside it.
bool is_pickled(json::Value value) { return value[":serialized:"].exists(); }

class StableBaselinesFormat final : public BundleFormat {
 public:
  [[nodiscard]] std::string_view id() const override { return "sb3"; }
  [[nodiscard]] std::uint32_t version() const override { return 1; }

  [[nodiscard]] formats::Likelihood likelihood(std::string_view name) const override {
    if (!name.ends_with(".zip")) return formats::Likelihood::none;
    return model::kStableBaselinesSave.has(name) ? formats::Likelihood::likely : formats::Likelihood::possible;
  }

  [[nodiscard]] Result<bool> is_item_file(const storage::File& file) const override {
    return is_save(file, likelihood(name_of(file.location())) == formats::Likelihood::likely);
  }

  void claim_files(formats::Claimer& claimer) const override {
    claimer.claim_series([this](std::string_view name) { return likelihood(name); },
                         [](const storage::File& file) { return is_save(file, true); });
  }

 protected:
  [[nodiscard]] Result<std::vector<Part>> parts_of(const archive::Archive& bundle) const override {
    const archive::Member* policy = bundle.catalogue().find(kPolicy);
    if (policy == nullptr) return fail(Cause::missing, fmt::format("The zip lacks {}", kPolicy));
    std::vector<Part> parts = {{policy}};
    for (const archive::Member& member : bundle.catalogue().starting_with("")) {
      if (&member == policy || !member.path.ends_with(".pth") || contains(member.path, "/")) continue;
      const std::string key(stem(member.path));
      parts.push_back({&member, key, key.ends_with("optimizer") ? model::Role::optimizer : model::Role::other});
    }
    return parts;
  }

  // Names that start with an underscore are the state of the training loop.
  [[nodiscard]] Result<std::string> plain_values_of(const archive::Archive& bundle) const override {
    const archive::Member* member = bundle.catalogue().find(kData);
    if (member == nullptr) return "";
    const Result<json::Document> data = formats::read_json(bundle.file_of(*member), limits::kTreeJsonBytes);
    if (!data) return fail(data.error());
    std::string settings;
    std::string counter;
    for (const auto& [key, value] : data->root().members()) {
      if (key.starts_with('_') || is_pickled(value) || model::kStableBaselinesState.has(key)) continue;
      config::append_listed(key == "num_timesteps" ? counter : settings,
                            fmt::format("{}:{}", config::json_string(key), json::to_canonical(value)));
    }
    if (settings.size() <= limits::kDocumentBytes)
      config::append_listed(counter, "\"hyperparameters\":{" + settings + "}");
    return "{" + counter + "}";
  }

  // DQN has `q_net_target`, and SAC and TD3 have `critic_target` and `actor_target`.
  [[nodiscard]] bool is_copy(std::string_view key) const override {
    return key.substr(0, key.find('.')).ends_with("_target");
  }
};

}  // namespace

std::unique_ptr<formats::Format> make_stable_baselines() { return std::make_unique<StableBaselinesFormat>(); }

}  // namespace ckptdb::bundles
