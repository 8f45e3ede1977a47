#pragma once

#include "registry/push.hpp"
#include "registry/referrers.hpp"

namespace stackpin {

/// Copies manifests from one repository to another, byte for byte, and gives them no tag.
class ImageCopier {
 public:
  ImageCopier(const ImageReference& from, const ImageReference& to, const Cache& cache);

  /// With its blobs, the images of an index, and all that refers to any of those.
  void copy(const Manifest& manifest, std::size_t depth = 0);

  [[nodiscard]] Repository& destination() { return m_to; }
  [[nodiscard]] std::uint64_t bytes_sent() const { return m_pusher.bytes_sent(); }

 private:
  ImageReference m_origin;
  Repository m_from;
  Repository m_to;
  Pusher m_pusher;
  std::set<std::string> m_copied;
};

}  // namespace stackpin
