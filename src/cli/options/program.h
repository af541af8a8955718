#pragma once

#include "cli/options/arguments.h"

namespace ckptdb::cli {

// The whole of main(), for both programs. It reports every error, and returns the exit code.
int run_program(Commands commands, int argc, char** argv);

}  // namespace ckptdb::cli
