#include "formats/json.hpp"

#include <fmt/core.h>

#include "util/error.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

/// "1777 0:0", or the path that a link leads to.
Folder parse_folder(const std::string& text) {
  if (text.starts_with('/')) {
    return {.link = parse_image_path(text)};
  }
  const Strings words = split(text, ' ');
  require_valid(words.size() == 2 && !words[0].empty() && words[0].size() <= 4 &&
                    words[0].find_first_not_of("01234567") == std::string::npos,
                "a folder of the base is malformed");
  return {static_cast<unsigned>(std::stoul(words[0], nullptr, 8)), Owner::parse(words[1])};
}

}  // namespace

OrderedJson folders_to_json(const Folders& folders) {
  OrderedJson json = OrderedJson::object();
  for (const auto& [path, folder] : folders) {
    json[path] =
        folder.link.empty() ? fmt::format("{:o} {}", folder.mode, folder.owner.str()) : folder.link;
  }
  return json;
}

Folders folders_from_json(const OrderedJson& json) {
  Folders folders;
  for (const auto& [path, text] : json.get<std::map<std::string, std::string>>()) {
    folders[parse_image_path(path)] = parse_folder(text);
  }
  return folders;
}

OrderedJson facts_to_json(const WheelFacts& facts) {
  OrderedJson json = OrderedJson::object();
  for (const GpuLibrary& library : facts.gpu) {
    OrderedJson& entry =
        json["gpu"][library.path] = {{"cuda", library.cuda}, {"code", library.code}};
    if (library.relocatable) {
      entry["relocatable"] = true;
    }
  }
  for (const auto& [runtime, need] : facts.runtimes) {
    json["runtimes"][runtime] = {{"version", need.version.str()}, {"path", need.path}};
  }
  for (const UnreadableFile& file : facts.unreadable) {
    json["unreadable"][file.path] = {{"cause", file.cause}, {"corrupt", file.corrupt}};
  }
  for (const GpuCompiler& compiler : facts.compilers) {
    json["compilers"][compiler.path] = {{"kind", compiler.kind},
                                        {"architectures", compiler.architectures}};
  }
  if (!facts.executable_stack.empty()) {
    json["executable_stack"] = facts.executable_stack;
  }
  if (!facts.frameworks.empty()) {
    json["frameworks"] = facts.frameworks;
  }
  return json;
}

WheelFacts facts_from_json(const OrderedJson& json) {
  static const OrderedJson nothing = OrderedJson::object();
  const auto section = [&](const char* key) {
    return (json.contains(key) ? json[key] : nothing).items();
  };
  WheelFacts facts;
  for (const auto& [path, entry] : section("gpu")) {
    facts.gpu.push_back({path, value_at<unsigned>(entry, "cuda"),
                         value_at<CodeCounts>(entry, "code"),
                         value_or(entry, "relocatable", false)});
  }
  for (const auto& [runtime, entry] : section("runtimes")) {
    facts.runtimes[runtime] = {Version::parse(text_at(entry, "version")).value_or(Version()),
                               text_at(entry, "path")};
  }
  for (const auto& [path, entry] : section("unreadable")) {
    facts.unreadable.push_back({path, text_at(entry, "cause"), value_at<bool>(entry, "corrupt")});
  }
  for (const auto& [path, entry] : section("compilers")) {
    facts.compilers.push_back(
        {text_at(entry, "kind"), path, value_at<std::set<unsigned>>(entry, "architectures")});
  }
  facts.executable_stack = value_or(json, "executable_stack", std::set<std::string>());
  facts.frameworks = value_or(json, "frameworks", std::set<std::string>());
  return facts;
}

OrderedJson audit_to_json(const LockAudit& audit) {
  OrderedJson json = {{"version", audit.version}, {"findings", OrderedJson::array()}};
  for (const Finding& finding : audit.findings) {
    OrderedJson& entry = json["findings"].emplace_back(finding_to_json(finding));
    if (finding.only_on_gpu) {
      entry["only_on_gpu"] = true;
    }
  }
  if (audit.uses != FileUses()) {
    json["uses"] = {{"loaded", audit.uses.loaded},
                    {"unused", audit.uses.unused},
                    {"fast_paths", audit.uses.fast_paths}};
  }
  return json;
}

