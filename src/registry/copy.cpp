#include "registry/copy.hpp"

#include "store/download.hpp"
#include "util/nesting.hpp"
#include "util/parallel.hpp"

namespace stackpin {

ImageCopier::ImageCopier(const ImageReference& from, const ImageReference& to, const Cache& cache)
    : m_origin{from.registry, from.repository},
      m_from(from, Repository::Access::read_current),
      m_to(to, Repository::Access::write),
      m_pusher({to}, cache) {}

void ImageCopier::copy(const Manifest& manifest, std::size_t depth) {
  require_shallow(depth, "the image's indexes and records");
  if (!m_copied.insert(manifest.digest()).second) {
    return;
  }
  parallel_for(manifest.blobs.size(), parallel_transfers, [&](std::size_t i) {
    Layer blob = manifest.blobs[i];
    blob.origin = m_origin;
    m_pusher.push_layer(blob);
  });
  for (const std::string& child : manifest.children) {
    copy(Manifest::parse(m_from.get_manifest(child)), depth + 1);
  }
  if (manifest.subject.empty()) {
    m_to.put_manifest(manifest.digest(), manifest.media_type, manifest.content);
  } else {
    add_referrer(m_to, manifest);
  }
  for (const Manifest& referrer : list_referrers(m_from, manifest.digest())) {
    if (referrer.subject == manifest.digest()) {
      copy(referrer, depth + 1);
    }
  }
}

}  // namespace stackpin
