#include "formats/lock_format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "formats/lock_json.hpp"
#include "python/python_version.hpp"
#include "python/requirement.hpp"
#include "python/wheel_name.hpp"
#include "util/error.hpp"
#include "util/json_reader.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

using Json = OrderedJson;

Source source_from_json(const Json& json) {
  const std::string location = text_at(json, "location");
  Source source = text_at(json, "kind") == name_of(Source::Kind::sdist)
                      ? Source{.location = location}
                      : Source::parse(location);
  source.pin = text_at(json, "pin");
  read_build_inputs(json, source);
  const bool is_commit =
      source.kind == Source::Kind::git && is_sha256_hex(source.pin + std::string(24, '0'));
  require_valid(is_commit || is_sha256_hex(source.pin),
                fmt::format("the pin of {} is malformed", location));
  require_valid(source.kind != Source::Kind::sdist || is_word(location, "._-+!"),
                fmt::format("'{}' is not the name of a file", location));
  return source;
}

CondaPackage conda_from_json(const Json& json) {
  CondaPackage package = {text_at(json, "name"),  text_at(json, "version"),
                          text_at(json, "build"), text_at(json, "subdir"),
                          text_at(json, "file"),  value_at<std::uint64_t>(json, "size"),
                          text_at(json, "sha256")};
  require_valid(is_well_formed(package),
                fmt::format("the conda package {} is malformed", package.name));
  return package;
}

FabricPlugin plugin_from_json(const Json& json) {
  FabricPlugin plugin = {.sha256 = text_at(json, "sha256"),
                         .member = text_at(json, "member"),
                         .version = Version::parse(text_at(json, "version")),
                         .needs = value_at<decltype(FabricPlugin::needs)>(json, "needs"),
                         .unmet = array_at(json, "unmet"),
                         .libfabric_has_efa = value_at<bool>(json, "libfabric_has_efa"),
                         .libfabric_has_cuda = value_at<bool>(json, "libfabric_has_cuda")};
  require_valid(is_sha256_hex(plugin.sha256), "the sha256 of the fabric's plug-in is malformed");
  return plugin;
}

Json plugin_to_json(const FabricPlugin& plugin) {
  return {{"sha256", plugin.sha256},
          {"member", plugin.member},
          {"version", plugin.version ? plugin.version->str() : ""},
          {"needs", plugin.needs},
          {"unmet", plugin.unmet},
          {"libfabric_has_efa", plugin.libfabric_has_efa},
          {"libfabric_has_cuda", plugin.libfabric_has_cuda}};
}

SystemAdditions additions_from_json(const Json& json) {
  SystemAdditions added = {value_at<SystemAdditions::Reasons>(json, "packages"),
                           value_at<std::set<std::string>>(json, "brought")};
  // They go into command lines and Dockerfiles.
  for (const auto& [name, reasons] : added.packages) {
    static_cast<void>(parse_system_package(name));
  }
  return added;
}

LockedPackage package_from_json(const Json& json) {
  const std::string name = text_at(json, "name");
  require_valid(json.at("size").is_number_unsigned(),
                fmt::format("the size of {} is malformed", name));
  LockedPackage package = {name, text_at(json, "version"), text_at(json, "file"),
                           value_at<std::uint64_t>(json, "size"), text_at(json, "sha256")};
  const auto wheel = WheelName::parse(package.file);
  require_valid(wheel && wheel->name == name,
                fmt::format("'{}' is not a wheel of {}", package.file, name));
  // File names may spell a version in other ways, but never with other leading numbers.
  require_valid(is_word(package.version, "._+!") && wheel &&
                    release_of(package.version) == release_of(wheel->version),
                fmt::format("'{}' is not version {} of {}", package.file, package.version, name));
  require_valid(is_sha256_hex(package.sha256), fmt::format("the sha256 of {} is malformed", name));
  if (json.contains("source")) {
    package.source = source_from_json(json["source"]);
  }
  if (json.contains("facts")) {
    package.facts = facts_from_json(json["facts"]);
  }
  return package;
}

/// One platform's part of the file.
Lock pins_from_json(const Json& json, Stack stack) {
  Lock lock = {.stack = std::move(stack),
               .glibc = parse_glibc(text_at(json, "glibc")),
               .system = read_debian_packages(json)};
  if (json.contains("base")) {
    lock.base = base_from_json(json["base"]);
  }
  if (json.contains("added_system")) {
    require_valid(lock.stack.bootstrap_suite().has_value(),
                  "it adds Debian packages to a base that is not bootstrapped");
    lock.added_system = additions_from_json(json["added_system"]);
  }
  std::ranges::transform(json.value("conda", Json::array()), std::back_inserter(lock.conda),
                         conda_from_json);
  if (lock.stack.fabric) {
    lock.fabric = plugin_from_json(json.at("fabric"));
  }
  for (const Json& package : array_at(json, "packages")) {
    lock.packages.push_back(package_from_json(package));
  }
  std::ranges::sort(lock.packages, {}, &LockedPackage::name);
  const auto twice = std::ranges::adjacent_find(lock.packages, {}, &LockedPackage::name);
  if (twice != lock.packages.end()) {
    throw Error(Exit::bad_input, twice->name + " is pinned twice");
  }
  require_valid(lock.stack.bootstrap_suite() ? !lock.system.empty() && !lock.base
                                             : lock.system.empty() || lock.base,
                "its Debian packages do not go with its base");
  const std::size_t files = with_files(lock.system).size();
  require_valid(lock.base || files == 0 || files == lock.system.size(),
                "only some of its Debian packages have a file");
  if (!lock.stack.extends.empty()) {
    lock.parent = parent_from_json(json.at("parent"));
  }
  if (json.contains("audit")) {
    lock.audit = audit_from_json(json["audit"]);
  }
  return lock;
}