LockAudit audit_from_json(const OrderedJson& json) {
  LockAudit audit = {value_at<int>(json, "version")};
  for (const OrderedJson& entry : array_at(json, "findings")) {
    audit.findings.emplace_back(finding_from_json(entry)).only_on_gpu =
        value_or(entry, "only_on_gpu", false);
  }
  if (json.contains("uses")) {
    audit.uses = {array_at(json["uses"], "loaded"), array_at(json["uses"], "unused"),
                  array_at(json["uses"], "fast_paths")};
  }
  return audit;
}

OrderedJson finding_to_json(const Finding& finding) {
  return {{"code", finding.code},
          {"severity", name_of(finding.severity)},
          {"package", finding.package.empty() ? OrderedJson() : OrderedJson(finding.package)},
          {"message", finding.message},
          {"hint", finding.hint}};
}

Finding finding_from_json(const OrderedJson& json) {
  Finding finding = {.code = text_at(json, "code"),
                     .package = json.at("package").is_null() ? "" : text_at(json, "package"),
                     .message = text_at(json, "message"),
                     .hint = text_at(json, "hint")};
  for (const Severity severity : {Severity::warning, Severity::note}) {
    if (json.at("severity") == name_of(severity)) {
      finding.severity = severity;
    }
  }
  return finding;
}

OrderedJson package_to_json(const LockedPackage& package) {
  OrderedJson json = {{"name", package.name},
                      {"version", package.version},
                      {"file", package.file},
                      {"size", package.size},
                      {"sha256", package.sha256}};
  if (const auto& source = package.source) {
    json["source"] = {{"kind", name_of(source->kind)},
                      {"location", source->location},
                      {"pin", source->pin},
                      {"built_with", source->built_with}};
    for (const auto& [key, values] :
         {std::pair("env", &source->environment), std::pair("conda", &source->conda),
          std::pair("system", &source->system)}) {
      if (!values->empty()) {
        json["source"][key] = *values;
      }
    }
  }
  if (package.facts) {
    json["facts"] = facts_to_json(*package.facts);
  }
  return json;
}

void read_build_inputs(const OrderedJson& json, Source& source) {
  source.built_with = value_at<PackageVersions>(json, "built_with");
  source.environment = value_or(json, "env", PackageVersions());
  source.conda = value_or(json, "conda", PackageVersions());
  source.system = value_or(json, "system", PackageVersions());
}

OrderedJson base_to_json(const BaseFacts& base) {
  const auto text_of = [](const std::optional<Version>& version) {
    return version ? version->str() : "";
  };
  OrderedJson json = {{"id", base.id},
                      {"digest", base.digest},
                      {"python", base.python},
                      {"python_version", text_of(base.python_version)},
                      {"pip", base.pip},
                      {"glibc", base.glibc.str()},
                      {"glibcxx", text_of(base.glibcxx)},
                      {"has_environment", base.has_environment},
                      {"needs_system_layer", base.needs_system_layer},
                      {"user", base.user},
                      {"has_entrypoint", base.has_entrypoint},
                      {"cuda_requirement", base.cuda_requirement},
                      {"driver_capabilities", base.driver_capabilities},
                      {"frameworks", base.frameworks},
                      {"libraries", base.libraries},
                      {"folders", folders_to_json(base.folders)}};
  if (base.tools) {
    json["tools"] = *base.tools;
  }
  if (!base.distribution.id.empty()) {
    json["distribution"] = {{"id", base.distribution.id}, {"version", base.distribution.version}};
  }
  return json;
}

