#include "base/base_facts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/debian_control.hpp"
#include "base/root_files.hpp"
#include "formats/json.hpp"
#include "model/frameworks.hpp"
#include "model/paths.hpp"
#include "model/tools.hpp"
#include "util/console.hpp"
#include "util/glob.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

constexpr const char* dpkg_status = "/var/lib/dpkg/status";

Strings framework_packages() {
  Strings patterns;
  for (const Framework& framework : frameworks()) {
    std::ranges::copy(framework.base_packages, std::back_inserter(patterns));
  }
  return patterns;
}

/// The name and version of the framework whose METADATA file this is.
std::optional<Strings> framework_at(const std::string& path) {
  constexpr std::string_view ending = ".dist-info/METADATA";
  if (!path.ends_with(ending)) {
    return std::nullopt;
  }
  const fs::path stem = path.substr(0, path.size() - ending.size());
  Strings parts = split(stem.filename().string(), '-');
  if (parts.size() != 2 || !stem.parent_path().string().ends_with("-packages")) {
    return std::nullopt;
  }
  parts[0] = replace_all(parts[0], "_", "-");
  return matches_any(framework_packages(), parts[0]) ? std::optional(parts) : std::nullopt;
}

Keep what_to_keep(const std::string& path) {
  const std::string name = fs::path(path).filename();
  if (name == "libc.so.6" || name.starts_with("libc-2.") ||
      (name.starts_with("libstdc++.so.6") && !name.ends_with(".py"))) {
    return Keep::library;
  }
  if (path == dpkg_status || name == "patchlevel.h" || name == "os-release" ||
      path.starts_with("/etc/ld.so.conf")) {
    return Keep::content;
  }
  const bool is_marker = path.ends_with("/asyncio/__init__.py") ||
                         path.ends_with("/pip/__init__.py") || name == "pyvenv.cfg" ||
                         framework_at(path) || may_be_tool(path);
  return is_marker || is_library_name(name) || name.starts_with("python3") ? Keep::name
                                                                           : Keep::none;
}

class BaseReader {
 public:
  BaseReader(const Base& base, const Cache& cache)
      : m_base(base), m_files(RootFiles::of(base.layers, what_to_keep, cache)) {}

  BaseContent read(const Version& python) {
    m_content.debian = parse_dpkg_status(text_of(dpkg_status));
    m_content.facts.distribution = parse_os_release(text_of("/etc/os-release"));
    m_content.facts.has_environment = m_files.find(paths::venv + "/pyvenv.cfg") != nullptr;
    find_libraries();
    find_python(python);
    find_tools(python);
    read_settings();
    m_content.facts.folders = m_files.folders();
    for (const auto& [path, node] : m_files.nodes()) {
      if (const auto framework = framework_at(path)) {
        m_content.facts.frameworks[framework->at(0)] = framework->at(1);
      }
    }
    return m_content;
  }

 private:
  [[nodiscard]] std::string text_of(const std::string& path) const {
    const RootFiles::Node* node = m_files.find(path);
    return node != nullptr ? node->content : "";
  }

  void read_settings() {
    BaseFacts& facts = m_content.facts;
    facts.user = parse_one_line(user_of(m_base));
    facts.has_entrypoint = has_entrypoint(m_base);
    facts.driver_capabilities = parse_one_line(variable_of(m_base, "NVIDIA_DRIVER_CAPABILITIES"));
    facts.cuda_requirement = variable_of(m_base, "NVIDIA_REQUIRE_CUDA");
    // What NVIDIA's toolkit makes of an image from before that variable.
    if (const auto cuda = Version::parse_prefix(variable_of(m_base, "CUDA_VERSION"));
        cuda && facts.cuda_requirement.empty()) {
      facts.cuda_requirement = "cuda>=" + cuda->minor_series().str();
    }
  }

  [[nodiscard]] Strings loader_folders() const {
    Strings folders = split_words(variable_of(m_base, "LD_LIBRARY_PATH"), ":");
    for (const auto& [path, node] : m_files.nodes()) {
      for (const std::string& line :
           split_lines(path.starts_with("/etc/ld.so.conf") ? node.content : "")) {
        if (line.starts_with('/')) {
          folders.push_back(split_words(line)[0]);
        }
      }
    }
    for (const Platform& platform : {linux_amd64, linux_arm64}) {
      std::ranges::copy(library_folders(platform), std::back_inserter(folders));
    }
    return folders;
  }

  void find_libraries() {
    std::set<std::string> folders;
    for (const std::string& folder : loader_folders()) {
      folders.insert(m_files.resolve(folder));
    }
    BaseFacts& facts = m_content.facts;
    for (const auto& [text, entry] : m_files.nodes()) {
      const fs::path path = text;
      const std::string name = path.filename();
      const RootFiles::Node* node =
          folders.contains(path.parent_path()) ? m_files.find(text) : nullptr;
      if (node == nullptr || !is_library_name(name) || !is_word(name, "._-+")) {
        continue;
      }
      facts.libraries.insert(name);
      if (node->library && name == "libc.so.6") {
        facts.glibc = std::max(
            facts.glibc, newest_glibc_version(*node->library).value_or(Version()).minor_series());
      } else if (node->library && name == "libstdc++.so.6") {
        facts.glibcxx = std::max(facts.glibcxx, newest_glibc_version(*node->library));
      }
    }
    if (facts.glibc < Version{2, 17} || facts.glibc.part(0) != 2) {
      throw Error(Exit::no, "the base has no glibc from 2.17 on, which wheels need",
                  "use a base such as Debian or Ubuntu; Alpine has musl");
    }
    // A release of glibc that adds no symbol defines no version of its own.
    if (m_content.debian.contains("libc6")) {
      const Version packaged =
          Version::parse_prefix(m_content.debian["libc6"].version).value_or(Version());
      facts.glibc =
          std::max(facts.glibc, packaged.part(0) == 2 ? packaged.minor_series() : Version());
    }
  }

