#include "export/dockerfile.hpp"

#include <fmt/core.h>

#include "cli/command.hpp"
#include "fetch/conda_files.hpp"
#include "fetch/fetch.hpp"
#include "sources/fetch_sources.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

class DockerfileCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    options.option("-o,--output", "DIR", m_folder, "The build context (default: dockerfiles/NAME)");
    options.flag("--wheels", m_with_wheels,
                 "Add the wheels and conda packages, so that it builds offline");
    options.option("--platform", "P", m_platform,
                   "Which of the lock's platforms (default: the first)");
  }

  void run(Report& report, const Context& context) override {
    const LockFile whole = current_lock(StackSource::open(m_stack), context);
    Lock lock =
        whole.for_platform(m_platform ? Platform::parse(*m_platform) : whole.stack.platform);
    const fs::path folder = m_folder.value_or("dockerfiles/" + lock.stack.name);
    const Cache& cache = context.cache();
    // The Dockerfile installs from that folder alone if it is there, so it must keep up.
    const bool with_wheels = m_with_wheels || fs::is_directory(folder / "wheels");
    if (with_wheels) {
      fetch_and_verify_wheels(lock, false, context);
      fetch_conda_packages(lock, cache);
    } else {
      fetch_sources(lock, false, context);
    }
    write_build_context(lock, fetch_cluster_layer(lock, cache), cache, folder);
    if (with_wheels) {
      add_wheels_to_context(lock, cache, folder);
    }
    report.packages = lock.versions();
    report.values["path"] = folder;
    report.summary =
        fmt::format("wrote {}\nnext: docker build -t {} {}\n", (folder / "Dockerfile").string(),
                    lock.stack.name, folder.string());
  }

 private:
  std::string m_stack;
  std::optional<std::string> m_folder;
  std::optional<std::string> m_platform;
  bool m_with_wheels = false;
};

}  // namespace

std::unique_ptr<Subcommand> make_dockerfile_command() {
  return std::make_unique<DockerfileCommand>();
}

}  // namespace stackpin
