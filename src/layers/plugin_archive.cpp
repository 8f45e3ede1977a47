#include "layers/plugin_archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <memory>

#include "binary/archive_tally.hpp"
#include "util/error.hpp"
#include "util/interrupt.hpp"
#include "util/mapped_file.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

// Many times the largest plug-in. Each is held in memory.
constexpr std::size_t largest_member = std::size_t{512} << 20U;

/// Reads the regular files of a tar or ar archive.
class ArchiveReader {
 public:
  explicit ArchiveReader(std::string_view bytes) : m_tally(bytes.size()) {
    for (const auto support : {archive_read_support_format_tar, archive_read_support_format_ar,
                               archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                               archive_read_support_filter_xz, archive_read_support_filter_zstd}) {
      support(m_archive.get());
    }
    check(archive_read_open_memory(m_archive.get(), bytes.data(), bytes.size()));
  }

  /// The next file's path. Empty at the end.
  std::string next() {
    archive_entry* entry = nullptr;
    for (int result = 0;
         (result = archive_read_next_header(m_archive.get(), &entry)) != ARCHIVE_EOF;) {
      check(result);
      throw_if_interrupted();
      m_tally.add_entry(static_cast<std::uint64_t>(archive_entry_size(entry)));
      if (const char* path = archive_entry_pathname(entry);
          path != nullptr && archive_entry_filetype(entry) == AE_IFREG &&
          archive_entry_size(entry) > 0) {
        return fs::path(path).lexically_normal();
      }
    }
    return "";
  }

  std::string content() {
    std::string whole;
    std::string buffer(std::size_t{256} * 1024, '\0');
    while (const la_ssize_t count =
               archive_read_data(m_archive.get(), buffer.data(), buffer.size())) {
      check(count < 0 ? ARCHIVE_FATAL : ARCHIVE_OK);
      whole.append(buffer, 0, static_cast<std::size_t>(count));
      if (whole.size() > largest_member) {
        throw Error(Exit::bad_input, "a file in it is far too large to be the plug-in",
                    "get the archive again");
      }
    }
    return whole;
  }

 private:
  void check(int result) const {
    if (result < ARCHIVE_WARN) {
      const char* cause = archive_error_string(m_archive.get());
      throw Error(Exit::bad_input,
                  std::string("it cannot be unpacked: ") + (cause != nullptr ? cause : ""),
                  "give a tar file or a Debian package, whole");
    }
  }

  ArchiveTally m_tally;
  std::unique_ptr<archive, decltype(&archive_read_free)> m_archive{archive_read_new(),
                                                                   archive_read_free};
};

bool is_plugin(const std::string& name) {
  return name.starts_with("libnccl-net-ofi.so") || name.starts_with("libnccl-net.so");
}

struct Contents {
  std::vector<PluginBuild> builds;
  /// By folder_of() their places.
  std::map<std::string, std::string> libfabrics;
};

/// The folder of the package that a member is in. The installer has one for each system.
std::string folder_of(const std::string& member) {
  const std::size_t end = member.find('!');
  return end == std::string::npos ? "" : fs::path(member.substr(0, end)).parent_path().string();
}

/// `place` is what its members' names start with: empty, or the path of a package and "!".
void collect(std::string_view bytes, const std::string& place, Contents& found) {
  const bool is_package = bytes.starts_with("!<arch>\n");
  std::vector<PluginBuild> own;
  std::map<std::string, std::string> topologies;
  ArchiveReader reader(bytes);
  for (std::string path = reader.next(); !path.empty(); path = reader.next()) {
    const std::string name = fs::path(path).filename();
    if (is_package) {
      if (const std::string data = name.starts_with("data.tar") ? reader.content() : "";
          !data.empty() && !data.starts_with("!<arch>\n")) {
        collect(data, place, found);
      }
    } else if (is_plugin(name)) {
      own.push_back({place + path, reader.content()});
    } else if (name.starts_with("libfabric.so.1")) {
      found.libfabrics[folder_of(place)] = reader.content();
    } else if (contains(path, "aws-ofi-nccl/xml/") && name.ends_with(".xml")) {
      topologies[name] = reader.content();
    } else if (place.empty() && name.ends_with(".deb") && !contains(name, "dbg") &&
               (contains(name, "nccl") || name.starts_with("libfabric1"))) {
      collect(reader.content(), path + "!", found);
    }
  }
  for (PluginBuild& build : own) {
    build.topologies = topologies;
    found.builds.push_back(std::move(build));
  }
}

}  // namespace

std::vector<PluginBuild> read_plugin_builds(const fs::path& archive) {
  const MappedFile file(File::open_to_read(archive));
  Contents found;
  collect(file.bytes(), "", found);
  for (PluginBuild& build : found.builds) {
    build.libfabric = found.libfabrics[folder_of(build.member)];
  }
  return std::move(found.builds);
}

}  // namespace stackpin
