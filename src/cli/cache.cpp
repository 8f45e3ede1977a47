#include <fmt/core.h>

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
    if (m_limit) {
      const std::uint64_t limit = parse_size(*m_limit);
      const PhaseTimer timer(report.timings, "prune");
      const Usage removed = prune_cache(cache, limit);
      report.counts["removed_bytes"] = removed.bytes;
      report.summary = fmt::format("removed {} ({})\n", count_of(removed.files, "file"),
                                   human_size(removed.bytes));
    }
    const std::map<std::string, std::string> contents = {
        {"blobs", "layers and bytecode"},
        {"partial", "downloads to resume"},
        {"records", "facts, and what was built of what"},
        {"wheels", "wheels, sources and conda packages"}};
    std::vector<Strings> rows;
    for (const auto& [part, usage] : measure_cache(cache)) {
      rows.push_back(
          {part, human_size(usage.bytes), count_of(usage.files, "file"), contents.at(part)});
      report.counts[part + "_bytes"] = usage.bytes;
      report.counts["bytes"] += usage.bytes;
    }
    report.values["path"] = cache.root().parent_path();
    report.summary += fmt::format("{}{} in {}\n", format_table(rows),
                                  human_size(report.counts["bytes"]), report.values["path"]);
  }

 private:
  std::optional<std::string> m_limit;
};

}  // namespace

std::unique_ptr<Subcommand> make_cache_command() {
  return std::make_unique<CacheCommand>();
}

}  // namespace stackpin
