#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "util/file.hpp"
#include "util/text.hpp"

namespace stackpin {

/// Changes to the environment. No value removes the variable.
using EnvironmentChanges = std::map<std::string, std::optional<std::string>>;

struct Command {
  /// The program, found on PATH, and its arguments. No shell sees them.
  Strings arguments;
  EnvironmentChanges environment;
  /// Writes the program's standard input, on a thread of its own. Without it, the input is empty.
  std::function<void(const File&)> feed;
  /// Takes standard output as it comes, in place of ProcessResult::out.
  ByteSink on_output;
  /// Takes standard error as it comes. ProcessResult::err still has it.
  ByteSink on_error;
  std::optional<std::chrono::seconds> time_limit;
  /// Runs even after Ctrl-C, since it tidies up.
  bool is_cleanup = false;
};

struct ProcessResult {
  /// The exit status, or 128 plus the signal that ended it.
  int status = 0;
  bool timed_out = false;
  std::string out;
  std::string err;

  [[nodiscard]] bool ok() const { return status == 0 && !timed_out; }
};

/// Runs a program to its end. On Ctrl-C it lets the program clean up, and then throws.
ProcessResult run(const Command& command);

/// Runs a program on our own standard input and error, and gives its status. Its standard output
/// goes to the descriptor `output`.
int run_attached(Strings arguments, int output);

/// Removes every variable of ours whose name matches none of the shell patterns.
EnvironmentChanges only_variables(const Strings& patterns);

/// A Command::feed that writes `text`.
std::function<void(const File&)> feed_text(std::string text);

}  // namespace stackpin
