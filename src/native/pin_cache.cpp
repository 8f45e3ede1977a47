#include "native/pin_cache.hpp"

#include <fmt/core.h>

#include "base/mmdebstrap.hpp"
#include "formats/lock_format.hpp"
#include "store/cache.hpp"

namespace stackpin {
namespace {

std::uint64_t milliseconds_of(NativePinCache::Time time) {
  return static_cast<std::uint64_t>(
      std::chrono::duration_cast<std::chrono::milliseconds>(time.time_since_epoch()).count());
}

/// Its first line is as released caches have it.
std::string debian_key(const Stack& stack) {
  return fmt::format("foundation 1\n{} {} {} {} {}\n{}", stack.base, stack.platform.name,
                     stack.uses_debian_python(), stack.mpi, chosen_debian_mirror(),
                     join(stack.system, " "));
}

std::string conda_key(const Stack& stack) {
  return fmt::format("{}\n{} {} {} {}\n{}", debian_key(stack), stack.python.str(),
                     stack.glibc.value_or(Version()).str(), stack.fabric.has_value(),
                     stack.target ? stack.target->describe() : "", join(stack.conda, "\n"));
}

/// A record is the time on one line, and then a lock.
std::optional<Lock> recall(const std::string& key, NativePinCache::Time since, const Cache& cache) {
  const std::string record = cache.read_record(key).value_or("");
  const std::size_t end = record.find('\n');
  if (parse_unsigned(record.substr(0, end)).value_or(0) < milliseconds_of(since)) {
    return std::nullopt;
  }
  try {
    return parse_lock_file(record.substr(end + 1), "the cache's record");
  } catch (const Error&) {
    return std::nullopt;  // A damaged record is only a miss.
  }
}

void keep_answer(const std::string& key, const Lock& lock, const Cache& cache) {
  cache.write_record(key, fmt::format("{}\n{}", milliseconds_of(std::chrono::system_clock::now()),
                                      format_lock_file(lock)));
}

}  // namespace

NativePinCache::NativePinCache(const Stack& stack, const Lock& kept, std::optional<Time> since,
                               const Context& context)
    : m_context(context), m_start(kept) {
  if (!since || !stack.bootstrap_suite() || !kept.system.empty() || !kept.conda.empty()) {
    return;
  }
  m_start = {.stack = stack};
  if (const auto whole = recall(conda_key(stack), *since, context.cache())) {
    m_start = {
        .stack = stack, .glibc = whole->glibc, .system = whole->system, .conda = whole->conda};
    return;
  }
  m_missing = {conda_key(stack)};
  if (const auto base = recall(debian_key(stack), *since, context.cache())) {
    m_start.system = base->system;
  } else {
    m_missing.push_back(debian_key(stack));
  }
}

void NativePinCache::remember(const Lock& lock) const {
  for (const std::string& key : m_missing) {
    keep_answer(key, lock, m_context.cache());
  }
}

DebianPackages list_bootstrap(const Stack& stack, const Strings& if_offered,
                              std::optional<NativePinCache::Time> since, const Context& context) {
  if (!since) {
    return simulate_bootstrap(stack, if_offered, nullptr);
  }
  const std::string key = debian_key(stack) + "\nand " + join(if_offered, " ");
  if (const auto known = recall(key, *since, context.cache())) {
    return known->system;
  }
  const Lock answer = {.stack = {.name = stack.name, .python = stack.python, .base = stack.base},
                       .glibc = {2, 17},
                       .system = simulate_bootstrap(stack, if_offered, &context.cache())};
  keep_answer(key, answer, context.cache());
  return answer.system;
}

}  // namespace stackpin
