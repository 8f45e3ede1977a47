#include "context/context.hpp"

namespace stackpin {

const Cache& LazyCache::open() {
  const std::scoped_lock lock(m_mutex);
  return m_cache ? *m_cache : m_cache.emplace(Cache::default_folder());
}

}  // namespace stackpin
