#include "fetch/fetch.hpp"

#include <fmt/core.h>

#include "base/base_image.hpp"
#include "cli/command.hpp"
#include "registry/pull.hpp"
#include "sources/fetch_sources.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

class FetchCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    options.flag("--no-base", m_no_base, "Fetch the wheels alone");
    options.flag("--frozen", m_frozen, "Refuse a missing lock, or anything that differs from it");
    options.engine();
  }

  void run(Report& report, const Context& context) override {
    const StackSource source = StackSource::open(m_stack);
    const LockFile whole = m_frozen ? matching_lock(source) : current_lock(source, context);
    const Cache& cache = context.cache();
    report.packages = whole.first().versions();
    for (Lock lock : whole.platforms) {
      fetch_and_verify_wheels(lock, m_frozen, context);
      const bool with_base = lock.glibc_of_base() && !m_no_base;
      if (with_base) {
        fetch_layers(fetch_base(lock, m_frozen, context).layers, cache);
        fetch_conda_layers(lock, context);
        fetch_cluster_layer(lock, cache);
      }
      report.summary += fmt::format(
          "the cache has {} ({}){}{}\n", count_of(lock.packages.size(), "wheel"),
          human_size(total_size(lock.packages)), with_base ? " and the base" : "",
          whole.platforms.size() == 1 ? "" : fmt::format(" for {}", lock.stack.platform.name));
    }
  }

 private:
  std::string m_stack;
  bool m_no_base = false;
  bool m_frozen = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_fetch_command() {
  return std::make_unique<FetchCommand>();
}

}  // namespace stackpin