  void find_python(const Version& series) {
    const std::string name = "python" + series.str();
    for (const std::string& folder : split_words(
             variable_of(m_base, "PATH") + ":/usr/local/bin:/usr/bin:/opt/conda/bin", ":")) {
      const std::string program = m_files.resolve(fmt::format("{}/{}", folder, name));
      const std::string prefix = fs::path(program).parent_path().parent_path();
      // Debian's python3-minimal has the program without most of the library.
      const bool is_whole =
          std::ranges::any_of(Strings{"lib", "lib64"}, [&](const std::string& lib) {
            return m_files.find(fmt::format("{}/{}/{}/asyncio/__init__.py", prefix, lib, name)) !=
                   nullptr;
          });
      if (m_files.find(program) != nullptr && is_whole && is_word(program, "/._-+") &&
          !program.starts_with(paths::venv + "/")) {
        m_content.facts.python = program;
        m_content.facts.python_version = find_version(prefix, series);
        find_pip(prefix, name);
        return;
      }
    }
  }

  [[nodiscard]] std::optional<Version> find_version(const std::string& prefix,
                                                    const Version& series) const {
    const std::string name = "python" + series.str();
    Strings claims = split(text_of(fmt::format("{}/include/{}/patchlevel.h", prefix, name)), '"');
    if (prefix == "/usr" && m_content.debian.contains(name)) {
      claims.push_back(m_content.debian.at(name).version);
    }
    claims.push_back(variable_of(m_base, "PYTHON_VERSION"));
    for (const std::string& claim : claims) {
      if (auto version = Version::parse_prefix(claim);
          version && version->minor_series() == series) {
        return version;
      }
    }
    return std::nullopt;
  }

  void find_tools(const Version& series) {
    const ToolFinder finder = {[&](const std::string& path) { return m_files.file_at(path); },
                               [&](const std::string& name) { return variable_of(m_base, name); }};
    std::set<std::string>& found = m_content.facts.tools.emplace(finder.compilers());
    if (const fs::path python = m_content.facts.python;
        !python.empty() && finder.has_python_headers(python.parent_path(), series)) {
      found.insert(tools::python_headers);
    }
  }

  void find_pip(const std::string& prefix, const std::string& name) {
    for (const std::string& pip : {fmt::format("{}/lib/{}/site-packages/pip", prefix, name),
                                   fmt::format("{}/local/lib/{}/dist-packages/pip", prefix, name),
                                   prefix + "/lib/python3/dist-packages/pip"}) {
      if (m_content.facts.pip.empty() && m_files.find(pip + "/__init__.py") != nullptr) {
        m_content.facts.pip = pip;
      }
    }
  }

  const Base& m_base;
  RootFiles m_files;
  BaseContent m_content;
};

std::optional<BaseContent> recall_content(const std::string& inputs, const Cache& cache) {
  try {
    const OrderedJson json = OrderedJson::parse(cache.read_record(inputs).value_or(""));
    return BaseContent{base_from_json(json.at("facts")), read_debian_packages(json)};
  } catch (const std::exception&) {
    return std::nullopt;  // A damaged record is only a miss.
  }
}

}  // namespace

Strings library_folders(const Platform& platform) {
  const std::string triplet = fmt::format("{}-linux-gnu", platform.machine);
  return {"/usr/lib/" + triplet, "/lib/" + triplet, "/usr/lib64", "/lib64",
          "/usr/local/lib",      "/usr/lib",        "/lib"};
}

Folders read_folders(const Layer& layer, const Cache& cache) {
  const std::string inputs = "folders 1\n" + layer.diff_id;
  try {
    return folders_from_json(OrderedJson::parse(cache.read_record(inputs).value_or("")));
  } catch (const std::exception&) {
    // A damaged record is only a miss.
    Folders folders =
        RootFiles::of({layer}, [](const std::string&) { return Keep::none; }, cache).folders();
    cache.write_record(inputs, folders_to_json(folders).dump());
    return folders;
  }
}

std::vector<Finding> hidden_by_the_image(const BaseFacts& base) {
  std::vector<Finding> findings;
  if (base.has_environment) {
    findings.push_back(
        {"base-environment-hidden", Severity::warning, "",
         fmt::format("the base has its own {}, which the image will hide", paths::venv),
         "list what you need of it under `packages`"});
  }
  for (const auto& [name, version] : base.frameworks) {
    findings.push_back(
        {"base-environment-hidden", Severity::warning, name,
         fmt::format("the base has {} {}, which the image's Python will not see", name, version),
         fmt::format("list {} under `packages` if you need it; a plainer base is smaller", name)});
  }
  return findings;
}

BaseContent inspect_base(const Base& base, const Version& python, const Cache& cache) {
  const std::string id = digest_of(base.config);
  std::string inputs = fmt::format("base facts 4\n{} {}", id, python.str());
  inputs += " " + join(framework_packages(), " ");
  for (const Layer& layer : base.layers) {
    inputs += "\n" + layer.diff_id;
  }
  std::optional<BaseContent> content = recall_content(inputs, cache);
  if (!content) {
    say("reading the base's libraries and its Python");
    content = BaseReader(base, cache).read(python);
    content->facts.id = id;
    OrderedJson record = {{"facts", base_to_json(content->facts)}};
    write_debian_packages(content->debian, record);
    cache.write_record(inputs, record.dump(-1, ' ', false, OrderedJson::error_handler_t::replace));
  }
  content->facts.digest = base.digest;
  return *content;
}

}  // namespace stackpin
