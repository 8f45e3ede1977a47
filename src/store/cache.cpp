#include "store/cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <chrono>
#include <map>
#include <mutex>

#include "util/console.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/interrupt.hpp"
#include "util/sha256.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

/// Sets the time of access, which many file systems do not keep up. Tells whether the file exists.
bool mark_used(const fs::path& path) {
  const std::array<timespec, 2> times = {{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  return utimensat(AT_FDCWD, path.c_str(), times.data(), 0) == 0 || fs::exists(path);
}

std::string hash_line(std::string_view content) {
  return sha256_hex(content) + "\n";
}

/// With no other run under way, all that is here was left by one that was killed.
void sweep(const fs::path& scratch) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(scratch, ignored)) {
    fs::remove_all(entry.path(), ignored);
  }
}

/// This process's hold on a cache, which it takes on the first call and keeps.
const File& hold_on(const fs::path& root) {
  static std::mutex mutex;
  static std::map<fs::path, File> holds;
  const std::scoped_lock lock(mutex);
  if (!holds.contains(root)) {
    File file = File::open_to_append(root / "in-use");
    if (file.try_lock()) {
      sweep(root / "scratch");
    }
    file.lock_shared();
    std::error_code absent;
    if (const fs::path shared = fs::temp_directory_path(absent); !absent) {
      sweep_leftovers(shared);
    }
    holds[root] = std::move(file);
  }
  return holds[root];
}

}  // namespace

Cache::Cache(const fs::path& folder) : m_root(fs::absolute(folder) / "v1") {
  try {
    for (const char* part : {"wheels", "partial", "blobs", "records", "scratch"}) {
      make_folders(m_root / part);
    }
    hold_on(m_root);
  } catch (const Error& error) {
    throw error.with_hint("set STACKPIN_CACHE_DIR to a folder that you can write");
  }
}

fs::path Cache::default_folder() {
  const auto chosen = get_env("STACKPIN_CACHE_DIR");
  return fs::absolute(chosen ? fs::path(*chosen)
                             : xdg_folder("XDG_CACHE_HOME", ".cache") / "stackpin");
}

fs::path Cache::wheel(std::string_view sha256) const {
  return m_root / "wheels" / sha256;
}

fs::path Cache::partial(std::string_view sha256) const {
  return m_root / "partial" / sha256;
}

fs::path Cache::blob(std::string_view sha256) const {
  return m_root / "blobs" / sha256;
}

fs::path Cache::scratch() const {
  return m_root / "scratch";
}

void Cache::require_intact_wheel(std::string_view sha256, const std::string& file_name) const {
  if (sha256_of_file(wheel(sha256)) != sha256) {
    throw discard_damaged(wheel(sha256), file_name);
  }
}

std::string Cache::add_download(const std::function<void(const ByteSink&)>& produce) const {
  PendingFile pending(scratch());
  Sha256 hash;
  produce([&](std::string_view piece) {
    hash.update(piece);
    pending.file().write(piece);
  });
  pending.publish(wheel(hash.hex()));
  return hash.hex();
}

std::optional<std::string> Cache::read_record(std::string_view inputs) const {
  const fs::path path = m_root / "records" / sha256_hex(inputs);
  std::string record = mark_used(path) ? read_file(path) : "";
  const std::string first_line = record.substr(0, record.find('\n') + 1);
  record.erase(0, first_line.size());
  return first_line == hash_line(record) ? std::optional(std::move(record)) : std::nullopt;
}

void Cache::write_record(std::string_view inputs, std::string_view content) const {
  PendingFile pending(scratch());
  pending.file().write(hash_line(content));
  pending.file().write(content);
  pending.publish(m_root / "records" / sha256_hex(inputs));
}

void Cache::when_alone(const std::function<void()>& work) const {
  const File& hold = hold_on(m_root);
  for (bool told = false; !hold.try_lock(); told = true) {
    if (!told) {
      say("waiting for the other runs that use the cache to end");
    }
    pause_for(std::chrono::milliseconds(100));
  }
  sweep(scratch());
  work();
  hold.lock_shared();
}

Error discard_damaged(const fs::path& path, const std::string& what) {
  fs::remove(path);
  return {Exit::undetermined, "the cache's copy of " + what + " was damaged",
          "it has been removed; run the command again"};
}

bool is_sound_copy(const fs::path& cached, const fs::path& copy) {
  std::error_code absent;
  return fs::is_regular_file(copy, absent) && !fs::equivalent(cached, copy, absent) &&
         sha256_of_file(copy) == cached.filename();
}

void copy_from_cache(const fs::path& cached, const fs::path& destination, const std::string& what,
                     bool is_fresh) {
  const File original = File::open_to_read(cached);
  PendingFile pending(destination.parent_path());
  Sha256 hash;
  original.stream(0, original.size(), [&](std::string_view piece) {
    hash.update(is_fresh ? "" : piece);
    pending.file().write(piece);
  });
  if (!is_fresh && hash.hex() != cached.filename()) {
    throw discard_damaged(cached, what);
  }
  pending.publish(destination);
}

bool has_size(const fs::path& path, std::uint64_t size) {
  std::error_code absent;
  return fs::file_size(path, absent) == size && !absent && mark_used(path);
}

}  // namespace stackpin
