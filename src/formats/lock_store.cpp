#include "formats/lock_store.hpp"

#include <algorithm>
#include "util/temporary.hpp"

namespace stackpin {

LockStore::LockStore(fs::path path, std::optional<std::string_view> shipped, std::string stack_name,
                     std::set<std::string> cells)
    : m_path(std::move(path)),
      m_shipped(shipped),
      m_stack_name(std::move(stack_name)),
      m_cells(std::move(cells)) {}

std::string LockStore::name() const {
  return m_shipped && !fs::exists(m_path) ? "the shipped lock of " + m_stack_name : m_path.string();
}

const CellLocks& LockStore::locks() {
  if (m_locks) {
    return *m_locks;
  }
  if (fs::exists(m_path)) {
    return m_locks.emplace(read_cell_locks(read_user_text(m_path, Author::program), name()));
  }
  return m_locks.emplace(m_shipped ? read_cell_locks(*m_shipped, name()) : CellLocks());
}

Strings LockStore::stale_cells() {
  Strings stale;
  for (const auto& [cell, lock] : locks()) {
    if (!m_cells.contains(cell)) {
      stale.push_back(cell);
    }
  }
  return stale;
}

bool LockStore::save(const CellLocks& updates) {
  // Shards that run side by side take turns.
  const File turn = File::open_to_read(fs::absolute(m_path).parent_path());
  if (m_cells.size() > 1) {
    turn.lock();
  }
  m_locks.reset();
  CellLocks all = updates;
  all.insert(locks().begin(), locks().end());
  // A renamed cell takes its pins from the old one, so that stays until every cell has its own.
  const bool is_whole =
      std::ranges::all_of(m_cells, [&](const std::string& cell) { return all.contains(cell); });
  if (!m_cells.contains("") && all.contains("")) {
    auto whole_stack = all.extract("");
    whole_stack.key() = "before-the-matrix";
    all.insert(std::move(whole_stack));
  }
  std::erase_if(all, [&](const auto& entry) { return is_whole && !m_cells.contains(entry.first); });
  const std::string text = format_cell_locks(all);
  const bool has_changed = !fs::exists(m_path) || read_file(m_path) != text;
  if (has_changed) {
    write_file(m_path, text);
  }
  m_locks = std::move(all);
  return has_changed;
}

}  // namespace stackpin
