#pragma once

#include "model/health/abandoned.h"

namespace ckptdb::analysis {

using model::is_abandoned;
using model::is_recent;
using model::kRecentSeconds;

}  // namespace ckptdb::analysis
