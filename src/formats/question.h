#pragma once

#include <string>
#include <utility>

#include "formats/format.h"

namespace ckptdb::formats {

// Something to ask a Sniffer about a file, other than whether it is a format's item. The answers are kept apart by
// `id`, and are found anew when `version` changes.
class Question final : public Format {
 public:
  Question(std::string id, std::uint32_t version) : id_(std::move(id)), version_(version) {}

  [[nodiscard]] std::string_view id() const override { return id_; }
  [[nodiscard]] std::uint32_t version() const override { return version_; }
  Reading read(const ItemPlace& /*place*/, const model::ItemHints& /*hints*/) override { return {}; }

 private:
  std::string id_;
  std::uint32_t version_;
};

}  // namespace ckptdb::formats
