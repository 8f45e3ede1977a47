#include "base/system_files.hpp"

#include "archive/tar.hpp"
#include "base/debian_control.hpp"
#include "base/debian_files.hpp"
#include "base/root_files.hpp"
#include "binary/package_facts.hpp"
#include "registry/pull.hpp"
#include "util/temporary.hpp"

namespace stackpin {

bool is_python_metadata(std::string_view path) {
  return path.ends_with(".dist-info/METADATA") || path.ends_with(".egg-info/PKG-INFO") ||
         path.ends_with(".egg-info");
}

void add_release(std::string_view metadata, PythonReleases& releases) {
  PackageFacts facts;
  read_metadata(metadata, facts);
  if (!facts.name.empty() && !facts.version.empty()) {
    releases.emplace(facts.name, facts.version);
  }
}

SystemDescription describe_system(const Base& base, const DebianPackages& packages,
                                  const Cache& cache) {
  constexpr const char* status = "/var/lib/dpkg/status";
  fetch_layers(base.layers, cache);
  std::vector<fs::path> tars;
  tars.reserve(base.layers.size() + packages.size());
  for (const Layer& layer : base.layers) {
    tars.push_back(cache.blob(layer.digest));
  }
  const TemporaryFolder folder(cache.scratch());
  for (const auto& [name, package] : with_files(packages)) {
    cache.require_intact_wheel(package.sha256, file_name_of(package));
    extract_from_deb(cache.wheel(package.sha256), "data.tar",
                     tars.emplace_back(folder.path() / name));
  }
  const RootFiles files(
      tars,
      [&](const std::string& path) {
        const bool is_copyright =
            path.starts_with("/usr/share/doc/") && path.ends_with("/copyright");
        return is_copyright || is_python_metadata(path) || path == status ||
                       path.ends_with("/os-release")
                   ? Keep::content
                   : Keep::none;
      },
      cache);
  const auto text_of = [&](const std::string& path) {
    return files.find(path) != nullptr ? files.find(path)->content : "";
  };

  SystemDescription system = {parse_os_release(text_of("/etc/os-release")),
                              parse_dpkg_status(text_of(status))};
  for (const DebianPackages& list : {system.installed, packages}) {
    for (const auto& [name, package] : list) {
      system.licences[name] =
          licences_in_copyright(text_of("/usr/share/doc/" + name + "/copyright"));
    }
  }
  for (const auto& [path, node] : files.nodes()) {
    if (is_python_metadata(path)) {
      system.python_metadata[path] = node.content;
    }
  }
  return system;
}

}  // namespace stackpin
