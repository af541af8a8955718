#pragma once

#include <functional>
#include <memory>
#include <string>

#include "storage/source.h"

namespace ckptdb::test {

enum class Call : std::uint8_t { list, stat, read };

// Both run on the scan's threads, and may be left empty.
struct StorageHooks {
  // An error is returned in place of the call's own result.
  std::function<Result<>(Call, const std::string& location)> before{};
  std::function<void(const std::string& directory, storage::Listing&)> after_list{};
};

// `hooks` must outlive it.
std::unique_ptr<storage::Source> watched(std::unique_ptr<storage::Source> real, const StorageHooks& hooks);

}  // namespace ckptdb::test
