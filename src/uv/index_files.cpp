#include "uv/index_files.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/parallel.hpp"
#include "util/sha256.hpp"

namespace stackpin {

Error replaced_on_index(const std::string& file, const std::string& package) {
  return {Exit::no,
          fmt::format("the index's {} is not the file that was locked: its SHA-256 differs", file),
          fmt::format("if you trust the new one, lock with --upgrade-package {}", package),
          Error::Kind::file_replaced};
}

Download choose_wheel(const ResolvedPackage& package, const LockedPackage* pinned,
                      const Interpreter& interpreter) {
  const auto preference = [&](const Download& wheel) {
    const auto rank = rank_wheel(wheel.file, interpreter);
    const bool is_pinned = rank && pinned != nullptr && pinned->file == wheel.file;
    return std::tuple(is_pinned, is_pinned && pinned->sha256 == wheel.sha256, rank);
  };
  const auto best = std::ranges::max_element(package.wheels, {}, preference);
  if (best == package.wheels.end() || !rank_wheel(best->file, interpreter)) {
    throw Error(
        Exit::no,
        fmt::format("{} {} has no wheel on an index that fits", package.name, package.version),
        "pin another version; if another package asks for it by an address, list that as NAME @ "
        "ADDRESS too");
  }
  if (!is_sha256_hex(best->sha256)) {
    throw Error(Exit::undetermined, fmt::format("the index gives no SHA-256 for {}", best->file),
                "use an index that publishes SHA-256 hashes");
  }
  if (pinned == nullptr || pinned->file != best->file) {
    return *best;
  }
  if (pinned->sha256 != best->sha256) {
    throw replaced_on_index(best->file, package.name);
  }
  return {best->file, best->url, best->sha256, pinned->size};
}

void fill_in_sizes(std::vector<Download>& wheels, const NetworkSettings& network,
                   const Context& context) {
  if (std::ranges::all_of(wheels, [](const Download& wheel) { return wheel.size.has_value(); })) {
    return;
  }
  const Cache& cache = context.cache();
  parallel_for(wheels.size(), parallel_transfers, [&](std::size_t index) {
    if (Download& wheel = wheels[index]; !wheel.size) {
      std::error_code absent;
      const std::uint64_t cached = fs::file_size(cache.wheel(wheel.sha256), absent);
      wheel.size = absent ? http_size(wheel.url, network) : cached;
    }
  });
  std::vector<Download> unsized;
  std::ranges::copy_if(wheels, std::back_inserter(unsized),
                       [](const Download& wheel) { return !wheel.size; });
  if (unsized.empty()) {
    return;
  }
  download_all(unsized, cache, network);
  for (Download& wheel : wheels) {
    wheel.size = wheel.size ? wheel.size : fs::file_size(cache.wheel(wheel.sha256));
  }
}

LockedPackage pin_wheel(const ResolvedPackage& package, const Download& wheel) {
  return {package.name, package.version, wheel.file, wheel.size.value_or(0), wheel.sha256};
}

Error not_on_an_index(const std::string& requirement) {
  return {Exit::bad_input,
          fmt::format("'{}' is not on an index, so it must be fetched or built first", requirement),
          "run `stackpin lock` on a stack file that has it"};
}

}  // namespace stackpin
