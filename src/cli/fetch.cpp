#include "workflow/fetch.hpp"

#include <fmt/core.h>

#include "base/base_image.hpp"
#include "cli/command.hpp"
#include "registry/pull.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

class FetchCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    options.flag("--no-base", m_no_base, "Fetch the wheels alone");
    options.flag("--frozen", m_options.frozen,
                 "Refuse a missing lock, or anything that differs from it");
    options.engine(m_options.engine);
  }

  void run(Report& report) override {
    const Lock whole = current_lock(StackSource::open(m_stack), m_options.frozen, report.timings,
                                    m_options.engine);
    const Cache cache = Cache::open_default();
    report.packages = whole.versions();
    for (Lock& lock : whole.by_platform()) {
      fetch_and_verify_wheels(lock, m_options, cache, report.timings, report.findings);
      const bool with_base = lock.glibc_of_base() && !m_no_base;
      if (with_base) {
        fetch_layers(fetch_base(lock, m_options, cache, report.timings, report.findings).layers,
                     cache);
        fetch_conda_layers(lock, cache, report.timings);
        fetch_cluster_layer(lock, cache);
      }
      report.summary +=
          fmt::format("the cache has {} ({}){}{}\n", count_of(lock.packages.size(), "wheel"),
                      human_size(total_size(lock.packages)), with_base ? " and the base" : "",
                      whole.others.empty() ? "" : fmt::format(" for {}", lock.stack.platform.name));
    }
  }

 private:
  std::string m_stack;
  bool m_no_base = false;
  FetchOptions m_options;
};

}  // namespace

std::unique_ptr<Subcommand> make_fetch_command() {
  return std::make_unique<FetchCommand>();
}

}  // namespace stackpin
