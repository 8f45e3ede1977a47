#pragma once

#include "context/context.hpp"
#include "model/lock.hpp"

namespace stackpin {

/// Puts in the cache each wheel that no index has. One that comes out of its build with other
/// bytes takes the locked one's place in `lock`, and is a finding. If `frozen`, it is refused.
void fetch_sources(Lock& lock, bool frozen, const Context& context);

/// Puts every wheel in the cache. Those that it had are hashed again first.
void fetch_and_verify_wheels(Lock& lock, bool frozen, const Context& context);

}  // namespace stackpin
