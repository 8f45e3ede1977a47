#include "workflow/earlier_locks.hpp"

#include <algorithm>

#include "formats/lock_format.hpp"
#include "python/requirement.hpp"

namespace stackpin {
namespace {

std::string question_key(const Stack& stack) {
  return digest_of_settings(question_of(stack));
}

}  // namespace

Stack question_of(Stack stack) {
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
    const std::string key = question_key(lock.stack);
    m_by_question.try_emplace(key, &lock);
    m_by_packages.try_emplace({lock.stack.python, lock.stack.packages}, &lock);
    if (std::ranges::binary_search(gone, cell) && m_nearest_gone.try_emplace(key, &lock).second) {
      m_gone.emplace_back(question_of(lock.stack), &lock);
    }
    m_pinned.add(lock);
  }
}

std::optional<LockFile> EarlierLocks::former(const StackSource& source) {
  if (auto own = source.read_lock(); own || m_gone.empty()) {
    return own;
  }
  const LockFile*& nearest = m_nearest_gone[question_key(source.stack)];
  if (nearest == nullptr) {
    const Stack question = question_of(source.stack);
    nearest = std::ranges::min_element(m_gone, {}, [&](const auto& gone) {
                return std::pair(gone.first.python != question.python,
                                 describe_changes(gone.first, question).size());
              })->second;
  }
  return *nearest;
}

std::optional<LockFile> EarlierLocks::sibling(const StackSource& source) const {
  if (m_by_question.empty()) {
    return std::nullopt;
  }
  if (const auto same = m_by_question.find(question_key(source.stack));
      same != m_by_question.end()) {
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
