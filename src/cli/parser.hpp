#pragma once

#include <memory>

#include "cli/command.hpp"

namespace stackpin {

struct Invocation {
  /// None when help or the version was asked for, and `answer` holds it.
  std::unique_ptr<Subcommand> command;
  std::string answer;
  /// The command's single arguments, such as its STACK.
  Strings inputs;
  std::string engine;
  bool quiet = false;
  bool strict = false;
};

/// What a command takes, as its help shows it.
struct CommandUsage {
  struct Option {
    /// "--output", or "STACK" for an argument.
    std::string name;
    /// "-o", if it has one.
    std::string short_name;
    /// "FILE", or choices such as "cpu|gpu". Empty for a flag or an argument.
    std::string value;
    std::string help;
  };

  std::string name;
  std::string purpose;
  std::vector<Option> options;
};

/// The program's own, with no name, and then each command's.
std::vector<CommandUsage> describe_usage();

/// `arguments` leaves out the program's name. Throws an Error for bad usage.
Invocation parse_command_line(const Strings& arguments);

/// Whether --json is among stackpin's own arguments, even where the rest cannot be parsed.
bool asks_for_json(const Strings& arguments);

/// The value of an option such as --junit, even where the rest cannot be parsed. It is empty where
/// the option has none.
std::optional<std::string> early_argument(const Strings& arguments, const std::string& option);

/// "stackpin.doctor", or "stackpin" where no command is named.
std::string command_name(const Strings& arguments);

}  // namespace stackpin
