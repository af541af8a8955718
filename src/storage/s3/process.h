#pragma once

#include <string>

#include "storage/s3/keys.h"

namespace ckptdb::s3 {

// Runs a profile's `credential_process` in a shell. It shares our standard input and error, so that it can prompt.
// No error quotes the command or its output.
Result<Keys> keys_from_process(const std::string& command);

}  // namespace ckptdb::s3
