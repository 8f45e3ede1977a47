#include "cli/command.hpp"
#include "store/cache_usage.hpp"

namespace stackpin {
namespace {

class CacheCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.option("--prune", "SIZE", m_limit,
                   "Remove what was used longest ago, down to a size such as 20GB");
  }

  void run(Report& report, const Context& context) override {
    const Cache& cache = context.cache();
    CacheResult result = {.path = cache.root().parent_path()};
    if (m_limit) {
      const std::uint64_t limit = parse_size(*m_limit);
      const PhaseTimer timer(report.timings, "prune");
      result.removed = prune_cache(cache, limit);
    }
    result.parts = measure_cache(cache);
    report.result = std::move(result);
  }

 private:
  std::optional<std::string> m_limit;
};

}  // namespace

std::unique_ptr<Subcommand> make_cache_command() {
  return std::make_unique<CacheCommand>();
}

}  // namespace stackpin
