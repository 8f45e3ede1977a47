#pragma once

#include <functional>
#include <optional>
#include <string>

#include "archive/tar.hpp"

// eStargz is a tar.gz with a table of contents, so that a snapshotter can fetch single chunks of
// it. The format is in docs/estargz.md of containerd's stargz-snapshotter.

namespace stackpin {

/// Whether it is one of the entries that the format adds.
bool is_of_estargz(std::string_view path);

struct EstargzSinks {
  ByteSink plain;
  ByteSink compressed;
};

/// Converts a plain tar, with the files for which `is_prefetched` holds at the front. Gives the
/// SHA-256 of the table of contents. Where that cannot list a name, it writes and gives nothing.
std::optional<std::string> write_estargz(const fs::path& tar,
                                         const std::function<bool(const TarEntry&)>& is_prefetched,
                                         const EstargzSinks& sinks);

}  // namespace stackpin
