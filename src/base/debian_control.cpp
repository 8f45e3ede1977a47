#include "base/debian_control.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "util/date.hpp"
#include "util/error.hpp"
#include "util/mapped_file.hpp"

namespace stackpin {
namespace {

/// "libc6" for "libc6:any (>= 2.38)".
std::string name_in_relation(const std::string& relation) {
  const Strings words = split_words(relation, " \t\n(:[<");
  return words.empty() ? "" : words[0];
}

DebianPackages describe_stanzas(std::map<std::string, Stanza> stanzas) {
  std::map<std::string, std::string> providers;
  for (auto& [name, stanza] : stanzas) {
    providers[name] = name;
    for (const std::string& provided : split_words(stanza["Provides"], ",")) {
      providers.try_emplace(name_in_relation(provided), name);
    }
  }
  DebianPackages packages;
  for (auto& [name, stanza] : stanzas) {
    // "util-linux (2.41-5)", where the two differ from the package's own.
    const Strings source = split_words(stanza["Source"], " ()");
    DebianPackage& package = packages[name] = {stanza["Version"], stanza["Architecture"],
                                               source.empty() ? name : source[0],
                                               source.size() < 2 ? stanza["Version"] : source[1]};
    for (const std::string& need :
         split_words(stanza["Pre-Depends"] + "," + stanza["Depends"], ",")) {
      for (const std::string& choice : split_words(need, "|")) {
        if (const auto found = providers.find(name_in_relation(choice)); found != providers.end()) {
          package.depends.insert(found->second);
          break;
        }
      }
    }
    package.depends.erase(name);
  }
  return packages;
}

/// The date of the list's Release file, whose name starts as the list's does. Six hours later, a
/// snapshot of that state has been taken.
std::string snapshot_of(const fs::path& list) {
  constexpr std::time_t six_hours = 21'600;
  for (std::string start = list;
       start.find('_', list.parent_path().string().size()) != std::string::npos;) {
    start.resize(start.rfind('_'));
    for (const char* ending : {"_InRelease", "_Release"}) {
      const std::string text = fs::exists(start + ending) ? "\n" + read_file(start + ending) : "";
      const std::size_t date = std::min(text.find("\nDate:"), text.size());
      if (std::tm utc = {};
          strptime(text.substr(date).c_str(), " Date: %a, %d %b %Y %T", &utc) != nullptr) {
        return format_time(timegm(&utc) + six_hours, "%Y%m%dT%H%M%SZ");
      }
    }
  }
  return format_time(std::time(nullptr), "%Y%m%dT%H%M%SZ");
}

/// A list has tens of thousands, so only those with a wanted name are parsed.
std::vector<Stanza> wanted_in_list(std::string_view text, const PackageVersions& wanted) {
  std::vector<Stanza> found;
  while (!text.empty()) {
    const std::string_view paragraph = text.substr(0, text.find("\n\n"));
    text.remove_prefix(std::min(paragraph.size() + 2, text.size()));
    const std::size_t field = paragraph.starts_with("Package:") ? 0 : paragraph.find("\nPackage:");
    if (field == std::string_view::npos) {
      continue;
    }
    const std::string_view rest = paragraph.substr(paragraph.find(':', field) + 1);
    if (wanted.contains(std::string(trim(rest.substr(0, rest.find('\n')))))) {
      std::ranges::move(parse_stanzas(paragraph), std::back_inserter(found));
    }
  }
  return found;
}

}  // namespace

std::vector<Stanza> parse_stanzas(std::string_view text) {
  std::vector<Stanza> stanzas(1);
  std::string field;
  for (const std::string& line : split_lines(text)) {
    const std::size_t colon = line.find(':');
    if (trim(line).empty()) {
      stanzas.resize(stanzas.size() + (stanzas.back().empty() ? 0 : 1));
    } else if (line[0] == ' ' || line[0] == '\t') {
      stanzas.back()[field] += "\n" + line;
    } else if (line[0] != '#' && colon != std::string::npos) {
      field = line.substr(0, colon);
      stanzas.back()[field] = trim(std::string_view(line).substr(colon + 1));
    }
  }
  stanzas.resize(stanzas.size() - (stanzas.back().empty() ? 1 : 0));
  return stanzas;
}

DebianPackages parse_dpkg_status(std::string_view text) {
  std::map<std::string, Stanza> installed;
  for (Stanza& stanza : parse_stanzas(text)) {
    if (stanza["Status"].ends_with(" installed")) {
      installed[stanza["Package"]] = stanza;
    }
  }
  return describe_stanzas(std::move(installed));
}

PackageVersions parse_simulation(std::string_view log) {
  PackageVersions packages;
  for (const std::string& line : split_lines(log)) {
    // Inst libc6 [2.41-11] (2.41-12 Debian:13.1/stable [amd64]), with no [] for a new package.
    const Strings words = split_words(line);
    const auto version =
        std::ranges::find(words, '(', [](const std::string& word) { return word[0]; });
    if (words.size() >= 3 && words[0] == "Inst" && version != words.end()) {
      packages[name_in_relation(words[1])] = version->substr(1);
    }
  }
  return packages;
}

DebianPackages find_in_lists(const PackageVersions& wanted, const Strings& architectures,
                             const fs::path& lists) {
  std::map<std::string, Stanza> stanzas;
  for (const fs::path& list : std::set<fs::path>(fs::directory_iterator(lists), {})) {
    if (!list.string().ends_with("_Packages")) {
      continue;
    }
    const std::string snapshot = snapshot_of(list);
    for (Stanza& stanza : wanted_in_list(MappedFile(File::open_to_read(list)).bytes(), wanted)) {
      const auto version = wanted.find(stanza["Package"]);
      if (version != wanted.end() && version->second == stanza["Version"] &&
          std::ranges::count(architectures, stanza["Architecture"]) > 0) {
        stanza["Snapshot"] = snapshot;
        stanzas.try_emplace(version->first, stanza);
      }
    }
  }
  DebianPackages packages = describe_stanzas(stanzas);
  for (const auto& [name, version] : wanted) {
    Stanza& stanza = stanzas[name];
    DebianPackage& package = packages[name];
    package.file = fs::path(stanza["Filename"]).lexically_normal();
    package.size = parse_unsigned(stanza["Size"]).value_or(0);
    package.sha256 = lowercase(stanza["SHA256"]);
    package.snapshot = stanza["Snapshot"];
    if (package.size == 0 || !is_well_formed(name, package)) {
      throw Error(
          Exit::undetermined,
          fmt::format("the mirror's lists give no file, size and SHA-256 for {} {}", name, version),
          "have the mirror's lists made again with SHA-256, or use another mirror");
    }
  }
  return packages;
}

std::vector<AptSource> parse_apt_sources(std::string_view text) {
  std::vector<AptSource> sources;
  for (std::string line : split_lines(text)) {
    if (const std::size_t open = line.find(" ["); open != std::string::npos) {
      line.erase(open, line.find(']', open) - open + 1);
    }
    if (const Strings words = split_words(line); words.size() >= 3 && words[0] == "deb") {
      sources.push_back({words[1], words[2]});
    }
  }
  for (Stanza& stanza : parse_stanzas(text)) {
    if (std::ranges::count(split_words(stanza["Types"]), "deb") == 0 || stanza["Enabled"] == "no") {
      continue;
    }
    for (const std::string& address : split_words(stanza["URIs"])) {
      for (const std::string& suite : split_words(stanza["Suites"])) {
        sources.push_back({address, suite});
      }
    }
  }
  return sources;
}

Distribution parse_os_release(std::string_view text) {
  std::map<std::string, std::string> values;
  for (const std::string& line : split_lines(text)) {
    if (const Strings words = split_words(line, "=\"' ");
        words.size() == 2 && is_word(words[1], "._-")) {
      values[words[0]] = words[1];
    }
  }
  return {values["ID"], values["ID"].empty() ? "" : values["VERSION_ID"]};
}

Strings licences_in_copyright(std::string_view text) {
  std::set<std::string> names;
  // In free form, a line may start with "License:" and go on as a sentence.
  const bool has_fields = text.starts_with("Format") || contains(text, "\nFormat:");
  for (Stanza& stanza : parse_stanzas(has_fields ? text : "")) {
    // "GPL-2+ or Artistic, and BSD-3-clause", and then the text.
    const std::string line = replace_all(split(stanza["License"], '\n').at(0), ",", " ");
    for (const std::string& name :
         split_words(replace_all(replace_all(line, " or ", ","), " and ", ","), ",")) {
      names.insert(join(split_words(name), " "));
    }
  }
  // A file in free form points to the texts that every Debian system has.
  constexpr std::string_view common = "/usr/share/common-licenses/";
  for (const std::string& word : names.empty() ? split_words(text, " \t\n`'\"(),;<>") : Strings()) {
    if (word.starts_with(common)) {
      names.insert(word.substr(common.size(), word.find_last_not_of('.') + 1 - common.size()));
    }
  }
  names.erase("");
  return {names.begin(), names.end()};
}

}  // namespace stackpin
