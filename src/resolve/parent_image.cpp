#include "resolve/parent_image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "base/prepared_base.hpp"
#include "base/root_files.hpp"
#include "binary/python_source.hpp"
#include "binary/record.hpp"
#include "inventory/installed.hpp"
#include "model/paths.hpp"
#include "python/requirement.hpp"
#include "util/console.hpp"

namespace stackpin {
namespace {

bool is_egg_record(std::string_view path) {
  return path.ends_with(".egg-info") || path.ends_with(".egg-info/PKG-INFO");
}

Keep what_to_keep(const std::string& path) {
  if (path.ends_with("/pyvenv.cfg")) {
    return Keep::content;
  }
  if (!contains(path, "-packages/")) {
    return contains(path, "/bin/") ? Keep::name : Keep::none;
  }
  if (is_package_record(path) || is_egg_record(path)) {
    return Keep::content;
  }
  if (contains(path, "-packages/") && is_python_source(path)) {
    return Keep::source;
  }
  return is_audited_binary(path) ? Keep::library : Keep::name;
}

class EnvironmentReader {
 public:
  EnvironmentReader(const Base& base, Stack stack, const Cache& cache)
      : m_stack(std::move(stack)), m_files(RootFiles::of(base.layers, what_to_keep, cache)) {
    find_python(variable_of(base, "PATH"));
    find_sites();
  }

  [[nodiscard]] ImageEnvironment environment() const { return {m_python, m_sites.at(0)}; }

  /// A package in an earlier folder hides one of its name in a later.
  std::vector<PackageFacts> read_packages() {
    std::vector<PackageFacts> packages;
    for (const std::string& site : m_sites) {
      for (PackageFacts& package : group_by_package(files_of(site))) {
        if (!package.version.empty() && m_site_of.try_emplace(package.name, site).second) {
          packages.push_back(std::move(package));
        }
      }
    }
    std::ranges::sort(packages, {}, &PackageFacts::name);
    return packages;
  }

  /// A folder that holds nothing else goes as a whole.
  [[nodiscard]] Strings paths_of(const Strings& names) const {
    std::set<std::string> files;
    for (const std::string& name : names) {
      files.merge(files_installed_by(name));
    }
    const auto goes = [&](const RootFiles::Nodes::value_type& node) {
      return files.contains(node.first) || contains(node.first, "/__pycache__/");
    };
    std::map<std::string, bool> is_emptied;
    std::set<std::string> paths;
    for (const std::string& file : files) {
      std::string top = file;
      for (fs::path folder = fs::path(file).parent_path();
           contains(folder.native(), "-packages/") &&
           !folder.native().ends_with("-packages/__pycache__");
           folder = folder.parent_path()) {
        if (!is_emptied.contains(folder)) {
          const auto [begin, end] = below(folder);
          is_emptied[folder] = std::all_of(begin, end, goes);
        }
        top = is_emptied[folder] ? folder.string() : top;
      }
      paths.insert(top);
    }
    return {paths.begin(), paths.end()};
  }

 private:
  using Range = std::pair<RootFiles::Nodes::const_iterator, RootFiles::Nodes::const_iterator>;

  [[nodiscard]] Range below(const std::string& folder) const {
    // '0' is the character after '/'.
    return {m_files.nodes().lower_bound(folder + "/"), m_files.nodes().lower_bound(folder + "0")};
  }

  [[nodiscard]] bool has_folder(const std::string& path) const {
    const auto [begin, end] = below(m_files.resolve(path));
    return begin != end;
  }

  void find_python(const std::string& search_path) {
    for (const std::string& folder : split_words(search_path + ":/usr/local/bin:/usr/bin", ":")) {
      if (m_python.empty() && m_files.find(folder + "/python3") != nullptr) {
        m_python = m_files.resolve(folder) + "/python3";
      }
    }
    const std::string name = "python" + m_stack.python.str();
    const fs::path real = m_files.resolve(m_python);
    const fs::path beside = fs::path(m_python).replace_filename(name);
    // Where it is a copy and not a link, its namesake stands beside it.
    const bool is_right = real.filename() == name ||
                          (real.filename() == "python3" && m_files.find(beside) != nullptr);
    if (m_python.empty() || !is_right) {
      throw Error(Exit::no,
                  fmt::format("the python3 of {} is {}, not Python {}", m_stack.base,
                              m_python.empty() ? "missing" : real.string(), m_stack.python.str()),
                  "set `python` to the image's, or make the image the `base`, which gets a new "
                  "environment");
    }
    if (m_files.resolve(fs::path(m_python).replace_filename("python")) == real) {
      m_python.pop_back();
    }
    if ((!m_stack.conda.empty() || m_stack.fabric || m_stack.mpi) && has_folder(paths::conda)) {
      throw Error(Exit::no,
                  fmt::format("{} has {} already, so no conda package can be added", m_stack.base,
                              paths::conda),
                  "extend the stack file that it was built from");
    }
  }

