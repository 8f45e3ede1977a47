#include "base/prepared_base.hpp"

#include <algorithm>

#include "base/base_facts.hpp"
#include "base/base_image.hpp"
#include "base/base_layer.hpp"
#include "base/system_layer.hpp"
#include "model/inheritance.hpp"

namespace stackpin {
namespace {

Base open(const Lock& lock, const std::string& engine, const Cache& cache) {
  return open_base({lock.stack.base, lock.stack.folder, lock.stack.platform, lock.base, engine},
                   cache);
}

/// Of what was added to a bootstrapped base, the packages that one in its place needs and can get.
Strings additions_for(const BaseContent& other, const SystemAdditions& added) {
  const std::set<std::string> programs = other.facts.tools.value_or(std::set<std::string>());
  const auto is_lacking = [&](const std::string& need) {
    return !other.facts.libraries.contains(need) && !programs.contains(need);
  };
  Strings packages;
  for (const auto& [package, wheels] : added.packages) {
    if (other.debian.contains("apt") && std::ranges::any_of(wheels, [&](const auto& wheel) {
          return std::ranges::any_of(wheel.second, is_lacking);
        })) {
      packages.push_back(package);
    }
  }
  return packages;
}

Base open_and_read(Lock& lock, bool asks_the_mirror, const std::string& engine,
                   const Cache& cache) {
  Stack stack = lock.stack;
  Base base = open(lock, engine, cache);
  BaseContent content = inspect_base(base, stack.python, cache);
  add_sorted(stack.system, additions_for(content, lock.added_system));
  if (!std::ranges::all_of(
          stack.system, [&](const std::string& name) { return content.debian.contains(name); })) {
    base.layers.push_back(system_layer(base, stack, {}, asks_the_mirror, engine, cache));
    content = inspect_base(base, stack.python, cache);
    content.facts.needs_system_layer = true;
  }
  lock.base = content.facts;
  lock.system = content.debian;
  return base;
}

}  // namespace

Base read_base(Lock& lock, const std::string& engine, const Cache& cache) {
  return open_and_read(lock, true, engine, cache);
}

Base locked_base(Lock& lock, bool must_match, const std::string& engine, const Cache& cache) {
  if (!lock.stack.bootstrap_suite() && !lock.base) {
    return open_and_read(lock, false, engine, cache);
  }
  Base base = lock.base ? open(lock, engine, cache) : Base();
  if (lock.base && !lock.base->needs_system_layer) {
    return base;
  }
  base.layers.push_back(
      lock.base ? system_layer(base, lock.stack, lock.system, must_match, engine, cache)
                : bootstrap_base_layer(lock, must_match && !lock.system.empty(), cache));
  lock.system = base.layers.back().packages;
  return base;
}

}  // namespace stackpin
