#include "audit/fabric.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "audit/rules.hpp"
#include "model/fabric.hpp"
#include "util/embedded.hpp"

namespace stackpin {
namespace {

constexpr const char* plugin_name = "aws-ofi-nccl";
constexpr const char* use_a_newer_one = "give a newer archive as `fabric_plugin`";

const toml::table& table() {
  static const toml::table data = toml::parse(embedded_file("src/audit/data/fabric.toml"));
  return data;
}

Version version_of(std::string_view text) {
  return Version::parse_prefix(text).value_or(Version());
}

Version limit(const char* key) {
  return version_of(table()[key].value_or(""));
}

/// None for a release outside the table.
std::optional<Version> newest_nccl_for(const Version& plugin) {
  const auto releases = table()["releases"];
  std::optional<Version> nccl;
  Version last;
  for (std::size_t i = 0; releases[i]; ++i) {
    last = version_of(releases[i]["plugin"].value_or(""));
    nccl = last <= plugin ? version_of(releases[i]["nccl"].value_or("")) : nccl;
  }
  return plugin.minor_series() <= last ? nccl : std::nullopt;
}

class FabricCheck {
 public:
  FabricCheck(const FabricPlugin& plugin, const std::vector<LockedPackage>& packages,
              const AuditTarget& target, std::vector<Finding>& findings)
      : m_plugin(plugin),
        m_packages(packages),
        m_target(target),
        m_findings(findings),
        m_title(plugin.version ? fmt::format("{} {}", plugin_name, plugin.version->str())
                               : plugin_name) {}

  void run() {
    check_nccl();
    check_cuda();
    check_libfabric();
    for (const auto& [soname, versions] : m_plugin.needs) {
      check_need(soname);
    }
    check_runtime("GLIBC_", m_target.glibc);
    check_runtime("GLIBCXX_", m_target.glibcxx);
  }

 private:
  Finding& report(const char* code, Severity severity, const std::string& message,
                  const std::string& hint) {
    return m_findings.emplace_back(Finding{code, severity, plugin_name, message, hint});
  }

  void check_nccl() {
    const auto newest = m_plugin.version ? newest_nccl_for(*m_plugin.version) : std::nullopt;
    if (!newest) {
      report("unknown", Severity::warning,
             fmt::format("{} {}, so nothing says which NCCL it takes", m_title,
                         m_plugin.version ? "is not a release that stackpin knows"
                                          : "does not show its version"),
             "run `stackpin cluster` on the hardware");
    }
    const LockedPackage* nccl = find_nvidia_wheel(m_packages, "nvidia-nccl");
    if (nccl == nullptr) {
      report("missing-library", Severity::warning,
             fmt::format("no package has NCCL, which is what loads {}", m_title),
             "ask for a GPU build, such as torch or jax[cuda12]");
    } else if (const Version oldest = limit("oldest_nccl"); version_of(nccl->version) < oldest) {
      report("library-too-old", Severity::error,
             fmt::format("{} needs NCCL {} or later, and the lock has {}", m_title, oldest.str(),
                         nccl->title()),
             "use a newer framework")
          .remedies = {nccl->name + ">=" + oldest.str()};
    } else if (newest && version_of(nccl->version) > *newest) {
      report("version-skew", Severity::warning,
             fmt::format("{} was released for NCCL up to {}, and the lock has {}", m_title,
                         newest->str(), nccl->title()),
             use_a_newer_one);
    }
  }

  /// 0 where no wheel has the runtime.
  [[nodiscard]] std::uint64_t cuda_major() const {
    const LockedPackage* runtime = find_nvidia_wheel(m_packages, "nvidia-cuda-runtime");
    return runtime != nullptr ? version_of(runtime->version).part(0) : 0;
  }

