#include "workflow/fetch.hpp"

#include "fetch/fetch.hpp"
#include "registry/pull.hpp"
#include "sources/fetch_sources.hpp"
#include "workflow/locking.hpp"

namespace stackpin {

void fetch_stack(const StackSource& source, const FetchRequest& request, Report& report,
                 const Context& context) {
  const LockFile file = request.frozen ? matching_lock(source) : current_lock(source, context);
  FetchResult& result = report.result.emplace<FetchResult>();
  result.packages = file.first().versions();
  result.has_several_platforms = file.platforms.size() > 1;
  for (Lock lock : file.platforms) {
    fetch_and_verify_wheels(lock, request.frozen, context);
    const bool with_base = lock.glibc_of_base() && !request.no_base;
    if (with_base) {
      fetch_layers(fetch_base(lock, request.frozen, context).layers, context.cache());
      fetch_conda_layers(lock, context);
      fetch_cluster_layer(lock, context.cache());
    }
    result.platforms.push_back(
        {lock.stack.platform, lock.packages.size(), total_size(lock.packages), with_base});
  }
}

}  // namespace stackpin
