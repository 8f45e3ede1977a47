#include "audit/facts_cache.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/facts_json.hpp"

namespace stackpin {

namespace {

std::string inputs_of(const LockedPackage& wheel, const std::string& witness) {
  return fmt::format("facts {}\n{} {}{}", facts_version, wheel.name, wheel.sha256, witness);
}

PackageFacts scan_or_blame_the_cache(const LockedPackage& wheel, const Cache& cache) {
  PackageFacts facts;
  try {
    facts = scan_wheel(cache.wheel(wheel.sha256), wheel.name, cache.scratch());
  } catch (const Error& error) {
    if (error.status() == Exit::bad_input) {
      cache.require_intact_wheel(wheel.sha256, wheel.file);
    }
    throw;
  }
  if (std::ranges::any_of(facts.libraries, &LibraryFacts::corrupt)) {
    cache.require_intact_wheel(wheel.sha256, wheel.file);
  }
  return facts;
}

}  // namespace

std::optional<PackageFacts> recall_facts(const LockedPackage& wheel, const Cache& cache,
                                         const std::string& witness) {
  const auto record = cache.read_record(inputs_of(wheel, witness));
  if (!record) {
    return std::nullopt;
  }
  try {
    return nlohmann::json::from_cbor(*record).get<PackageFacts>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;  // A damaged record is only a miss.
  }
}

PackageFacts scan_cached_wheel(const LockedPackage& wheel, const Cache& cache) {
  PackageFacts facts = scan_or_blame_the_cache(wheel, cache);
  facts.name = wheel.name;
  facts.version = wheel.version;
  remember_facts(wheel, facts, cache);
  return facts;
}

void remember_facts(const LockedPackage& package, const PackageFacts& facts, const Cache& cache,
                    const std::string& witness) {
  std::string record;
  nlohmann::json::to_cbor(nlohmann::json(facts), record);
  cache.write_record(inputs_of(package, witness), record);
}

}  // namespace stackpin
