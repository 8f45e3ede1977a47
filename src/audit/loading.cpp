#include "audit/loading.hpp"

#include <algorithm>
#include <set>

#include "audit/rules.hpp"

namespace stackpin {

Strings needs_of(const LibraryFacts& library) {
  Strings needs = library.linkage.needed;
  for (const OpenedLibraries& rule : rules().opens) {
    if (matches(rule.path, library.path)) {
      needs.insert(needs.end(), rule.libraries.begin(), rule.libraries.end());
    }
  }
  return needs;
}

bool has_kernels(const LibraryFacts& library) {
  return !library.linked_code.empty() || !library.relocatable_code.empty();
}

Loading::Loading(const std::vector<PackageFacts>& packages, const Providers& providers,
                 const ImportTrace& trace, const Builds& builds)
    : m_providers(providers), m_builds(builds) {
  for (const auto& [path, file] : trace.loaded) {
    if (path.ends_with('*')) {
      m_numbered.push_back(path.substr(0, path.size() - 1));
    }
  }
  for (const PackageFacts& package : packages) {
    bool is_traced = false;
    for (const LibraryFacts& library : package.libraries) {
      const bool is_imported = trace.loaded.contains(library.path) ||
                               trace.loaded.contains(fs::path(library.path).filename());
      is_traced |= is_imported || trace.optional.contains(library.path);
      if (is_imported || builds.chosen.contains(library.path) ||
          rules().is_essential(library.path)) {
        load({&package, &library});
      }
    }
    if (!is_traced && trace.opening.contains(package.name)) {
      load_what_all_need(package);
    }
    load_only_kernels(package, trace);
  }
}

std::vector<Provider> Loading::closure_of(const Provider& start) const {
  std::vector<Provider> found = {start};
  std::set<const LibraryFacts*> seen = {start.library};
  for (std::size_t i = 0; i < found.size(); ++i) {
    for (const std::string& name : needs_of(*found[i].library)) {
      const Provider* provider = m_providers.find(name, found[i]);
      if (provider != nullptr && seen.insert(provider->library).second) {
        found.push_back(*provider);
      }
    }
  }
  return found;
}

std::vector<Provider> Loading::outermost(const PackageFacts& package) const {
  std::set<std::string> needed;
  for (const LibraryFacts& library : package.libraries) {
    needed.insert(library.linkage.needed.begin(), library.linkage.needed.end());
  }
  std::vector<Provider> found;
  for (const LibraryFacts& library : package.libraries) {
    if (library.machine != 0 && !m_builds.unused.contains(library.path) &&
        !needed.contains(library.linkage.soname) &&
        !needed.contains(fs::path(library.path).filename())) {
      found.push_back({&package, &library});
    }
  }
  return found;
}

bool Loading::is_beside_extensions(const Provider& library) const {
  bool has_extension = false;
  for (const LibraryFacts& each : library.package->libraries) {
    const std::string name = fs::path(each.path).filename();
    if (has_symbol(each.exports, "PyInit_" + name.substr(0, name.find('.')))) {
      has_extension = true;
      if (std::ranges::count(closure_of({library.package, &each}), library.library,
                             &Provider::library) > 0) {
        return false;
      }
    }
  }
  return has_extension;
}

std::string Loading::number_of_build(const Provider& library) const {
  for (const std::string& start : m_numbered) {
    for (const Provider& each : closure_of(library)) {
      const std::string& path = each.library->path;
      if (each.package == library.package && path.starts_with(start) &&
          is_digit(path[start.size()])) {
        return path.substr(start.size());
      }
    }
  }
  return "";
}

void Loading::load(const Provider& entry) {
  if (!is_loaded(entry.library->path) && !m_builds.unused.contains(entry.library->path)) {
    for (const Provider& each : closure_of(entry)) {
      m_entries.try_emplace(each.library->path, entry.library->path);
    }
  }
}

/// It is not known which library the package opens, but whichever it is loads these.
void Loading::load_what_all_need(const PackageFacts& package) {
  const std::vector<Provider> entries = outermost(package);
  std::map<const LibraryFacts*, std::size_t> users;
  for (const Provider& entry : entries) {
    for (const Provider& each : closure_of(entry)) {
      if (++users[each.library] == entries.size()) {
        load(each);
      }
    }
  }
}

/// A package may survive the loss of its one library of kernels, but is then of no use.
void Loading::load_only_kernels(const PackageFacts& package, const ImportTrace& trace) {
  if (std::ranges::count_if(package.libraries, has_kernels) != 1) {
    return;
  }
  for (const LibraryFacts& library : package.libraries) {
    if (trace.optional.contains(library.path) &&
        std::ranges::any_of(closure_of({&package, &library}), [&](const Provider& each) {
          return each.package == &package && has_kernels(*each.library);
        })) {
      load({&package, &library});
    }
  }
}

}  // namespace stackpin
