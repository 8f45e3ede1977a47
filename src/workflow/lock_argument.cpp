#include "workflow/lock_argument.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/readers.hpp"
#include "formats/stack_source.hpp"
#include "util/characters.hpp"
#include "util/error.hpp"
#include "util/process.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

LockArgument read_revision(const std::string& argument) {
  const std::size_t colon = argument.find(':');
  const std::string revision = argument.substr(0, colon);
  const fs::path given = argument.substr(colon + 1);
  if (revision.empty() || given.empty()) {
    throw Error(Exit::bad_input, fmt::format("'{}' lacks a revision or a path", argument),
                "write both, as in origin/main:stack.lock.json");
  }
  LockArgument locks = {argument, has_extension(argument, ".toml") ? lock_path_of(given) : given};
  if (const auto text = read_from_git(revision, locks.path)) {
    locks.cells = read_cell_locks(*text, argument);
  }
  for (auto& [cell, lock] : locks.cells) {
    Stack stack = lock.stack;
    stack.folder = locks.path.parent_path();
    lock.set_stack(stack);
  }
  return locks;
}

LockArgument read_stack(const std::string& argument, std::vector<Finding>& findings) {
  const std::vector<StackSource> sources = StackSource::open_cells(argument);
  const StackSource& first = sources.at(0);
  const std::string hint = fmt::format("run `stackpin lock {}`", first.file_argument());
  LockArgument locks = {argument, first.lock_path};
  bool has_drifted = false;
  for (const StackSource& source : sources) {
    const std::optional<LockFile> lock = source.read_lock();
    has_drifted |= !lock || !drift(*lock, source.stack).empty();
    if (lock) {
      locks
          .cells[sources.size() == 1 && argument != first.file_argument() ? "" : source.cell.name] =
          *lock;
    }
  }
  if (locks.cells.empty()) {
    throw Error(Exit::bad_input, argument + " is not locked", hint);
  }
  if (has_drifted) {
    findings.push_back({"lock-drift", Severity::warning, "",
                        fmt::format("{} does not match its lock, and the lock was used", argument),
                        hint});
  }
  return locks;
}

bool is_file(const std::string& path) {
  return fs::exists(path) && !fs::is_directory(path);
}

}  // namespace

LockArgument LockArgument::read(const std::string& argument, std::vector<Finding>& findings) {
  const std::string name = is_file(argument) ? argument : argument.substr(0, argument.rfind('#'));
  const bool is_in_git = !is_file(name) && contains(name, ":");
  if (const std::string file = is_in_git ? name.substr(name.find(':') + 1) : name;
      is_project_file(file)) {
    refuse_if_unread(file);
    throw Error(
        Exit::bad_input,
        fmt::format("{} is {}, and this takes the lock of a stack", file, format_of(file).title),
        fmt::format("`stackpin init {}` writes a stack file of it", file));
  }
  if (!is_in_git &&
      (is_file(name) ? has_extension(name, ".toml") : !has_extension(name, ".json"))) {
    return read_stack(argument, findings);
  }
  if (!is_in_git && !is_file(name)) {
    throw Error(Exit::bad_input, name + " does not exist",
                "give a lock, a stack, or a lock in git such as origin/main:stack.lock.json");
  }
  LockArgument locks =
      is_in_git
          ? read_revision(name)
          : LockArgument{name, name, read_cell_locks(read_user_text(name, Author::program), name)};
  if (name != argument && !locks.cells.empty()) {
    locks.cells = {{"", locks.cell(argument.substr(name.size() + 1))}};
  }
  return locks;
}

const LockFile& LockArgument::cell(const std::string& wanted) const {
  if (!cells.contains(wanted)) {
    Strings names;
    std::ranges::transform(cells, std::back_inserter(names), &CellLocks::value_type::first);
    throw Error(Exit::bad_input, fmt::format("{} has no cell named '{}'", name, wanted),
                cells.contains("") ? "it has no matrix" : suggest(wanted, names));
  }
  return cells.at(wanted);
}

void LockArgument::require_present() const {
  if (cells.empty()) {
    throw Error(Exit::bad_input, fmt::format("{}: that revision has no {}", name, path.string()),
                "check the path, which starts at the current folder");
  }
}

std::optional<std::string> read_from_git(const std::string& revision, const fs::path& path) {
  const auto git = [&](Strings arguments, Exit status, const char* hint) {
    arguments.insert(arguments.begin(), {"git", "--literal-pathspecs"});
    const ProcessResult result = run({.arguments = arguments});
    if (!result.ok()) {
      throw Error(status,
                  fmt::format("git cannot read {} at '{}': {}", path.string(), revision,
                              last_lines(result.err, 3)),
                  hint);
    }
    return result.out;
  };
  // Its mode, its type, its hash and its name.
  const Strings entry = split_words(
      git({"ls-tree", "--end-of-options", revision, path}, Exit::bad_input,
          "give a lock, a stack or REVISION:PATH; a shallow clone needs `git fetch` first"));
  if (entry.empty()) {
    return std::nullopt;
  }
  return decode_text(git({"cat-file", "-p", entry.at(2)}, Exit::undetermined,
                         "fetch that revision with its files"));
}

}  // namespace stackpin
