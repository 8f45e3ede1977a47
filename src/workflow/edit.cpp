#include "workflow/edit.hpp"

#include <fmt/core.h>

#include "formats/package_list.hpp"
#include "formats/stack_source.hpp"
#include "model/rebase.hpp"
#include "util/console.hpp"
#include "util/temporary.hpp"
#include "workflow/lock.hpp"

namespace stackpin {

void edit_stack(const EditRequest& request, Report& report, const Context& context) {
  const std::string& path = request.stack;
  const StackSource first = StackSource::open_cells(path).at(0);
  if (!fs::is_regular_file(path)) {
    throw Error(Exit::bad_input,
                path + (first.shipped_lock ? " is a shipped stack, which cannot be edited"
                                           : " is one cell, and all share their `packages`"),
                first.shipped_lock ? fmt::format("`stackpin init {}` writes a copy", path)
                                   : "name the stack file alone");
  }
  const std::string original = read_user_text(path);
  std::string text = original;
  for (const std::string& requirement : request.to_add) {
    // A path is typed from the current folder.
    text =
        with_package(text, path, rebased(Requirement::parse(requirement), "", first.stack.folder));
  }
  for (const std::string& name : request.to_remove) {
    text = without_package(text, path, Requirement::parse(name).name);
  }
  const std::vector<StackSource> cells = StackSource::open_edited(path, text);
  const std::string bytes = read_file(path);
  const auto restore = [&] {
    if (text != original) {
      write_file(path, bytes);
    }
  };
  // Before the lock, since the file may be within a project whose hash that records.
  if (text != original) {
    write_file(path, contains(bytes, "\r\n") ? replace_all(text, "\n", "\r\n") : text);
  }
  if (!request.no_lock) {
    try {
      lock_cells(cells, {}, report, context, Saving::all_or_none);
    } catch (...) {
      restore();
      throw;
    }
    if (!report.cells.empty() && report.get<LockResult>() == nullptr) {
      restore();
      return;
    }
  }
  say((text != original ? "wrote " : "kept ") + path);
}

}  // namespace stackpin