  void check_cuda() {
    const Version first = limit("first_with_cuda_13");
    if (cuda_major() >= 13 && m_plugin.version && *m_plugin.version < first) {
      report("version-skew", Severity::error,
             fmt::format("{} does not support CUDA {}, which came in {}", m_title, cuda_major(),
                         first.str()),
             fmt::format("{}, or pin cuda under [libraries]", use_a_newer_one));
    }
  }

  void check_libfabric() {
    const auto found = m_target.conda.find("libfabric");
    const std::string version = found != m_target.conda.end() ? found->second : "";
    constexpr const char* loosen = "loosen the pin of libfabric under `conda`";
    if (const Version oldest = limit("oldest_libfabric");
        !brings_libfabric(m_plugin) && version_of(version) < oldest) {
      report("library-too-old", Severity::error,
             fmt::format("{} needs libfabric {} or later, and the lock has {}", m_title,
                         oldest.str(), version),
             loosen);
    }
    if (!m_plugin.unmet.empty()) {
      report("undefined-symbol", Severity::error,
             fmt::format("{} needs {}, which the image's libraries lack", m_title,
                         join_some({m_plugin.unmet.begin(), m_plugin.unmet.end()}, 3)),
             fmt::format("{}, lock with --upgrade, or give an older archive", loosen));
    }
    if (!m_plugin.libfabric_has_efa) {
      report("missing-library", Severity::error,
             fmt::format("this build of libfabric {} has no EFA provider", version), loosen);
    } else if (!m_plugin.libfabric_has_cuda) {
      report("no-gpudirect", Severity::warning,
             fmt::format("libfabric {} was built without CUDA, so the plug-in will refuse to use "
                         "EFA on p4d, p4de, p5 and later instances",
                         version),
             "give AWS's whole EFA installer as `fabric_plugin`, since it holds one with CUDA; or "
             "set OFI_NCCL_DISABLE_GDR_REQUIRED_CHECK=1, at a cost in bandwidth");
    }
  }

  void check_need(const std::string& soname) {
    if (soname.starts_with("libcudart.so.") && cuda_major() != 0) {
      if (soname != fmt::format("libcudart.so.{}", cuda_major())) {
        report("missing-library", Severity::error,
               fmt::format("{} needs {}, and the lock has CUDA {}", m_title, soname, cuda_major()),
               "give a build for that CUDA, or pin cuda under [libraries]");
      }
    } else if (!conda_package_with(soname) && !matches_any(rules().runtime_libraries, soname) &&
               !matches_any(rules().driver_libraries, soname)) {
      report("missing-library", Severity::warning,
             fmt::format("{} needs {}, which the base must have", m_title, soname),
             "add the Debian package that has it to `system`");
    }
  }

  void check_runtime(const std::string& prefix, const std::optional<Version>& available) {
    Version needed;
    for (const auto& [soname, versions] : m_plugin.needs) {
      for (const std::string& version : versions) {
        if (version.starts_with(prefix)) {
          needed = std::max(needed, version_of(version.substr(prefix.size())));
        }
      }
    }
    if (available && needed > *available) {
      report("libc-too-old", Severity::error,
             fmt::format("{} and its libraries need {}{}, and the system has {}", m_title, prefix,
                         needed.str(), *available == Version{0} ? "none" : available->str()),
             "use a newer base image, with libstdc++6");
    }
  }

  const FabricPlugin& m_plugin;
  const std::vector<LockedPackage>& m_packages;
  const AuditTarget& m_target;
  std::vector<Finding>& m_findings;
  std::string m_title;
};

}  // namespace

void check_fabric(const std::vector<LockedPackage>& packages, const AuditTarget& target,
                  std::vector<Finding>& findings) {
  if (target.fabric_plugin) {
    FabricCheck(*target.fabric_plugin, packages, target, findings).run();
  } else if (target.has_fabric) {
    findings.push_back({"unknown", Severity::warning, plugin_name,
                        "the fabric's plug-in has not been read", "run `stackpin lock`"});
  }
}

}  // namespace stackpin
