#include "export/sbom.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "export/python_locks.hpp"
#include "formats/json.hpp"
#include "store/url.hpp"

namespace stackpin {
namespace {

using Json = OrderedJson;

Json component(const std::string& name, const std::string& version, const std::string& kind,
               const std::string& qualifiers, const std::string& sha256) {
  const std::string purl = fmt::format("pkg:{}/{}@{}{}", kind, percent_encode(name),
                                       percent_encode(version), qualifiers);
  Json json = {
      {"type", "library"}, {"bom-ref", purl}, {"name", name}, {"version", version}, {"purl", purl}};
  if (!sha256.empty()) {
    json["hashes"].push_back({{"alg", "SHA-256"}, {"content", sha256}});
  }
  return json;
}

}  // namespace

std::string export_cyclonedx(const Lock& lock) {
  const Stack& stack = lock.stack;
  Json components = Json::array();
  if (lock.base) {
    components.push_back(
        {{"type", "container"},
         {"bom-ref", "base"},
         {"name", stack.base},
         {"version", lock.base->digest.empty() ? lock.base->id : lock.base->digest}});
  }
  for (const LockedPackage& package : lock.packages) {
    const bool is_from_git = package.source && package.source->kind == Source::Kind::git;
    components.push_back(
        component(package.name, package.version, "pypi",
                  is_from_git ? "?vcs_url=" + percent_encode(pinned_address(*package.source)) : "",
                  package.sha256));
  }
  for (const CondaPackage& package : lock.conda) {
    components.push_back(component(package.name, package.version, "conda",
                                   fmt::format("?build={}&channel=conda-forge&subdir={}",
                                               percent_encode(package.build), package.subdir),
                                   package.sha256));
  }
  if (const auto& plugin = lock.fabric) {
    components.push_back(component("aws-ofi-nccl",
                                   plugin->version ? plugin->version->str() : "unknown", "generic",
                                   "", plugin->sha256));
  }
  const std::string vendor = lock.system.contains("ubuntu-keyring") ? "ubuntu" : "debian";
  for (const auto& [name, version] : lock.system) {
    components.push_back(component(
        name, version, "deb/" + vendor,
        stack.bootstrap_suite() ? "?distro=" + stack.bootstrap_suite().value_or("") : "", ""));
  }
  const Json tool = {{"type", "application"}, {"name", "stackpin"}};
  const Json document = {
      {"bomFormat", "CycloneDX"},
      {"specVersion", "1.6"},
      {"version", 1},
      {"metadata",
       {{"tools", {{"components", Json::array({tool})}}},
        {"component", {{"type", "container"}, {"bom-ref", "image"}, {"name", stack.name}}}}},
      {"components", components}};
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace stackpin
