#include "uv/addresses.hpp"

#include <fmt/core.h>

#include "util/error.hpp"
#include "uv/sdist_metadata.hpp"
#include "uv/uv.hpp"

namespace stackpin {
namespace {

constexpr const char* how_to_get_them =
    "use the index that the lock was made with, or lock again with --upgrade-package";

Resolution resolve_pins(const Lock& lock, const std::vector<LockedPackage>& packages,
                        IndexSettings settings) {
  UvRequest request = {.interpreter = Interpreter::of(lock), .with_dependencies = false};
  for (const LockedPackage& package : packages) {
    // ==1.0 would also take 1.0+cu128.
    request.requirements.push_back(package.name + "===" + package.version);
    if (package.source) {
      request.from_source.push_back(package.name);
      settings.uv_config += requirements_setting(package.name, "", {});
    }
  }
  try {
    return resolve_with_uv(request, settings);
  } catch (const Error& error) {
    if (error.status() != Exit::no) {
      throw;
    }
    throw Error(Exit::undetermined, error.what(), how_to_get_them)
        .at("the index lacks a locked version");
  }
}

}  // namespace

std::vector<Download> find_addresses(const Lock& lock, const std::vector<LockedPackage>& packages,
                                     const IndexSettings& settings) {
  std::map<std::string, std::string> by_hash;
  std::map<std::string, std::string> by_name;
  for (const ResolvedPackage& offered : resolve_pins(lock, packages, settings).packages) {
    for (const Download& wheel : offered.wheels) {
      by_hash.emplace(wheel.sha256, wheel.url);
      by_name.emplace(wheel.file, wheel.url);
    }
    if (const auto& sdist = offered.sdist) {
      by_name.emplace(sdist->file, sdist->url);
    }
  }
  std::vector<Download> downloads;
  for (const LockedPackage& package : packages) {
    Download download =
        package.source
            ? Download{.file = package.source->location, .sha256 = package.source->pin}
            : Download{.file = package.file, .sha256 = package.sha256, .size = package.size};
    // An index may list another hash, or none. What the file holds is checked as it arrives.
    download.url =
        by_hash.contains(download.sha256) ? by_hash[download.sha256] : by_name[download.file];
    if (download.url.empty()) {
      throw Error(Exit::undetermined, fmt::format("the index does not have {}", download.file),
                  how_to_get_them);
    }
    downloads.push_back(std::move(download));
  }
  return downloads;
}

}  // namespace stackpin
