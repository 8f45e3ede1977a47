#include "base/debian_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "store/download.hpp"
#include "util/environment.hpp"
#include "util/json_reader.hpp"
#include "util/parallel.hpp"
#include "util/process.hpp"

namespace stackpin {
namespace {

constexpr std::string_view snapshot_mark = "@SNAPSHOTID@";

DebianPackages missing_debs(const Lock& lock, const Cache& cache) {
  DebianPackages missing = with_files(lock.system);
  std::erase_if(missing, [&](const auto& entry) {
    return has_size(cache.wheel(entry.second.sha256), entry.second.size);
  });
  return missing;
}

/// The values of Acquire::Snapshots::URI, which apt has from version 2.7 on.
Strings snapshots_of_apt(bool is_ubuntu) {
  if (!find_program("apt-config")) {
    return {};
  }
  Strings addresses =
      split_lines(run({{"apt-config", "dump", "--format", "%v%n", "Acquire::Snapshots::URI"}}).out);
  std::erase_if(addresses, [&](const std::string& address) {
    return !contains(address, snapshot_mark) || contains(address, "@PATH@") ||
           contains(address, "ubuntu") != is_ubuntu;
  });
  return addresses;
}

/// A setting with no place for the time is the root of a service like Debian's, one archive of
/// such a service, or a plain copy of a mirror.
Strings snapshots_below(const std::string& setting) {
  if (contains(setting, snapshot_mark)) {
    return {setting};
  }
  return {fmt::format("{}/archive/debian/{}", setting, snapshot_mark),
          fmt::format("{}/archive/debian-security/{}", setting, snapshot_mark),
          fmt::format("{}/{}", setting, snapshot_mark), setting};
}

Strings addresses_of(const DebianPackage& package, Strings roots) {
  const bool is_security_update = package.file.starts_with("pool/updates/");
  std::ranges::stable_partition(roots, [&](const std::string& root) {
    return contains(root, "security") == is_security_update;
  });
  const std::string path = replace_all(percent_encode(package.file), "%2F", "/");
  Strings addresses;
  for (std::string& root : roots) {
    root = replace_all(root, snapshot_mark, package.snapshot) + (root.ends_with('/') ? "" : "/");
    addresses.push_back(root + path);
  }
  // A point release moves security updates into the main archive.
  for (const std::string& root : is_security_update ? roots : Strings()) {
    addresses.push_back(root + replace_all(path, "pool/updates/", "pool/"));
  }
  return addresses;
}

Error as_unreachable(const Error& error) {
  return {error.status(), error.what(), error.hint(), Error::Kind::debian_mirror_unreachable};
}

/// Asks one server after another for each file. A file's hash decides, so none needs trust.
class DebFetcher {
 public:
  DebFetcher(const Lock& lock, const Cache& cache) : m_lock(lock), m_cache(cache) {}

  /// `find` gives the addresses to try for one package.
  void fetch_missing(const std::function<Strings(const std::string&, const DebianPackage&)>& find) {
    const DebianPackages missing = missing_debs(m_lock, m_cache);
    const std::vector<DebianPackages::value_type> list(missing.begin(), missing.end());
    std::uint64_t total = 0;
    for (const auto& [name, package] : list) {
      total += package.size;
    }
    Progress progress("downloading", total);
    parallel_for(list.size(), parallel_transfers, [&](std::size_t i) {
      const auto& [name, package] = list[i];
      for (const std::string& address : find(name, package)) {
        if (try_address(name, package, address, progress)) {
          return;
        }
      }
    });
  }

  /// Debian's service also finds a file by its name and version, whenever it was there.
  Strings look_up(const std::string& root, const std::string& name, const DebianPackage& package) {
    const std::string query = fmt::format("{}/mr/binary/{}/{}/binfiles?fileinfo=1", root,
                                          percent_encode(name), percent_encode(package.version));
    std::string answer;
    if (failure_of_server(query) || http_get(query, 0, m_network, [&](std::string_view piece) {
          answer += answer.size() < (1U << 20U) ? piece : "";
        })) {
      return {};
    }
    Strings addresses;
    try {
      const OrderedJson json = parse_json(answer);
      for (const OrderedJson& file : array_at(json, "result")) {
        if (text_at(file, "architecture") == package.architecture) {
          addresses.push_back(root + "/file/" + percent_encode(text_at(file, "hash")));
        }
      }
    } catch (const std::exception&) {
      return {};  // It is some other kind of server.
    }
    return addresses;
  }

  /// By package: what went wrong first, other than that a server lacked the file.
  std::map<std::string, Error> troubles;

