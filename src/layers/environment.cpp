#include "layers/environment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "formats/json.hpp"
#include "formats/lock_format.hpp"
#include "layers/wheel_install.hpp"
#include "model/fabric.hpp"

namespace stackpin {
namespace {

// GKE mounts the driver here, and leaves the loader's settings alone.
constexpr const char* mounted_driver = "/usr/local/nvidia";

/// With the base's pip linked in beside site-packages, users can install more, while no tool
/// counts pip among the environment's packages.
void add_pip(const ImagePython& python, FileTree& tree) {
  const std::string folder = paths::library + "/dist-packages";
  tree.add_link(folder + "/pip", python.pip);
  if (!python.reads_dist_packages) {
    tree.add_file(paths::site_packages + "/_base_pip.pth", folder + "\n");
  }
  for (const char* name : {"pip", "pip3"}) {
    tree.add_file(paths::scripts + "/" + name,
                  launcher_script({name, "pip._internal.cli.main", "main"}), true);
  }
}

/// The base's own, and the two that CUDA and nvidia-smi need.
std::string driver_capabilities(const Lock& lock) {
  const Strings own = split_words(lock.base ? lock.base->driver_capabilities : "", ", ");
  std::set<std::string> all(own.begin(), own.end());
  all.insert({"compute", "utility"});
  return all.contains("all") ? "all" : join({all.begin(), all.end()}, ",");
}

std::string format_manifest(const Lock& installed, const std::optional<Revision>& revision) {
  OrderedJson json = {{"schema", 1},
                      {"name", installed.stack.name},
                      {"platform", installed.stack.platform.name},
                      {"base", installed.base ? installed.base->id : installed.stack.base},
                      {"python", installed.python_version().str()},
                      {"packages", OrderedJson::array()},
                      {"conda", installed.conda_versions()},
                      {"system", versions_of(installed.system)}};
  if (const auto& plugin = installed.fabric) {
    json["fabric_plugin"] = {{"version", plugin->version ? plugin->version->str() : ""},
                             {"sha256", plugin->sha256},
                             {"member", plugin->member}};
  }
  if (installed.parent) {
    json["parent"] = {{"name", installed.stack.extends}};
  }
  if (const ImageEnvironment* environment = installed.parent_environment()) {
    json["parent"]["packages"] = versions_of(environment->installed);
    json["parent"]["replaced"] = environment->replaced;
  }
  if (revision) {
    json["commit"] = revision->commit;
    json["uncommitted_changes"] = revision->has_uncommitted_changes;
  }
  for (LockedPackage package : installed.packages) {
    package.facts.reset();
    json["packages"].push_back(package_to_json(package));
  }
  return json.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + "\n";
}

}  // namespace

ImagePython ImagePython::of(const Lock& lock) {
  const Version& series = lock.stack.python;
  const std::string name = "python" + series.str();
  if (lock.uses_conda_python()) {
    return {series, fmt::format("{}/bin/{}", paths::conda, name),
            lock.conda_versions().contains("pip")
                ? fmt::format("{}/lib/{}/site-packages/pip", paths::conda, name)
                : ""};
  }
  if (lock.base) {
    return {series, lock.base->python, lock.base->pip};
  }
  return {series, lock.stack.uses_debian_python() ? "/usr/bin/" + name : "",
          "/usr/lib/python3/dist-packages/pip", true};
}

Layer build_environment_layer(const ImagePython& python, const Cache& cache) {
  const std::string versioned = "python" + python.series.str();
  FileTree tree;
  tree.add_file(paths::venv + "/pyvenv.cfg",
                fmt::format("home = {}\ninclude-system-site-packages = false\nversion = {}\n",
                            fs::path(python.program).parent_path().string(), python.series.str()));
  tree.add_link(paths::python, python.program);
  // Red Hat's Python looks for compiled packages there.
  tree.add_link(paths::venv + "/lib64", "lib");
  tree.add_link(paths::scripts + "/python3", "python");
  tree.add_link(paths::scripts + "/" + versioned, "python");
  tree.add_file(paths::scripts + "/activate",
                fmt::format("export VIRTUAL_ENV={}\nexport PATH=\"{}:$PATH\"\n", paths::venv,
                            paths::scripts));
  tree.add_folder(paths::site_packages);
  for (const std::string& folder : {paths::library, paths::headers}) {
    tree.add_folder(folder);
    tree.add_link(fs::path(folder).replace_filename(versioned), "python3");
  }
  if (!python.pip.empty()) {
    add_pip(python, tree);
  }
  return tree.to_layer("the environment for Python " + python.series.str(), cache);
}

Layer build_hiding_layer(const Cache& cache) {
  FileTree tree;
  tree.add_opaque_folder(paths::venv);
  return tree.to_layer("an empty " + paths::venv, cache);
}

Layer build_removal_layer(const ImageEnvironment& environment, const Folders& folders,
                          const Cache& cache) {
  FileTree tree;
  for (const std::string& path : environment.removed) {
    tree.add_whiteout(path);
  }
  tree.restate_folders(folders);
  return tree.to_layer(
      "the removal of" + replace_all(format_versions(environment.replaced), "\n", " "), cache);
}

Layer build_gpu_layer(const fs::path& probe, const Cache& cache) {
  FileTree tree;
  // For programs that run ldconfig to find the driver.
  tree.add_file("/etc/ld.so.conf.d/stackpin-nvidia.conf",
                fmt::format("{}/lib64\n", mounted_driver));
  if (!probe.empty()) {
    tree.add_local_file(paths::probe, probe, true);
  }
  return tree.to_layer("the GPU probe", cache);
}

Layer build_lock_layer(const Lock& lock, const Lock& installed,
                       const std::optional<Revision>& revision, const Cache& cache) {
  FileTree tree;
  tree.add_file(lock_path_in_image, format_lock_file(lock));
  tree.add_file(paths::manifest, format_manifest(installed, revision));
  return tree.to_layer("the lock and the manifest", cache);
}

std::vector<ImageVariable> image_variables(const Lock& lock) {
  const Stack& stack = lock.stack;
  std::vector<ImageVariable> variables;
  Strings programs;
  if (lock.parent_environment() == nullptr) {
    programs.push_back(paths::scripts);
    variables = {{"VIRTUAL_ENV", paths::venv}, {"LANG", "C.UTF-8"}};
  }
  if (!conda_specs(lock).empty()) {
    programs.push_back(paths::conda + "/bin");
  }
  Strings libraries = stack.fabric ? Strings{paths::fabric_links} : Strings();
  if (stack.target) {
    programs.push_back(fmt::format("{}/bin", mounted_driver));
    libraries.push_back(fmt::format("{}/lib64", mounted_driver));
  }
  if (!programs.empty()) {
    // conda-forge's packages may bring a Python, which must not come before the parent's.
    if (const ImageEnvironment* environment = lock.parent_environment()) {
      programs.insert(programs.begin(), fs::path(environment->python).parent_path());
    }
    variables.insert(variables.begin(), {"PATH", join(programs, ":"), true});
  }
  if (!libraries.empty()) {
    variables.push_back({"LD_LIBRARY_PATH", join(libraries, ":"), true});
  }
  if (stack.target) {
    // enroot adds no GPU without both.
    variables.push_back({"NVIDIA_VISIBLE_DEVICES", "all"});
    variables.push_back({"NVIDIA_DRIVER_CAPABILITIES", driver_capabilities(lock)});
  }
  for (const auto& [name, value] : stack.image.env) {
    const auto ours = std::ranges::find(variables, name, &ImageVariable::name);
    if (ours == variables.end()) {
      variables.push_back({name, value, is_search_path(name)});
    } else {
      ours->value = ours->prepends ? fmt::format("{}:{}", value, ours->value) : value;
    }
  }
  return variables;
}

}  // namespace stackpin
