#include "audit/builds.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/rules.hpp"
#include "python/python_version.hpp"
#include "util/characters.hpp"

namespace stackpin {
namespace {

/// The digits after the last `word` in a file's name: "124" in libbitsandbytes_cuda124.so.
std::string number_after(std::string_view word, const std::string& path) {
  const std::string name = fs::path(path).filename();
  const std::size_t at = name.rfind(word);
  const std::string rest = at == std::string::npos ? "" : name.substr(at + word.size());
  return {rest.begin(), std::ranges::find_if_not(rest, is_digit)};
}

void set_aside_other_torches(const PackageFacts& package, const Version& torch, Builds& builds) {
  std::map<std::string, std::string> releases;
  std::set<std::string> distinct;
  for (const LibraryFacts& library : package.libraries) {
    if (const std::string number = number_after("torch", library.path); number.size() >= 2) {
      distinct.insert(releases[library.path] = number);
    }
  }
  for (const auto& [path, number] : releases) {
    if (distinct.size() > 1 && number != fmt::format("{}{}", torch.part(0), torch.part(1))) {
      builds.unused.insert(path);
    }
  }
}

void choose_by_cuda(const Rules::BuildChoice& rule, const PackageFacts& package,
                    const PackageFacts& torch, const Version& cuda, Builds& builds) {
  std::map<Version, std::string> offered;
  for (const LibraryFacts& library : package.libraries) {
    const std::string number = number_after("cuda", library.path);
    if (matches(rule.files, library.path) && number.size() == 3) {
      // The plain build's name is the shortest.
      std::string& path = offered[{std::stoul(number) / 10, std::stoul(number) % 10}];
      path = path.empty() || library.path.size() < path.size() ? library.path : path;
    }
  }
  if (offered.empty()) {
    return;
  }
  auto chosen = offered.find(cuda);
  if (satisfies(package.version, rule.takes_nearest)) {
    for (auto build = offered.begin(); build != offered.end(); ++build) {
      if (build->first.part(0) == cuda.part(0) &&
          (chosen == offered.end() || build->first <= cuda)) {
        chosen = build;
      }
    }
  }
  for (const LibraryFacts& library : package.libraries) {
    if (chosen != offered.end() && library.path == chosen->second) {
      builds.chosen.insert(library.path);
    } else if (matches(rule.files, library.path)) {
      builds.unused.insert(library.path);
    }
  }
  if (chosen == offered.end()) {
    Strings versions;
    std::ranges::transform(offered, std::back_inserter(versions),
                           [](const auto& build) { return build.first.str(); });
    builds.findings.push_back(
        {.code = "missing-library",
         .package = package.name,
         .message = fmt::format("{} has no build for CUDA {}, which {} uses; it has them for {}",
                                package.title(), cuda.str(), torch.title(), join(versions, ", ")),
         .hint = fmt::format("use a newer {}, or a torch for one of those", package.name),
         .remedies = {package.name + ">" + package.version, "torch!=" + torch.version},
         .only_on_gpu = true});
  }
}

}  // namespace

Builds choose_builds(const std::vector<PackageFacts>& packages, const ImportTrace& trace) {
  Builds builds;
  const auto torch = std::ranges::find(packages, "torch", &PackageFacts::name);
  if (torch == packages.end()) {
    return builds;
  }
  const std::optional<Version> cuda = Version::parse(trace.torch_cuda);
  for (const PackageFacts& package : packages) {
    set_aside_other_torches(package, release_of(torch->version), builds);
    for (const Rules::BuildChoice& rule : rules().build_choices) {
      if (cuda && matches(rule.package, package.name)) {
        choose_by_cuda(rule, package, *torch, cuda->minor_series(), builds);
      }
    }
  }
  return builds;
}

}  // namespace stackpin