 private:
  std::optional<Error> failure_of_server(const std::string& address) {
    const std::scoped_lock lock(m_mutex);
    const auto found = m_dead_servers.find(Url::parse(address).value_or(Url()).origin());
    return found != m_dead_servers.end() ? std::optional(found->second) : std::nullopt;
  }

  bool try_address(const std::string& name, const DebianPackage& package,
                   const std::string& address, Progress& progress) {
    std::optional<TransferFailure> failure;
    std::optional<Error> trouble = failure_of_server(address);
    try {
      if (!trouble) {
        download_file(
            {file_name_of(package), address, package.sha256, package.size},
            [&](std::uint64_t offset, const ByteSink& sink) {
              return failure = http_get(address, offset, m_network, sink);
            },
            m_cache.wheel(package.sha256), m_cache, progress);
        return true;
      }
    } catch (const Error& error) {
      if (error.status() == Exit::interrupted) {
        throw;
      }
      trouble = error;
    }
    const std::scoped_lock lock(m_mutex);
    if (failure && failure->transient) {
      trouble = as_unreachable(*trouble);
      m_dead_servers.try_emplace(Url::parse(address).value_or(Url()).origin(), *trouble);
    }
    if (!failure || !failure->is_absent) {
      troubles.try_emplace(name, *trouble);
    }
    return false;
  }

  const Lock& m_lock;
  const Cache& m_cache;
  NetworkSettings m_network = {.ca_file = first_env({"SSL_CERT_FILE", "CURL_CA_BUNDLE"}),
                               .ca_folder = get_env("SSL_CERT_DIR")};
  std::mutex m_mutex;
  std::map<std::string, Error> m_dead_servers;
};

void fetch_from_snapshots(const Lock& lock, DebFetcher& fetcher) {
  const std::string chosen = chosen_debian_snapshot();
  const Strings roots = chosen.empty() ? snapshots_of_apt(lock.distribution().id == "ubuntu")
                                       : snapshots_below(chosen);
  const std::map<std::string, Error> of_mirrors = fetcher.troubles;
  fetcher.fetch_missing([&](const std::string&, const DebianPackage& package) {
    return addresses_of(package, roots);
  });
  if (chosen.empty()) {
    // Nobody asked for that server, so a network that cannot reach it is not at fault.
    fetcher.troubles = of_mirrors;
  } else if (!contains(chosen, snapshot_mark)) {
    fetcher.fetch_missing([&](const std::string& name, const DebianPackage& package) {
      return fetcher.look_up(chosen, name, package);
    });
  }
}

}  // namespace

std::string chosen_debian_snapshot() {
  const std::string setting = get_env("STACKPIN_DEBIAN_SNAPSHOT").value_or("");
  if (!setting.empty() && !Url::parse(replace_all(setting, snapshot_mark, "0"))) {
    throw Error(Exit::bad_input,
                fmt::format("STACKPIN_DEBIAN_SNAPSHOT is '{}', which is not an address",
                            without_credentials(setting)),
                "start it with https://, http:// or file://");
  }
  return setting.substr(0, setting.find_last_not_of('/') + 1);
}

std::string file_name_of(const DebianPackage& package) {
  return fs::path(package.file).filename();
}

void fetch_debs(const Lock& lock, const FindMirrors& find_mirrors, const Cache& cache) {
  DebianPackages missing = missing_debs(lock, cache);
  if (missing.empty()) {
    return;
  }
  say("fetching " + count_of(missing.size(), "Debian package"));
  DebFetcher fetcher(lock, cache);
  Strings mirrors;
  try {
    mirrors = find_mirrors(missing);
  } catch (const Error& error) {
    if (error.status() != Exit::undetermined) {
      throw;
    }
    for (const auto& [name, package] : missing) {
      fetcher.troubles.emplace(name, as_unreachable(error));
    }
  }
  fetcher.fetch_missing([&](const std::string&, const DebianPackage& package) {
    return addresses_of(package, mirrors);
  });
  if (missing = missing_debs(lock, cache); !missing.empty()) {
    say(fmt::format("the mirror did not give {}; looking in snapshots",
                    count_of(missing.size(), "package")));
    fetch_from_snapshots(lock, fetcher);
  }
  Strings gone;
  for (const auto& [name, package] : missing_debs(lock, cache)) {
    if (fetcher.troubles.contains(name)) {
      throw Error(fetcher.troubles.at(name));
    }
    gone.push_back(file_name_of(package));
  }
  if (!gone.empty()) {
    throw Error(Exit::no, "no mirror or snapshot archive has " + join_some(gone, 6),
                "set STACKPIN_DEBIAN_SNAPSHOT to an archive that has the locked files, or lock "
                "with --upgrade-system",
                Error::Kind::debian_files_gone);
  }
}

}  // namespace stackpin
