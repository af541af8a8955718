#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/item_builder.h"
#include "formats/pickled/proved_roles.h"
#include "storage/archive/archive.h"

// A bundle is a zip or a tar that is one save, and whose members are files of `torch.save`.
namespace ckptdb::bundles {

// One file of tensors in a bundle.
struct Part {
  const archive::Member* member;
  std::string key{};                  // It goes before the keys of its tensors. The weights have none.
  std::optional<model::Role> role{};  // The role of all its tensors, if its name proves that.
};

class BundleFormat : public formats::FileFormat {
 public:
  [[nodiscard]] std::string_view stem(std::string_view name) const final { return name.substr(0, name.rfind('.')); }
  formats::Reading read(const formats::ItemPlace& place, const model::ItemHints& hints) final;
  void read_values(const formats::ItemPlace& place, formats::ValueSink& sink) const final;
  void check_data(const formats::ItemPlace& place, formats::DataCheck& check) const final;

 protected:
  // Fails if the bundle lacks a member that its loader needs.
  [[nodiscard]] virtual Result<std::vector<Part>> parts_of(const archive::Archive& bundle) const = 0;

  // Its counters and settings, as JSON that is not yet redacted.
  [[nodiscard]] virtual Result<std::string> plain_values_of(const archive::Archive& bundle) const = 0;

  // Whether a tensor among the weights only repeats another.
  [[nodiscard]] virtual bool is_copy(std::string_view /*key*/) const { return false; }

 private:
  formats::FileLeaves read_part(const archive::Archive& bundle, const Part& part, model::ItemHints hints);
  Result<> read_into(formats::FileLeaves& leaves, const storage::File& file, const model::ItemHints& hints);

  pickled::RoleProver prover_;
  formats::ItemBuilder builder_{"torch", normalise::KeyStyle::dotted};
};

std::unique_ptr<formats::Format> make_nemo();
std::unique_ptr<formats::Format> make_stable_baselines();

}  // namespace ckptdb::bundles
