#pragma once

#include "storage/directory.h"

namespace ckptdb::frameworks {

// Whether a job ran in the open directory, by the logs in it. Its number is then the job's, and no step.
bool holds_job_logs(const storage::Directory& directory);

}  // namespace ckptdb::frameworks
