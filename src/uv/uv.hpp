#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/wheel_choice.hpp"
#include "python/requirement.hpp"
#include "store/download.hpp"
#include "uv/index_settings.hpp"

namespace stackpin {

struct Resolution;

/// The resolutions of this run, by request.
using ResolutionCache = std::map<std::string, std::shared_ptr<const Resolution>>;

struct UvRequest {
  Interpreter interpreter;
  Strings requirements;
  Strings constraints;
  /// Each replaces whatever else asks for its package.
  Strings overrides;
  /// The packages that are taken as source distributions. uv may run their build scripts.
  Strings from_source;
  /// Kept wherever the requirements allow.
  PackageVersions preferences;
  bool with_dependencies = true;
  bool with_prereleases = false;
  /// Asks the index again, even where uv's cache is still fresh.
  bool refresh = false;
  /// Ignores files uploaded after this RFC 3339 time, except those of exact pins.
  std::optional<std::string> as_of;
  /// Where cells of a matrix share their resolutions. May be null.
  std::shared_ptr<ResolutionCache> cache;
};

struct ResolvedPackage {
  std::string name;
  std::string version;
  std::vector<Download> wheels;
  std::optional<Download> sdist;
};

struct Resolution {
  std::vector<ResolvedPackage> packages;
  Strings warnings;
};

/// Reads one of a request's requirements, less any address, which only uv has to understand.
Requirement without_address(const std::string& requirement);

/// Resolves with `uv pip compile`. When there is no solution, it throws a UvError with the
/// status Exit::no.
Resolution resolve_with_uv(const UvRequest& request, const IndexSettings& settings);

/// The address of the index from which uv takes each of these wheels, by the package's name.
std::map<std::string, std::string> indexes_serving(const PackageVersions& versions,
                                                   const UvRequest& request,
                                                   const IndexSettings& settings);

/// To build a project's wheel into `output` with a Python of this machine, and `tools` at those
/// versions. `folder` takes uv's settings.
Command uv_build_command(const fs::path& project, const fs::path& output,
                         const PackageVersions& tools, const IndexSettings& settings,
                         const fs::path& folder);

/// Makes `environment` a virtual environment of that Python, if it is none yet, and leaves in it
/// exactly these wheels of the folder `wheels`.
void install_with_uv(const fs::path& environment, const Version& python,
                     const PackageVersions& versions, const fs::path& wheels);

}  // namespace stackpin
