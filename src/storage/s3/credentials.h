#pragma once

#include "storage/s3/keys.h"
#include "storage/s3/roles.h"

namespace ckptdb::s3 {

// Keys from the first place that is set up, in the order that AWS's own tools look: the environment, a web identity,
// the profile, the container, the instance. A place that is set up but fails is an error, never a reason to go on
// as someone else.
Result<Keys> find_keys(Roles& roles);

}  // namespace ckptdb::s3