  /// In the order of sys.path. Packages are installed into the first.
  void find_sites() {
    const std::string lib = "python" + m_stack.python.str();
    const std::string prefix = fs::path(m_python).parent_path().parent_path();
    const RootFiles::Node* venv = m_files.find(prefix + "/pyvenv.cfg");
    Strings sites;
    if (venv != nullptr) {
      sites.push_back(fmt::format("{}/lib/{}/site-packages", prefix, lib));
    }
    if (venv == nullptr ||
        contains(replace_all(venv->content, " ", ""), "include-system-site-packages=true")) {
      const std::string home = fs::path(m_files.resolve(m_python)).parent_path().parent_path();
      if (home == "/usr" && m_files.find("/usr/bin/dpkg") != nullptr) {
        sites.insert(sites.end(), {fmt::format("/usr/local/lib/{}/dist-packages", lib),
                                   "/usr/lib/python3/dist-packages"});
      }
      for (const std::string& root : home == "/usr" ? Strings{"/usr/local", home} : Strings{home}) {
        for (const char* folder : {"lib", "lib64"}) {
          sites.push_back(fmt::format("{}/{}/{}/site-packages", root, folder, lib));
        }
      }
    }
    std::ranges::transform(sites, std::back_inserter(m_sites),
                           [&](const std::string& site) { return m_files.resolve(site); });
    if (!is_word(m_python + m_sites[0], "/._-+")) {
      throw Error(Exit::no, fmt::format("nothing can be installed into {}", m_sites[0]),
                  "use an image whose Python has a path of letters, digits, dots and dashes");
    }
  }

  [[nodiscard]] SiteFiles files_of(const std::string& site) const {
    SiteFiles files;
    for (auto [entry, end] = below(site); entry != end; ++entry) {
      const std::string path = entry->first.substr(site.size() + 1);
      const RootFiles::Node* node = m_files.find(entry->first);
      if (node != nullptr && node->library) {
        (files.libraries[path] = *node->library).path = path;
      } else if (node != nullptr && is_python_source(path)) {
        files.sources[path] = node->content;
      } else if (node != nullptr && is_package_record(path)) {
        files.texts[path] = node->content;
      } else if (node != nullptr && is_egg_record(path)) {
        files.texts[path.substr(0, path.find(".egg-info")) + ".dist-info/METADATA"] = node->content;
      }
    }
    return files;
  }

  [[nodiscard]] std::set<std::string> files_installed_by(const std::string& name) const {
    const std::string& site = m_site_of.at(name);
    std::set<std::string> files;
    for (auto [entry, end] = below(site); entry != end; ++entry) {
      const std::string path = entry->first.substr(site.size() + 1);
      if (!path.ends_with(".dist-info/RECORD") || std::ranges::count(path, '/') != 1 ||
          normalize_name(path.substr(0, path.find('-'))) != name) {
        continue;
      }
      for (const auto& [listed, row] : parse_record(entry->second.content)) {
        const fs::path file = (fs::path(site) / listed).lexically_normal();
        const fs::path folder = m_files.resolve(file.parent_path());
        // Bytecode that came later is in no RECORD, and might pass for that of the new source.
        const std::string bytecode = fmt::format("__pycache__/{}.cpython-3{}.pyc",
                                                 file.stem().string(), m_stack.python.part(1));
        for (const fs::path& each : {folder / file.filename(), folder / bytecode}) {
          if (m_files.nodes().contains(each)) {
            files.insert(each);
          }
        }
      }
    }
    // One in a later folder is hidden by the new one, and need not go.
    if (files.empty() && site == m_sites[0]) {
      throw Error(
          Exit::no,
          fmt::format("{} cannot be replaced: {} does not record its files", name, m_stack.base),
          "take it out of `override`");
    }
    return files;
  }

  Stack m_stack;
  RootFiles m_files;
  std::string m_python;
  Strings m_sites;
  std::map<std::string, std::string> m_site_of;
};

}  // namespace

ParentImage read_parent_image(Lock lock, const Context& context) {
  const Cache& cache = context.cache();
  const Base base = locked_base(lock, false, context.engine, cache);
  say("reading the packages of " + lock.stack.base);
  const auto reader = std::make_shared<EnvironmentReader>(base, lock.stack, cache);
  return {reader->environment(), reader->read_packages(),
          [reader](const Strings& names) { return reader->paths_of(names); }};
}

}  // namespace stackpin
