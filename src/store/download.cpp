#include "store/download.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "util/console.hpp"
#include "util/error.hpp"
#include "util/interrupt.hpp"
#include "util/parallel.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

using std::chrono::milliseconds;

constexpr unsigned most_tries_without_progress = 5;

/// One file on its way into the cache.
class Transfer {
 public:
  Transfer(const Download& download, const ByteSource& source, fs::path destination,
           const Cache& cache, Progress& progress)
      : m_download(download),
        m_source(source),
        m_partial_path(cache.partial(download.sha256)),
        m_final_path(std::move(destination)),
        m_progress(progress, download.file, download.size.value_or(0)) {}

  void run() {
    m_partial = File::claim(m_partial_path);
    if (m_download.size ? has_size(m_final_path, *m_download.size) : fs::exists(m_final_path)) {
      fs::remove(m_partial_path);
      return;
    }
    m_partial.stream(0, m_partial.size(), [this](std::string_view piece) { count(piece); });
    // The first mismatch may come from a stale partial file, or from a fault on the way.
    for (int round = 1; !receive_matching(); ++round) {
      const std::string mismatch = describe_mismatch();
      start_over();
      if (round == 2) {
        fs::remove(m_partial_path);
        throw Error(Exit::undetermined, mismatch,
                    "it was not kept; a proxy or mirror may be damaging or replacing the file, so "
                    "try again or use another");
      }
    }
    fs::rename(m_partial_path, m_final_path);
  }

 private:
  struct TooLong : std::exception {};

  void count(std::string_view piece) {
    m_hash.update(piece);
    m_received += piece.size();
    m_progress.set_done(m_received);
  }

  void start_over() {
    m_partial.truncate();
    m_hash = Sha256();
    m_received = 0;
    m_too_long = false;
  }

  bool receive_matching() {
    try {
      receive();
    } catch (const TooLong&) {
      m_too_long = true;
    }
    return !m_too_long && m_hash.hex() == m_download.sha256 &&
           m_received == m_download.size.value_or(m_received);
  }

  void receive() {
    const std::uint64_t limit = m_download.size.value_or(std::numeric_limits<std::uint64_t>::max());
    const ByteSink keep = [&](std::string_view piece) {
      if (m_received + piece.size() > limit) {
        throw TooLong();
      }
      m_partial.write(piece);
      count(piece);
    };
    std::uint64_t furthest = m_received;
    unsigned tries = 0;
    while (m_received < limit) {
      const auto failure = m_source(m_received, keep);
      if (!failure) {
        return;
      }
      if (failure->cannot_resume && m_received > 0) {
        start_over();
        continue;
      }
      tries = m_received > furthest ? 1 : tries + 1;
      furthest = std::max(furthest, m_received);
      if (!failure->transient || tries == most_tries_without_progress) {
        if (m_received == 0) {
          fs::remove(m_partial_path);
        }
        throw Error(Exit::undetermined,
                    fmt::format("cannot download {}: {}", m_download.file, failure->message),
                    failure->hint);
      }
      say(fmt::format("retrying {}: {}", m_download.file, failure->message));
      pause_to_retry(*failure, tries);
    }
  }

  [[nodiscard]] std::string describe_mismatch() const {
    return fmt::format(
        "the download of {} is corrupt\nexpected SHA-256 {}{}\n{}", m_download.file,
        m_download.sha256, m_download.size ? fmt::format(", {} bytes", *m_download.size) : "",
        m_too_long ? "received more bytes than that"
                   : fmt::format("received SHA-256 {}, {} bytes", m_hash.hex(), m_received));
  }

  const Download& m_download;
  const ByteSource& m_source;
  fs::path m_partial_path;
  fs::path m_final_path;
  Progress::Item m_progress;
  File m_partial;
  Sha256 m_hash;
  std::uint64_t m_received = 0;
  bool m_too_long = false;
};

}  // namespace

void download_file(const Download& download, const ByteSource& source, const fs::path& destination,
                   const Cache& cache, Progress& progress) {
  Transfer(download, source, destination, cache, progress).run();
}

void download_file(const Download& download, const Cache& cache, const NetworkSettings& settings,
                   Progress& progress) {
  const ByteSource source = [&](std::uint64_t offset, const ByteSink& sink) {
    return http_get(download.url, offset, settings, sink);
  };
  download_file(download, source, cache.wheel(download.sha256), cache, progress);
}

void download_all(std::vector<Download> downloads, const Cache& cache,
                  const NetworkSettings& settings) {
  // The largest set the finishing time, so they start first.
  std::ranges::stable_sort(downloads, std::greater(), &Download::size);
  std::uint64_t total = 0;
  for (const Download& download : downloads) {
    total += download.size.value_or(0);
  }
  if (std::ranges::any_of(downloads, [](const Download& download) { return !download.size; })) {
    total = 0;
  }
  say("fetching " + count_of(downloads.size(), "file") +
      (total == 0 ? "" : fmt::format(" ({})", human_size(total))));
  Progress progress("downloading", total);
  parallel_for(downloads.size(), parallel_transfers, [&](std::size_t index) {
    download_file(downloads[index], cache, settings, progress);
  });
}

void download_wheels(const WheelDownloads& wheels, const Cache& cache) {
  if (!wheels.files.empty()) {
    download_all(wheels.files, cache, wheels.network);
  }
}

}  // namespace stackpin