LockFile lock_from_json(const Json& json, const fs::path& folder) {
  LockFile file = {stack_from_json(json.at("stack"))};
  file.stack.folder = folder;
  file.platforms = {pins_from_json(json, file.stack.for_platform(file.stack.platform))};
  for (const Platform& platform : file.stack.more_platforms) {
    file.platforms.push_back(pins_from_json(json.at("platforms").at(std::string(platform.name)),
                                            file.stack.for_platform(platform)));
  }
  file.edited = value_or<std::string>(json, "checksum", "") != checksum_of(json);
  for (Lock& lock : file.platforms) {
    if (lock.audit) {
      lock.audit->is_trusted = !file.edited;
    }
  }
  return file;
}

Json pins_to_json(const Lock& lock) {
  Json json = {{"glibc", lock.glibc.str()}, {"packages", Json::array()}};
  std::ranges::transform(lock.packages, std::back_inserter(json["packages"]), package_to_json);
  if (lock.base) {
    json["base"] = base_to_json(*lock.base);
  }
  write_debian_packages(lock.system, json);
  if (const SystemAdditions& added = lock.added_system; !added.packages.empty()) {
    json["added_system"] = {{"packages", added.packages}, {"brought", added.brought}};
  }
  for (const CondaPackage& package : lock.conda) {
    json["conda"].push_back({{"name", package.name},
                             {"version", package.version},
                             {"build", package.build},
                             {"subdir", package.subdir},
                             {"file", package.file},
                             {"size", package.size},
                             {"sha256", package.sha256}});
  }
  if (lock.fabric) {
    json["fabric"] = plugin_to_json(*lock.fabric);
  }
  if (lock.parent) {
    json["parent"] = parent_to_json(*lock.parent);
  }
  if (lock.audit) {
    json["audit"] = audit_to_json(*lock.audit);
  }
  return json;
}

}  // namespace

std::string checksum_of(const Json& file) {
  nlohmann::json sorted = file;
  sorted.erase("checksum");
  return sha256_hex(sorted.dump());
}

Json lock_to_document(const LockFile& file) {
  Json json = {{"schema", lock_schema}, {"stack", stack_to_json(file.stack)}};
  json.update(pins_to_json(file.first()));
  for (const Lock& other : std::span(file.platforms).subspan(1)) {
    json["platforms"][std::string(other.stack.platform.name)] = pins_to_json(other);
  }
  // Names from inside binaries may be any bytes.
  json = Json::parse(json.dump(-1, ' ', false, Json::error_handler_t::replace));
  json["checksum"] = checksum_of(json);
  return json;
}

std::string format_lock_file(const Lock& lock) {
  return lock_to_document({lock.stack, {lock}}).dump(2) + "\n";
}

std::string digest_of_settings(const Stack& stack) {
  return sha256_hex(stack_to_json(stack).dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string digest_of_content(const LockFile& file) {
  Json pins;
  for (const Lock& lock : file.platforms) {
    pins[std::string(lock.stack.platform.name)] = pins_to_json(lock);
  }
  return sha256_hex(pins.dump(-1, ' ', false, Json::error_handler_t::replace));
}

Error invalid_lock(const std::string& file_name, const std::exception& cause) {
  return {Exit::bad_input, fmt::format("{} is not a valid lock: {}", file_name, cause_of(cause)),
          "restore it from version control, or delete it and lock again"};
}

Lock parse_lock_file(std::string_view text, const std::string& file_name) {
  return lock_from_document(within_lock(file_name, [&] { return parse_json(text); }), file_name)
      .first();
}

LockFile lock_from_document(const Json& json, const std::string& file_name) {
  const int found_schema = within_lock(file_name, [&] { return value_at<int>(json, "schema"); });
  if (found_schema > lock_schema) {
    throw Error(Exit::bad_input,
                fmt::format("{} has schema {}, and this stackpin reads up to {}", file_name,
                            found_schema, lock_schema),
                "upgrade stackpin");
  }
  return within_lock(file_name, [&] {
    require_valid(found_schema == lock_schema, "its schema is unknown");
    return lock_from_json(json, fs::path(file_name).parent_path());
  });
}

}  // namespace stackpin
