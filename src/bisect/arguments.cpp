#include "bisect/arguments.hpp"

#include <fmt/core.h>

#include "formats/stack_source.hpp"
#include "util/error.hpp"
#include "workflow/lock_argument.hpp"

namespace stackpin {

Lock read_lock_to_bisect(const std::string& argument, const std::string& cell,
                         std::vector<Finding>& findings) {
  const LockArgument locks = LockArgument::read(argument, findings);
  locks.require_present();
  if (cell.empty() && locks.cells.size() > 1) {
    throw Error(Exit::bad_input,
                fmt::format("{} holds {}", argument, count_of(locks.cells.size(), "cell")),
                fmt::format("choose one, as in --cell {}", locks.cells.begin()->first));
  }
  const LockFile& lock =
      cell.empty() || locks.cells.contains("") ? locks.cells.begin()->second : locks.cell(cell);
  return lock.for_platform(lock.platforms.size() == 1 ? lock.stack.platform : native_platform);
}

std::map<std::string, std::string> test_variables_of(const std::string& argument,
                                                     const std::string& cell) {
  std::map<std::string, std::string> variables;
  if (StackSource::is_named_by(argument) && !contains(argument, ":")) {
    for (const StackSource& source : StackSource::open_cells(argument)) {
      if (cell.empty() || source.cell.name.empty() || source.cell.name == cell) {
        variables = source.test_env;
      }
    }
  }
  return variables;
}

}  // namespace stackpin
