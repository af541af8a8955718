#include "cli/commands/all_commands.h"
#include "cli/options/program.h"

int main(int argc, char** argv) { return ckptdb::cli::run_program(ckptdb::cli::all_commands(), argc, argv); }
