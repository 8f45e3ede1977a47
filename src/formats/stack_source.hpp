#pragma once

#include <memory>
#include <optional>
#include <string>

#include "formats/lock_store.hpp"
#include "formats/stack_file.hpp"
#include "util/file.hpp"

namespace stackpin {

/// A stack file and its lock, or one cell of them: what a STACK argument names.
struct StackSource : StackDefinition {
  /// The argument that names it. A cell's is FILE#CELL.
  std::string argument;
  std::string text;  ///< Of a shipped stack alone, for `init` to copy.
  /// Where a new lock goes: beside the stack file or, for a shipped stack, in the current folder.
  fs::path lock_path;
  /// A shipped stack's own lock, which serves until there is one at `lock_path`.
  std::optional<std::string_view> shipped_lock;
  std::shared_ptr<LockStore> store;
  /// The stack that it extends, or null.
  std::shared_ptr<const StackSource> parent;

  /// Opens a path or, when no file has that name, a shipped stack. A matrix needs #CELL after it.
  static StackSource open(const std::string& argument);

  /// Every cell, or the one after a #. A stack with no matrix gives itself.
  static std::vector<StackSource> open_cells(const std::string& argument);

  /// The cells that the stack file at `path` would have, if it held `text`.
  static std::vector<StackSource> open_edited(const std::string& path, std::string_view text);

  /// Its first cell, if it has a matrix.
  static std::optional<StackSource> shipped(const std::string& name);

  /// Whether this names a stack file or a shipped stack, by its form.
  static bool is_named_by(const std::string& argument);

  [[nodiscard]] std::optional<LockFile> read_lock() const;

  /// The argument that names all its cells.
  [[nodiscard]] std::string file_argument() const {
    return cell.name.empty() ? argument : argument.substr(0, argument.rfind('#'));
  }

  /// The lock's path, or "the shipped lock of NAME".
  [[nodiscard]] std::string lock_name() const { return store->name(); }
};

Strings shipped_stack_names();

/// X.lock.json for X.toml.
fs::path lock_path_of(const fs::path& stack_file);

}  // namespace stackpin
