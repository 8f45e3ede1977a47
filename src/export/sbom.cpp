#include "export/sbom.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "binary/package_facts.hpp"
#include "export/python_locks.hpp"
#include "formats/json.hpp"
#include "store/url.hpp"

namespace stackpin {
namespace {

using Json = OrderedJson;

Json named_licences(const Strings& names) {
  Json licences = Json::array();
  for (const std::string& name : names) {
    licences.push_back({{"license", {{"name", name}}}});
  }
  return licences;
}

/// PEP 639's expression, or else the classifiers, or else the old field where that is only a name.
Json licences_in_metadata(const std::string& text) {
  std::map<std::string, Strings> fields;
  for (const auto& [field, value] : metadata_fields(text)) {
    if (field == "classifier" && value.starts_with("License :: ") &&
        !value.ends_with("OSI Approved")) {
      fields[field].push_back(value.substr(value.rfind(":: ") + 3));
    } else if (field != "classifier" && !value.empty() && value != "UNKNOWN") {
      fields[field] = {value};
    }
  }
  if (fields.contains("license-expression")) {
    return Json::array({{{"expression", fields["license-expression"].at(0)}}});
  }
  constexpr std::size_t longest_name = 80;
  std::erase_if(fields["license"],
                [](const std::string& name) { return name.size() > longest_name; });
  return named_licences(fields["classifier"].empty() ? fields["license"] : fields["classifier"]);
}

class SbomWriter {
 public:
  SbomWriter(const Lock& lock, const SbomDetails& details) : m_lock(lock), m_details(details) {}

  Json write() {
    add_base();
    add_wheels();
    for (const CondaPackage& package : m_lock.conda) {
      m_needs["image"].insert(add("conda", package.name, package.version,
                                  fmt::format("?build={}&channel=conda-forge&subdir={}",
                                              percent_encode(package.build), package.subdir),
                                  package.sha256)
                                  .at("bom-ref")
                                  .get<std::string>());
    }
    if (const auto& plugin = m_lock.fabric) {
      m_needs["image"].insert(add("generic", "aws-ofi-nccl",
                                  plugin->version ? plugin->version->str() : "unknown", "",
                                  plugin->sha256)
                                  .at("bom-ref")
                                  .get<std::string>());
    }
    add_debian_packages();
    add_unlocked_python();

    Json dependencies = Json::array();
    for (const auto& [reference, needs] : m_needs) {
      dependencies.push_back({{"ref", reference}, {"dependsOn", needs}});
    }
    const Json tool = {{"type", "application"}, {"name", "stackpin"}};
    return {{"bomFormat", "CycloneDX"},
            {"specVersion", "1.6"},
            {"version", 1},
            {"metadata",
             {{"tools", {{"components", Json::array({tool})}}},
              {"component",
               {{"type", "container"}, {"bom-ref", "image"}, {"name", m_lock.stack.name}}}}},
            {"components", m_components},
            {"dependencies", dependencies}};
  }

 private:
  Json& add(const std::string& kind, const std::string& name, const std::string& version,
            const std::string& qualifiers, const std::string& sha256,
            const Json& licences = Json::array()) {
    const std::string purl = fmt::format("pkg:{}/{}@{}{}", kind, percent_encode(name),
                                         percent_encode(version), qualifiers);
    Json& json = m_components.emplace_back(Json{{"type", "library"},
                                                {"bom-ref", purl},
                                                {"name", name},
                                                {"version", version},
                                                {"purl", purl}});
    if (!sha256.empty()) {
      json["hashes"].push_back({{"alg", "SHA-256"}, {"content", sha256}});
    }
    if (!licences.empty()) {
      json["licenses"] = licences;
    }
    return json;
  }

  void add_base() {
    if (const auto& base = m_lock.base) {
      m_components.push_back({{"type", "container"},
                              {"bom-ref", "base"},
                              {"name", m_lock.stack.base},
                              {"version", base->digest.empty() ? base->id : base->digest}});
      m_needs["image"].insert("base");
    }
    if (const auto& [id, version] = m_details.distribution; !id.empty()) {
      // syft reads the system from these properties.
      m_components.push_back({{"type", "operating-system"},
                              {"bom-ref", "system"},
                              {"name", id},
                              {"version", version},
                              {"properties", properties({{"syft:distro:id", id},
                                                         {"syft:distro:versionID", version}})}});
      m_needs["image"].insert("system");
    }
  }

  static Json properties(const std::map<std::string, std::string>& values) {
    Json array = Json::array();
    for (const auto& [name, value] : values) {
      if (!value.empty()) {
        array.push_back({{"name", name}, {"value", value}});
      }
    }
    return array;
  }

  /// A version is [epoch:]upstream[-revision].
  static Json source_for_trivy(const DebianPackage& package) {
    const std::string& whole = package.source_version;
    const std::size_t start = whole.find(':') + 1;
    const std::size_t end = std::max(start, std::min(whole.rfind('-'), whole.size()));
    return properties(
        {{"aquasecurity:trivy:SrcName", package.source},
         {"aquasecurity:trivy:SrcEpoch", whole.substr(0, start == 0 ? 0 : start - 1)},
         {"aquasecurity:trivy:SrcVersion", whole.substr(start, end - start)},
         {"aquasecurity:trivy:SrcRelease", whole.substr(std::min(end + 1, whole.size()))}});
  }

