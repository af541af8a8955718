#include "cli/commands/all_commands.h"

#include <gtest/gtest.h>

#include <set>
#include <string>

namespace ckptdb::cli {
namespace {

TEST(AllCommands, NoCommandUsesANameOrLetterTwice) {
  std::set<std::string_view> commands;
  for (const Command& command : all_commands()) {
    EXPECT_TRUE(commands.insert(command.name).second) << command.name;
    std::set<std::string> taken = {"help", "h", "version"};
    const auto take = [&](std::string_view name) {
      EXPECT_TRUE(name.empty() || taken.emplace(name).second) << command.name << " repeats " << name;
    };
    for (const Operand& operand : command.operands) {
      take(operand.name);
      take(operand.config_key);
    }
    for (const Option& option : command.all_options()) {
      take(option.name);
      take(option.opposite);
      if (option.letter != 0) take({&option.letter, 1});
    }
  }
}

}  // namespace
}  // namespace ckptdb::cli
