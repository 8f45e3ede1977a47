#include "base/prepared_base.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/base_facts.hpp"
#include "base/base_image.hpp"
#include "base/base_layer.hpp"
#include "base/debian_files.hpp"
#include "base/mmdebstrap.hpp"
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

Base open_and_read(Lock& lock, bool pins_files, const std::string& engine, const Cache& cache) {
  Stack stack = lock.stack;
  Base base = open(lock, engine, cache);
  BaseContent content = inspect_base(base, stack.python, cache);
  add_sorted(stack.system, additions_for(content, lock.added_system));
  if (!std::ranges::all_of(
          stack.system, [&](const std::string& name) { return content.debian.contains(name); })) {
    SystemInstaller installer(base, stack, engine, cache);
    DebianPackages files = pins_files ? installer.pin() : DebianPackages();
    base.layers.push_back(files.empty() ? installer.layer_from_mirror({}, pins_files)
                                        : installer.layer_from_files(files, [] {}));
    content = inspect_base(base, stack.python, cache);
    content.facts.needs_system_layer = true;
    for (auto& [name, package] : files) {
      package.depends = content.debian[name].depends;
      content.debian[name] = package;
    }
  }
  lock.base = content.facts;
  lock.system = content.debian;
  return base;
}

void fetch_with(const Lock& lock, SystemInstaller& installer, const Cache& cache) {
  fetch_debs(
      lock,
      [&](const DebianPackages& missing) {
        if (!lock.base) {
          return find_debian_mirrors(lock.stack);
        }
        // Only its own apt knows its mirrors, and their keys and logins.
        installer.download(missing);
        return Strings();
      },
      cache);
}

/// None where the lock has no files or, unless they `must_match`, where some are gone.
std::optional<Layer> exact_layer(const Lock& lock, bool must_match, SystemInstaller& installer,
                                 const LayerOffers& offers, const Cache& cache) {
  const DebianPackages files = with_files(lock.system);
  if (files.empty()) {
    return std::nullopt;
  }
  const std::string gone = "Debian files gone 1\n" + format_hashes(files);
  const auto fetch_files = [&] { fetch_with(lock, installer, cache); };
  try {
    return lock.base ? installer.layer_from_files(files, fetch_files, offers)
                     : base_layer_from_files(lock, fetch_files, offers, cache);
  } catch (const Error& error) {
    // After `fetch` found them gone, a build needs no network to learn that again.
    const bool is_gone =
        error.kind() == Error::Kind::debian_files_gone ||
        (error.kind() == Error::Kind::debian_mirror_unreachable && cache.read_record(gone));
    if (must_match || !is_gone) {
      throw;
    }
    cache.write_record(gone, "");
    return std::nullopt;
  }
}

}  // namespace

Base read_base(Lock& lock, const std::string& engine, const Cache& cache) {
  return open_and_read(lock, true, engine, cache);
}

Base locked_base(Lock& lock, bool must_match, const std::string& engine, const Cache& cache,
                 const LayerOffers& offers) {
  if (!lock.stack.bootstrap_suite() && !lock.base) {
    return open_and_read(lock, false, engine, cache);
  }
  Base base = lock.base ? open(lock, engine, cache) : Base();
  if (lock.base && !lock.base->needs_system_layer) {
    return base;
  }
  SystemInstaller installer(base, lock.stack, engine, cache);
  if (const std::optional<Layer> exact = exact_layer(lock, must_match, installer, offers, cache)) {
    base.layers.push_back(*exact);
    return base;
  }
  base.layers.push_back(
      lock.base ? installer.layer_from_mirror(versions_of(lock.system), must_match)
                : base_layer_from_mirror(lock, must_match && !lock.system.empty(), cache));
  lock.system.clear();
  for (const auto& [name, version] : base.layers.back().packages) {
    lock.system[name] = {version};
  }
  return base;
}

Base fetch_debian_files(const Lock& lock, const std::string& engine, const Cache& cache) {
  Base base = lock.base ? open(lock, engine, cache) : Base();
  SystemInstaller installer(base, lock.stack, engine, cache);
  fetch_with(lock, installer, cache);
  return base;
}

}  // namespace stackpin