  void add_wheels() {
    for (const auto& [name, version] : m_lock.versions()) {
      const LockedPackage* own = m_lock.find(name);
      const LockedPackage package = own != nullptr ? *own : LockedPackage();
      const bool is_from_git = package.source && package.source->kind == Source::Kind::git;
      const auto metadata = m_details.metadata.find(name);
      m_wheels[name] =
          add("pypi", name, version,
              is_from_git ? "?vcs_url=" + percent_encode(pinned_address(*package.source)) : "",
              package.sha256,
              licences_in_metadata(metadata != m_details.metadata.end() ? metadata->second : ""))
              .at("bom-ref");
    }
    std::map<std::string, std::string> unreached = m_wheels;
    unreached.erase("");
    for (const auto& [name, needs] : m_details.dependencies) {
      std::set<std::string>& edges = m_needs[m_wheels.at(name)];
      for (const std::string& need : needs) {
        edges.insert(m_wheels.at(need));
        unreached.erase(need);
      }
    }
    for (const auto& [name, reference] : unreached) {
      m_needs["image"].insert(reference);
    }
  }

  void add_unlocked_python() {
    const PackageVersions locked = m_lock.versions();
    PythonReleases listed(locked.begin(), locked.end());
    const auto add_new = [&](const PythonReleases& releases, const std::string& holder) {
      for (const auto& [name, version] : releases) {
        if (listed.emplace(name, version).second) {
          m_needs[holder].insert(
              add("pypi", name, version, "", "").at("bom-ref").get<std::string>());
        }
      }
    };
    add_new(m_details.of_base, "image");
    for (const auto& [wheel, releases] : m_details.vendored) {
      add_new(releases, m_wheels.at(wheel));
    }
    const auto system = std::ranges::find(m_components, "system",
                                          [](const Json& each) { return each.at("bom-ref"); });
    if (system == m_components.end()) {
      return;
    }
    // Debian patches its own, so they go inside the system. syft lists them there, and Trivy does
    // not, as each does in an image.
    const auto place = static_cast<std::size_t>(system - m_components.begin());
    const std::size_t count = m_components.size();
    add_new(m_details.of_debian, "system");
    while (m_components.size() > count) {
      m_components[place]["components"].push_back(m_components[count]);
      m_components.erase(count);
    }
  }

  [[nodiscard]] std::string qualifiers_of(const std::string& name,
                                          const DebianPackage& package) const {
    const auto& [id, release] = m_details.distribution;
    Strings qualifiers;
    const std::string upstream =
        package.source +
        (package.source_version == package.version ? "" : "@" + package.source_version);
    for (const auto& [key, value] :
         {std::pair("arch", package.architecture),
          std::pair("distro", id.empty() ? "" : fmt::format("{}-{}", id, release)),
          std::pair("upstream", package.source.empty() || upstream == name ? "" : upstream)}) {
      if (!value.empty()) {
        qualifiers.push_back(fmt::format("{}={}", key, percent_encode(value)));
      }
    }
    return qualifiers.empty() ? "" : "?" + join(qualifiers, "&");
  }

  void add_debian_packages() {
    const std::string& id = m_details.distribution.id;
    const std::string vendor =
        m_lock.system.contains("ubuntu-keyring") || id == "ubuntu" ? "ubuntu" : "debian";
    std::map<std::string, std::string> references;
    for (const auto& [name, package] : m_lock.system) {
      const auto licences = m_details.debian_licences.find(name);
      Json& json =
          add("deb/" + vendor, name, package.version, qualifiers_of(name, package), package.sha256,
              named_licences(licences != m_details.debian_licences.end() ? licences->second
                                                                         : Strings()));
      // Trivy looks up advisories by these, and not by the purl.
      if (!package.source.empty()) {
        json["properties"] = source_for_trivy(package);
      }
      references[name] = json.at("bom-ref");
      m_needs[id.empty() ? "image" : "system"].insert(references[name]);
    }
    for (const auto& [name, package] : m_lock.system) {
      for (const std::string& need : package.depends) {
        if (references.contains(need)) {
          m_needs[references[name]].insert(references[need]);
        }
      }
    }
  }

  const Lock& m_lock;
  const SbomDetails& m_details;
  Json m_components = Json::array();
  /// The bom-ref of each wheel, and under "" the image's.
  std::map<std::string, std::string> m_wheels = {{"", "image"}};
  /// By bom-ref.
  std::map<std::string, std::set<std::string>> m_needs;
};

}  // namespace

std::string export_cyclonedx(const Lock& lock, const SbomDetails& details) {
  return SbomWriter(lock, details).write().dump(2, ' ', false, Json::error_handler_t::replace) +
         "\n";
}

}  // namespace stackpin