BaseFacts base_from_json(const OrderedJson& json) {
  BaseFacts base = {.id = text_at(json, "id"),
                    .digest = text_at(json, "digest"),
                    .python = text_at(json, "python"),
                    .pip = text_at(json, "pip"),
                    .python_version = Version::parse(text_at(json, "python_version")),
                    .glibc = parse_glibc(text_at(json, "glibc")),
                    .glibcxx = Version::parse(text_at(json, "glibcxx")),
                    .libraries = array_at(json, "libraries"),
                    .has_environment = value_at<bool>(json, "has_environment"),
                    .needs_system_layer = value_at<bool>(json, "needs_system_layer"),
                    .user = parse_one_line(text_at(json, "user")),
                    .has_entrypoint = value_at<bool>(json, "has_entrypoint"),
                    .cuda_requirement = text_at(json, "cuda_requirement"),
                    .driver_capabilities = parse_one_line(text_at(json, "driver_capabilities")),
                    .frameworks = value_at<PackageVersions>(json, "frameworks"),
                    .folders = folders_from_json(json.at("folders"))};
  if (json.contains("tools")) {
    base.tools = value_at<std::set<std::string>>(json, "tools");
  }
  if (json.contains("distribution")) {
    base.distribution = {text_at(json["distribution"], "id"),
                         text_at(json["distribution"], "version")};
    require_valid(is_word(base.distribution.id + base.distribution.version, "._-"),
                  "the base's distribution is malformed");
  }
  require_valid(is_digest(base.id) && (base.digest.empty() || is_digest(base.digest)),
                "a digest of the base is malformed");
  require_valid(is_word("/" + base.python + base.pip, "/._-+"), "a path in the base is malformed");
  return base;
}

void write_debian_packages(const DebianPackages& packages, OrderedJson& json) {
  json["system"] = versions_of(packages);
  OrderedJson details;
  for (const auto& [name, package] : packages) {
    if (package.source.empty()) {
      continue;
    }
    OrderedJson& entry =
        details[name] = {{"architecture", package.architecture}, {"source", package.source}};
    if (package.source_version != package.version) {
      entry["source_version"] = package.source_version;
    }
    entry["depends"] = join({package.depends.begin(), package.depends.end()}, " ");
    if (!package.sha256.empty()) {
      entry.update({{"file", package.file},
                    {"size", package.size},
                    {"sha256", package.sha256},
                    {"snapshot", package.snapshot}});
    }
  }
  if (!details.empty()) {
    json["debs"] = std::move(details);
  }
}

DebianPackages read_debian_packages(const OrderedJson& json) {
  DebianPackages packages;
  for (const auto& [name, version] : value_at<PackageVersions>(json, "system")) {
    DebianPackage& package = packages[name] = {version};
    if (!json.contains("debs") || !json["debs"].contains(name)) {
      continue;
    }
    const OrderedJson& entry = json["debs"][name];
    package.architecture = text_at(entry, "architecture");
    package.source = text_at(entry, "source");
    package.source_version = value_or(entry, "source_version", version);
    const Strings depends = split_words(text_at(entry, "depends"));
    package.depends = {depends.begin(), depends.end()};
    if (entry.contains("sha256")) {
      package.file = text_at(entry, "file");
      package.size = value_at<std::uint64_t>(entry, "size");
      package.sha256 = text_at(entry, "sha256");
      package.snapshot = text_at(entry, "snapshot");
      require_valid(entry["size"].is_number_unsigned() && is_well_formed(name, package),
                    fmt::format("the Debian package {} is malformed", name));
    }
  }
  return packages;
}

OrderedJson test_host_to_json(const TestHost& host) {
  OrderedJson json = {{"name", host.name},
                      {"kernel", host.kernel},
                      {"driver", text_or_null(host.driver)},
                      {"gpus", OrderedJson::array()}};
  for (const TestHost::Card& card : host.cards) {
    json["gpus"].push_back({{"name", card.name}, {"capability", card.capability}});
  }
  return json;
}

TestHost test_host_from_json(const OrderedJson& json) {
  TestHost host = {text_at(json, "name"), text_at(json, "kernel"),
                   json.at("driver").is_null() ? "" : text_at(json, "driver")};
  for (const OrderedJson& card : array_at(json, "gpus")) {
    host.cards.push_back({text_at(card, "name"), text_at(card, "capability")});
  }
  return host;
}

}  // namespace stackpin
