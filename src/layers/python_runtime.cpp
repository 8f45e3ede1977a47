#include "layers/python_runtime.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/base_facts.hpp"
#include "base/root_files.hpp"
#include "binary/wheel.hpp"
#include "oci/file_tree.hpp"
#include "util/environment.hpp"
#include "util/programs.hpp"

namespace stackpin {
namespace {

/// What the builds of Python that bases have are linked to.
bool is_runtime_library(const std::string& name) {
  static const Strings stems = {"ld",       "libc",       "libm",     "libz",
                                "libdl",    "librt",      "libutil",  "libexpat",
                                "libcrypt", "libpthread", "libgcc_s", "libpython3"};
  return is_library_name(name) &&
         std::ranges::find(stems, name.substr(0, name.find_first_of(".-"))) != stems.end();
}

/// What starting up, coding lines and \N{...} escapes need.
bool is_needed_module(const std::string& name) {
  return (name.ends_with(".py") && (!contains(name, "/") || name.starts_with("encodings/"))) ||
         name.starts_with("lib-dynload/unicodedata") || name.starts_with("lib-dynload/_codecs_") ||
         name.starts_with("lib-dynload/_multibytecodec");
}

/// Empty for a path outside it.
std::string path_in_standard_library(const std::string& path, const std::string& prefix,
                                     const std::string& python) {
  for (const char* lib : {"lib", "lib64"}) {
    if (const std::string folder = fmt::format("{}/{}/{}/", prefix, lib, python);
        path.starts_with(folder)) {
      return path.substr(folder.size());
    }
  }
  return "";
}

std::string emulator_for(const Platform& platform) {
  for (const char* suffix : {"-static", ""}) {
    if (std::string program = fmt::format("qemu-{}{}", platform.machine, suffix);
        find_program(program)) {
      return program;
    }
  }
  throw missing_program(fmt::format("qemu-{}", platform.machine));
}

}  // namespace

PythonRuntime::PythonRuntime(std::vector<Layer> layers, ImagePython python, Platform platform,
                             const Cache& cache)
    : m_layers(std::move(layers)),
      m_python(std::move(python)),
      m_platform(platform),
      m_cache(cache) {
  std::string inputs = m_python.program;
  for (const Layer& layer : m_layers) {
    inputs += "\n" + layer.diff_id;
  }
  m_identity = sha256_hex(inputs);
}

/// As /python, /lib/* and /modules/*, with no links.
Layer PythonRuntime::gather() const {
  const std::string name = "python" + m_python.series.str();
  const std::string prefix = fs::path(m_python.program).parent_path().parent_path();
  const auto module_name = [&](const std::string& path) {
    return path_in_standard_library(path, prefix, name);
  };
  // A parent's gigabytes of wheels have no part in its Python.
  std::vector<Layer> layers = m_layers;
  std::erase_if(layers, [](const Layer& layer) {
    return layer.inputs.starts_with("wheel:") || layer.inputs.starts_with("bytecode:");
  });
  const RootFiles files = RootFiles::of(
      layers,
      [&](const std::string& path) {
        const bool is_needed = path.starts_with(prefix + "/bin/python3") ||
                               is_needed_module(module_name(path)) ||
                               is_runtime_library(fs::path(path).filename());
        return is_needed ? Keep::content : Keep::none;
      },
      m_cache);

  std::map<std::string, const RootFiles::Node*> chosen = {
      {"/python", files.find(m_python.program)}};
  Strings folders = library_folders(m_platform);
  folders.insert(folders.begin(), prefix == "/usr" ? folders[0] : prefix + "/lib");
  for (const std::string& folder : folders) {
    const std::string real_folder = files.resolve(folder);
    for (const auto& [path, node] : files.nodes()) {
      const std::string file = fs::path(path).filename();
      if (fs::path(path).parent_path() == real_folder && is_runtime_library(file) &&
          files.find(path) != nullptr) {
        chosen.emplace(file.starts_with("ld-linux") ? "/ld.so" : "/lib/" + file, files.find(path));
      }
    }
  }
  for (const auto& [path, node] : files.nodes()) {
    if (is_needed_module(module_name(path)) && node.target.empty()) {
      chosen.emplace(
          "/modules/" + fs::path(replace_all(module_name(path), "lib-dynload/", "")).string(),
          &node);
    }
  }
  if (chosen["/python"] == nullptr || !chosen.contains("/ld.so")) {
    throw Error(Exit::no,
                fmt::format("the image has no {}, or no loader, to compile bytecode with",
                            m_python.program),
                "write bytecode = false");
  }
  FileTree tree;
  for (const auto& [path, node] : chosen) {
    tree.add_file(path, node->content);
  }
  return tree.to_layer("Python", m_cache);
}

void PythonRuntime::unpack() {
  const std::string inputs = "python runtime 1\n" + m_identity;
  const std::optional<Layer> known = recall_layer(m_cache, inputs);
  const Layer layer = known ? *known : gather();
  remember_layer(m_cache, inputs, layer);
  stream_checked(layer, m_cache, [](std::string_view) {});
  const fs::path root = m_folder.emplace(m_cache.scratch()).path();
  read_tar(m_cache.blob(layer.digest), [&](const TarEntry& entry, const TarContent& content) {
    const fs::path path = root / safe_relative_path(entry.path);
    if (entry.type == TarEntry::Type::file) {
      make_folders(path.parent_path());
      const File file = File::open_to_append(path);
      content([&](std::string_view piece) { file.write(piece); });
      fs::permissions(path, fs::perms::owner_all);
    }
  });
  m_root = root;
}

Command PythonRuntime::command(const Strings& arguments) {
  Command command;
  if (m_platform != native_platform) {
    command.arguments.push_back(emulator_for(m_platform));
  }
  {
    const std::scoped_lock lock(m_mutex);
    if (m_root.empty()) {
      unpack();
    }
  }
  command.arguments.insert(command.arguments.end(),
                           {m_root / "ld.so", "--inhibit-cache", "--library-path", m_root / "lib",
                            m_root / "python", "-S", "-B", "-Wignore"});
  std::ranges::copy(arguments, std::back_inserter(command.arguments));
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    command.environment[split(*entry, '=')[0]] = std::nullopt;
  }
  command.environment["PYTHONHOME"] = m_root;
  command.environment["PYTHONPATH"] = m_root / "modules";
  // The order of a set's members, and so the bytecode, follows their hashes.
  command.environment["PYTHONHASHSEED"] = "0";
  command.environment["PYTHONUTF8"] = "1";
  return command;
}

}  // namespace stackpin
