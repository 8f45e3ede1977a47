#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "util/error.hpp"
#include "util/file.hpp"

namespace stackpin {

/// The cache folder. Everything is named by a SHA-256 and appears by a rename, so a reader never
/// sees half a file and several runs can share it. Any part may be deleted between runs.
///
/// A process holds a shared lock on it from first opening it, so that a prune waits its turn.
class Cache {
 public:
  /// Opens, and creates if needed, the cache under `folder`.
  explicit Cache(const fs::path& folder);

  /// STACKPIN_CACHE_DIR, or stackpin in the XDG cache folder.
  static fs::path default_folder();

  [[nodiscard]] const fs::path& root() const { return m_root; }

  /// A download whose hash matched, or a wheel that was built.
  [[nodiscard]] fs::path wheel(std::string_view sha256) const;

  /// A download under way, or one to resume. An empty one stands for a base being bootstrapped.
  [[nodiscard]] fs::path partial(std::string_view sha256) const;

  /// A layer, by the hash of its compressed bytes.
  [[nodiscard]] fs::path blob(std::string_view sha256) const;

  /// For files that are renamed into the cache once they are whole.
  [[nodiscard]] fs::path scratch() const;

  /// Hashes a cached wheel again. A damaged one is removed, and an Error says so.
  void require_intact_wheel(std::string_view sha256, const std::string& file_name) const;

  /// Keeps what `produce` passes to its sink among the downloads, and gives its hash.
  std::string add_download(const std::function<void(const ByteSink&)>& produce)
      const;  // NOLINT(modernize-use-nodiscard)

  /// A record says what some work gave. `inputs` is all that the result depends on. Its file starts
  /// with a line that has the content's hash, so one that a power cut has damaged reads as absent.
  [[nodiscard]] std::optional<std::string> read_record(std::string_view inputs) const;
  void write_record(std::string_view inputs, std::string_view content) const;

  /// Runs `work` while no other process has the cache open, and waits for that.
  void when_alone(const std::function<void()>& work) const;

 private:
  fs::path m_root;
};

/// Removes a cached file whose hash no longer matches, and gives the Error to throw.
Error discard_damaged(const fs::path& path, const std::string& what);

/// Whether `copy` has the hash that `cached` is named by, and is not a link to it.
bool is_sound_copy(const fs::path& cached, const fs::path& copy);

/// Copies a wheel or a layer atomically, and checks its hash unless this run made it. It is never
/// a hard link, through which damage to the user's file would reach the cache.
void copy_from_cache(const fs::path& cached, const fs::path& destination, const std::string& what,
                     bool is_fresh = false);

/// Whether a file is there and has that size. One that is counts as just used, for a prune.
bool has_size(const fs::path& path, std::uint64_t size);

}  // namespace stackpin
