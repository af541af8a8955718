#pragma once

#include <memory>

#include "storage/source.h"
#include "storage/watchdog.h"

namespace ckptdb::storage {

// Makes every call to mounted storage through `watchdog`. A bucket needs none, since its requests time out.
std::shared_ptr<Source> with_time_limit(std::shared_ptr<Source> mounted, std::shared_ptr<Watchdog> watchdog);

}  // namespace ckptdb::storage
