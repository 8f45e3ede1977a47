#include "workflow/earlier_locks.hpp"

#include <algorithm>

#include "formats/lock_format.hpp"
#include "python/requirement.hpp"

namespace stackpin {
namespace {

std::string digest_of_inputs(const Stack& stack) {
  return digest_of_settings(resolver_inputs(stack));
}

}  // namespace

Stack resolver_inputs(Stack stack) {
  stack.name = stack.tag = "";
  stack.bytecode = false;
  stack.image = {};
  stack.copies.clear();
  stack.tests.clear();
  stack.folder.clear();
  return stack;
}

void PinnedNames::add(const LockFile& file) {
  for (const Lock& lock : file.platforms) {
    for (const LockedPackage& package : lock.packages) {
      m_wheels.insert(package.name);
    }
    for (const CondaPackage& package : lock.conda) {
      m_conda.insert(package.name);
    }
  }
}

bool PinnedNames::contains(const std::string& package) const {
  return m_wheels.contains(normalize_name(package)) || m_conda.contains(package);
}

EarlierLocks::EarlierLocks(std::shared_ptr<LockStore> store) : m_store(std::move(store)) {
  const Strings gone = m_store->stale_cells();
  for (const auto& [cell, lock] : m_store->locks()) {
    const std::string key = digest_of_inputs(lock.stack);
    m_by_inputs.try_emplace(key, &lock);
    m_by_packages.try_emplace({lock.stack.python, lock.stack.packages}, &lock);
    if (std::ranges::binary_search(gone, cell) && m_nearest_gone.try_emplace(key, &lock).second) {
      m_gone.emplace_back(resolver_inputs(lock.stack), &lock);
    }
    m_pinned.add(lock);
  }
}

std::optional<LockFile> EarlierLocks::former(const StackSource& source) {
  if (auto own = source.read_lock(); own || m_gone.empty()) {
    return own;
  }
  const LockFile*& nearest = m_nearest_gone[digest_of_inputs(source.stack)];
  if (nearest == nullptr) {
    const Stack inputs = resolver_inputs(source.stack);
    nearest = std::ranges::min_element(m_gone, {}, [&](const auto& gone) {
                return std::pair(gone.first.python != inputs.python,
                                 describe_changes(gone.first, inputs).size());
              })->second;
  }
  return *nearest;
}

std::optional<LockFile> EarlierLocks::sibling(const StackSource& source) const {
  if (m_by_inputs.empty()) {
    return std::nullopt;
  }
  if (const auto same = m_by_inputs.find(digest_of_inputs(source.stack));
      same != m_by_inputs.end()) {
    return *same->second;
  }
  const auto alike = m_by_packages.find({source.stack.python, source.stack.packages});
  if (alike == m_by_packages.end()) {
    return std::nullopt;
  }
  const Lock& lock = alike->second->first();
  return LockFile{lock.stack, {{.stack = lock.stack, .packages = lock.packages}}};
}

}  // namespace stackpin
