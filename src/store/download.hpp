#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "store/cache.hpp"
#include "store/http.hpp"
#include "util/console.hpp"

namespace stackpin {

/// A file, and where it is to be had now.
struct Download {
  std::string file;
  std::string url;
  std::string sha256;
  std::optional<std::uint64_t> size;
};

/// Where to get some wheels, and how.
struct WheelDownloads {
  std::vector<Download> files;
  NetworkSettings network;
};

/// How many transfers run at once.
inline constexpr std::size_t parallel_transfers = 8;

/// Brings the files into the cache, with retries, and resumes what an earlier run left. A file
/// enters the cache only after its hash matched.
void download_all(std::vector<Download> downloads, const Cache& cache,
                  const NetworkSettings& settings);

/// The same, and silent where there are none.
void download_wheels(const WheelDownloads& wheels, const Cache& cache);

/// Passes a file's bytes, from an offset on, to a sink.
using ByteSource = std::function<std::optional<TransferFailure>(std::uint64_t, const ByteSink&)>;

/// One file of download_all().
void download_file(const Download& download, const Cache& cache, const NetworkSettings& settings,
                   Progress& progress);

/// The same for a file that is to be kept at `destination`, and that `source` gets.
void download_file(const Download& download, const ByteSource& source, const fs::path& destination,
                   const Cache& cache, Progress& progress);

}  // namespace stackpin
