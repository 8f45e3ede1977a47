#include "native/native_pins.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/base_facts.hpp"
#include "base/base_image.hpp"
#include "base/micromamba.hpp"
#include "base/mmdebstrap.hpp"
#include "base/prepared_base.hpp"
#include "hardware/drivers.hpp"
#include "model/fabric.hpp"
#include "native/fabric_plugin.hpp"
#include "native/pin_cache.hpp"
#include "util/console.hpp"

namespace stackpin {
namespace {

/// For a base whose glibc is not known: RHEL 8's, which PyTorch and JAX build for.
Version assumed_glibc() {
  return {2, 28};
}

bool has_same_base(const Stack& a, const Stack& b) {
  return a.base == b.base && a.platform == b.platform;
}

void pin_bootstrap(Lock& lock, const Lock& kept, const Cache* cache) {
  const Stack& stack = lock.stack;
  if (has_same_base(kept.stack, stack) && kept.stack.system == stack.system &&
      kept.stack.uses_debian_python() == stack.uses_debian_python() &&
      kept.system.contains("libc6")) {
    lock.system = kept.bare_system();
  } else {
    say("listing the packages of " + stack.base);
    lock.system = simulate_bootstrap(stack, {}, cache);
  }
}

void pin_image(Lock& lock, const Lock& kept, const NativeOptions& options, bool may_go_unread,
               const Context& context) {
  const Stack& stack = lock.stack;
  if (has_same_base(kept.stack, stack) && kept.base) {
    lock.base = kept.base;
    if (kept.stack.system == stack.system && kept.stack.python == stack.python) {
      lock.system = kept.system;
      return;
    }
  } else if (options.leave_base_unread) {
    return;
  }
  try {
    read_base(lock, context.engine, context.cache());
  } catch (const Error& error) {
    const bool is_in_engine = error.kind() == Error::Kind::image_only_in_engine;
    // A parent's pin would stay, and say that no system package is needed.
    if (!may_go_unread || lock.base ||
        (!is_in_engine && error.kind() != Error::Kind::registry_unreachable)) {
      throw;
    }
    context.findings.push_back(
        {"base-not-pinned", Severity::warning, "",
         fmt::format("{}\nso it is not pinned, and is taken to have Python {} and glibc {}",
                     error.what(), stack.python.str(), stack.glibc.value_or(assumed_glibc()).str()),
         is_in_engine ? error.hint() : "lock again where the registry can be reached"});
  }
  if (lock.base && !stack.parent_image()) {
    std::ranges::copy(hidden_by_the_image(*lock.base), std::back_inserter(context.findings));
  }
}

void pin_conda(Lock& lock, const Lock& kept, const NativeOptions& options) {
  const Stack& stack = lock.stack;
  const bool is_unchanged =
      conda_specs(kept) == conda_specs(lock) && kept.stack.python == stack.python &&
      kept.stack.platform == stack.platform && kept.stack.target == stack.target &&
      kept.glibc == lock.glibc && kept.base_lacks_python() == lock.base_lacks_python();
  std::vector<CondaPackage> pinned =
      kept.stack.platform == stack.platform ? kept.conda : std::vector<CondaPackage>();
  const std::size_t freed = std::erase_if(pinned, [&](const CondaPackage& package) {
    return std::ranges::find(options.upgrade_packages, package.name) !=
           options.upgrade_packages.end();
  });
  if (is_unchanged && freed == 0 && !pinned.empty()) {
    lock.conda = std::move(pinned);
    return;
  }
  // Not the free-threaded build, or PyPy: the wheels are chosen for plain CPython.
  const std::string python = fmt::format("python {}.* {}", stack.python.str(),
                                         stack.python < Version{3, 13}
                                             ? "*_cpython"
                                             : "*_cp" + replace_all(stack.python.str(), ".", ""));
  CondaRequest request = {
      conda_specs(lock),
      {python},
      stack.platform,
      lock.glibc,
      stack.target ? std::optional(newest_cuda_for(stack.target->driver)) : std::nullopt};
  if (lock.base_lacks_python()) {
    request.specs.insert(request.specs.end(), {python, "pip"});
    if (lock.base && !lock.base->glibcxx) {
      request.specs.emplace_back("libstdcxx");
    }
    request.pins.clear();
  }
  say("resolving " + join_some(request.specs, 4) + " from conda-forge");
  CondaRequest as_before = request;
  for (const CondaPackage& package : pinned) {
    as_before.pins.push_back(
        fmt::format("{}=={}={}", package.name, package.version, package.build));
  }
  try {
    lock.conda = solve_conda(as_before);
  } catch (const Error&) {
    if (pinned.empty()) {
      throw;
    }
    lock.conda = solve_conda(request);
  }
}

}  // namespace

Lock pin_native_dependencies(const Stack& stack, const Lock& previous, const Lock& to_keep,
                             const NativeOptions& options, const Context& context) {
  const NativePinCache pin_cache(stack, to_keep, options.reuse_since, context);
  const Lock& kept = pin_cache.starting_point();
  const bool may_go_unread = !previous.base || previous.stack.base != stack.base;
  Lock lock = {.stack = stack};
  {
    const PhaseTimer timer(context.timings, "base");
    stack.bootstrap_suite()
        ? pin_bootstrap(lock, kept, options.reuse_since ? &context.cache() : nullptr)
        : pin_image(lock, kept, options, may_go_unread, context);
  }
  const std::optional<Version> glibc = lock.glibc_of_base();
  lock.glibc = glibc ? std::min(*glibc, stack.glibc.value_or(*glibc))
                     : stack.glibc.value_or(assumed_glibc());
  // An audit does not fetch hundreds of megabytes for it, and says that it was not read.
  if (stack.fabric && (kept.fabric || !options.leave_base_unread)) {
    const PhaseTimer timer(context.timings, "fabric");
    lock.fabric = pin_fabric_plugin(lock, kept, context.cache());
  }
  const bool needs_python = lock.base_lacks_python() && !stack.parent_image();
  if (!conda_specs(lock).empty() || needs_python) {
    const PhaseTimer timer(context.timings, "conda");
    pin_conda(lock, kept, options);
  }
  if (lock.fabric && (lock.fabric != kept.fabric || lock.conda != kept.conda)) {
    const PhaseTimer timer(context.timings, "fabric");
    link_fabric_plugin(*lock.fabric, lock, context.cache());
  }
  pin_cache.remember(lock);
  return lock;
}

}  // namespace stackpin
