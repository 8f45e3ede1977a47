#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/debian.hpp"
#include "util/file.hpp"
#include "util/text.hpp"

// Reads the files of dpkg and apt.

namespace stackpin {

/// One paragraph of a control file, by field. A value's further lines keep their line breaks.
using Stanza = std::map<std::string, std::string>;

std::vector<Stanza> parse_stanzas(std::string_view text);

/// The installed packages in the text of dpkg's status file.
DebianPackages parse_dpkg_status(std::string_view text);

/// What apt's simulation says that it would install.
PackageVersions parse_simulation(std::string_view log);

/// Those packages with their files, from a folder of apt's lists that are not compressed.
DebianPackages find_in_lists(const PackageVersions& wanted, const Strings& architectures,
                             const fs::path& lists);

struct AptSource {
  std::string address;
  std::string suite;
};

/// The sources of binary packages in either of apt's formats.
std::vector<AptSource> parse_apt_sources(std::string_view text);

Distribution parse_os_release(std::string_view text);

/// The short names of the licences in a package's copyright file, as Debian spells them.
Strings licences_in_copyright(std::string_view text);

}  // namespace stackpin
