#include "audit/outlines.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "audit/facts_cache.hpp"
#include "binary/archive_tally.hpp"
#include "util/embedded.hpp"
#include "util/environment.hpp"
#include "util/interrupt.hpp"
#include "util/parallel.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

/// A smaller wheel arrives as soon as its outline would.
constexpr std::uint64_t smallest_outlined = 4'000'000;
constexpr const char* shipped_witness = "\nshipped";

std::string shared_place() {
  return get_env("STACKPIN_SHARED_FACTS").value_or("");
}

std::string shared_witness() {
  return "\nshared by " + shared_place();
}

bool is_shared_by_server() {
  return contains(shared_place(), "://");
}

std::string shared_path(const LockedPackage& wheel) {
  const std::string place = expand_home(shared_place());
  return fmt::format("{}{}{}-{}.zst", place, place.ends_with('/') ? "" : "/", wheel.sha256,
                     facts_version);
}

/// A server that is down is not asked for each wheel.
std::optional<std::string> ask_for_outline(const std::string& url, const NetworkSettings& network) {
  static std::atomic<bool> is_down = false;
  if (is_down) {
    return std::nullopt;
  }
  std::string packed;
  const auto failure = http_get(url, 0, network, [&](std::string_view piece) {
    check_size_in_memory("it", packed.append(piece).size());
  });
  if (failure && !failure->is_absent && !is_down.exchange(true)) {
    warn(fmt::format("STACKPIN_SHARED_FACTS: {}\nso wheels are downloaded and scanned",
                     failure->message));
  }
  return failure ? std::nullopt : std::optional(packed);
}

std::optional<Outline> shared_outline(const LockedPackage& wheel, const NetworkSettings& network) {
  if (shared_place().empty()) {
    return std::nullopt;
  }
  const std::string path = shared_path(wheel);
  try {
    if (is_shared_by_server()) {
      const auto packed = ask_for_outline(path, network);
      return packed ? unpack_outline(*packed, wheel.sha256) : std::nullopt;
    }
    std::error_code absent;
    return fs::exists(path, absent)
               ? unpack_outline(read_user_bytes(path, Author::program), wheel.sha256)
               : std::nullopt;
  } catch (const Error& error) {
    throw_if_interrupted();
    warn(fmt::format("{}: {}\nso {} is scanned", without_credentials(path), error.what(),
                     wheel.title()));
    return std::nullopt;
  }
}

std::string hash_of_extents(const fs::path& path, const std::vector<Extent>& extents) {
  const File file = File::open_to_read(path);
  Sha256 hash;
  for (const Extent& extent : extents) {
    file.stream(extent.offset, extent.size, [&](std::string_view piece) { hash.update(piece); });
  }
  return hash.hex();
}

/// Makes `sparse` the wheel, with holes in place of all else.
bool fetch_extents(const Outline& outline, const std::string& url, const NetworkSettings& network,
                   const File& sparse) {
  std::atomic<bool> is_served = !url.empty();
  parallel_for(outline.extents.size(), parallel_transfers, [&](std::size_t i) {
    const Extent& extent = outline.extents[i];
    if (const auto bytes =
            is_served ? http_range(url, extent.offset, extent.size, network) : std::nullopt) {
      sparse.write_at(extent.offset, *bytes);
    } else {
      is_served = false;
    }
  });
  return is_served;
}

}  // namespace

std::optional<Outline> shipped_outline(const LockedPackage& wheel) {
  const auto file = embedded_files().find("src/audit/outlines/" + wheel.name + ".zst");
  return uses_shipped_facts() && file != embedded_files().end()
             ? unpack_outline(file->second, wheel.sha256)
             : std::nullopt;
}

std::optional<PackageFacts> recall_outlined_facts(const LockedPackage& wheel, const Cache& cache) {
  auto facts = uses_shipped_facts() ? recall_facts(wheel, cache, shipped_witness) : std::nullopt;
  return facts || shared_place().empty() ? std::move(facts)
                                         : recall_facts(wheel, cache, shared_witness());
}

std::optional<PackageFacts> facts_by_outline(const LockedPackage& wheel, const std::string& url,
                                             const NetworkSettings& network, const Cache& cache) {
  if (wheel.size < smallest_outlined) {
    return std::nullopt;
  }
  std::optional<Outline> outline = shipped_outline(wheel);
  const std::string witness = outline ? shipped_witness : shared_witness();
  if (!outline) {
    outline = shared_outline(wheel, network);
  }
  if (!outline || outline->size != wheel.size) {
    return std::nullopt;
  }
  const PendingFile sparse(cache.scratch());
  const bool is_cached = has_size(cache.wheel(wheel.sha256), wheel.size);
  const fs::path path = is_cached ? cache.wheel(wheel.sha256) : sparse.path();
  if ((!is_cached && !fetch_extents(*outline, url, network, sparse.file())) ||
      hash_of_extents(path, outline->extents) != outline->extents_sha256) {
    return std::nullopt;
  }
  PackageFacts facts;
  try {
    facts = scan_all_but_libraries(path, wheel.name);
  } catch (const Error&) {
    throw_if_interrupted();
    return std::nullopt;  // A scan of the whole tells whose fault it is.
  }
  facts.name = wheel.name;
  facts.version = wheel.version;
  facts.libraries = std::move(outline->libraries);
  remember_facts(wheel, facts, cache, witness);
  return facts;
}

void share_outline(const LockedPackage& wheel, const PackageFacts& facts, const Cache& cache,
                   bool replaces) {
  if (shared_place().empty() || is_shared_by_server() || wheel.size < smallest_outlined ||
      wheel.source || std::ranges::any_of(facts.libraries, &LibraryFacts::corrupt)) {
    return;
  }
  const fs::path file = cache.wheel(wheel.sha256);
  const fs::path path = shared_path(wheel);
  std::error_code cause;
  fs::create_directories(path.parent_path(), cause);
  // Many who read a team's facts may not write them.
  if (access(path.parent_path().c_str(), W_OK) != 0) {
    return;
  }
  // A wheel that was not scanned just now may have left the cache, or been damaged there.
  if (!replaces && (fs::exists(path, cause) || !has_size(file, wheel.size) ||
                    sha256_of_file(file) != wheel.sha256)) {
    return;
  }
  const std::vector<Extent> extents = extents_without_libraries(file);
  std::uint64_t needed = 0;
  for (const Extent& extent : extents) {
    needed += extent.size;
  }
  if (needed > wheel.size / 2) {
    return;
  }
  if (const auto packed = pack_outline(
          {wheel.sha256, wheel.size, extents, hash_of_extents(file, extents), facts.libraries})) {
    write_file(path, *packed);
  }
}

}  // namespace stackpin
