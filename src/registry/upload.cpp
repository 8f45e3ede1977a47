#include "registry/upload.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <shared_mutex>
#include <utility>

namespace stackpin {
namespace {

// GHCR takes no larger chunk.
constexpr std::uint64_t largest_chunk = std::uint64_t{4} << 20U;
constexpr std::uint64_t smallest_chunk = std::uint64_t{64} << 10U;

/// All uploads leave by one link, whichever registry they go to.
std::shared_mutex outgoing_link;

/// The registry no longer knows the upload, or not at that offset.
bool is_lost(const HttpResponse& response) {
  return response.status == 404 || response.status == 416;
}

/// The ways in which a limit on time or size shows. 499 is nginx's, and 524 Cloudflare's.
bool is_cut(const HttpResponse& response) {
  const long status = response.status;
  return status == 0 || status == 408 || status == 413 || status == 499 || status == 502 ||
         status == 504 || status == 524;
}

class BlobUpload {
 public:
  BlobUpload(RegistrySession& session, std::string digest, HttpRequest content)
      : m_session(session),
        m_digest(std::move(digest)),
        m_content(std::move(content)),
        m_size(m_content.upload != nullptr ? m_content.upload->size() : m_content.body.size()),
        m_may_split(m_content.upload != nullptr) {}

  /// It goes on for as long as its tries get further.
  HttpResponse run() {
    while (true) {
      const std::uint64_t furthest = m_furthest;
      HttpResponse response = m_session.retry([&] { return try_on_link(); });
      if (!response.failure || !response.failure->transient || response.status == 429 ||
          m_furthest == furthest || m_furthest == m_size) {
        return response;
      }
    }
  }

 private:
  HttpResponse try_on_link() {
    if (m_cuts == 0) {
      const std::shared_lock beside_others(outgoing_link);
      return try_once();
    }
    const std::scoped_lock alone(outgoing_link);
    return try_once();
  }

  HttpResponse try_once() {
    // A proxy may tire of waiting while the registry stores the blob.
    if (std::exchange(m_was_closed, false)) {
      if (HttpResponse held = m_session.send({"HEAD", m_session.address("blobs/" + m_digest)});
          held.succeeded()) {
        return held;
      }
    }
    if (!m_location.empty()) {
      ask_how_far();
    }
    if (m_location.empty()) {
      m_offset = 0;
      m_resumed_at = 0;
      m_is_split = false;
      HttpResponse opened = exchange({"POST", m_session.address("blobs/uploads/")});
      m_least_chunk = parse_unsigned(opened.header("oci-chunk-min-length")).value_or(0);
      if (!opened.succeeded()) {
        return opened;
      }
    }
    HttpResponse response = {.status = 202};
    while (response.succeeded() && m_offset < m_size) {
      response = send_chunk();
    }
    if (response.succeeded()) {
      response = m_session.send(
          {"PUT",
           fmt::format("{}{}digest={}", m_location, contains(m_location, "?") ? "&" : "?",
                       percent_encode(m_digest)),
           {binary_content}});
      m_location.clear();
      m_was_closed = true;
    }
    learn_from(response);
    return response;
  }

  /// A request whose answer must say where the upload goes on.
  HttpResponse exchange(HttpRequest request) {
    request.headers.emplace_back(binary_content);
    HttpResponse response = m_session.send(request);
    if (response.succeeded() && response.header("location").starts_with("http")) {
      m_location = response.header("location");
    } else if (response.succeeded()) {
      response.status = 0;
      response.failure = {m_session.host() + " did not answer as a registry does"};
    }
    return response;
  }

  /// Some registries keep a part of a chunk that was cut, some none of it, and some give up.
  void ask_how_far() {
    const HttpResponse response = exchange({.url = m_location});
    if (is_lost(response) || !m_may_split) {
      m_location.clear();
    }
    // "0-0" stands for no byte, and ECR gives the range that it would accept.
    const auto last = parse_unsigned(split(response.header("range"), '-').back());
    if (response.succeeded() && last && *last > m_offset && *last < m_size) {
      reach(*last + 1);
    }
    // The limit may be on the age of the whole upload, which then gets no further.
    m_stalls = m_offset == m_resumed_at ? m_stalls + 1 : 0;
    m_resumed_at = m_offset;
    if (m_offset == 0 || m_stalls == 2) {
      m_location.clear();
    }
  }

  HttpResponse send_chunk() {
    const std::uint64_t end =
        m_chunk == 0 || !m_may_split
            ? m_size
            : m_offset + std::min(m_size - m_offset, std::max(m_chunk, m_least_chunk));
    HttpRequest request = m_content;
    request.method = "PATCH";
    request.url = m_location;
    request.upload_start = m_offset;
    request.upload_end = end;
    if (m_offset > 0 || end < m_size) {
      m_is_split = true;
      request.headers = {fmt::format("Content-Range: {}-{}", m_offset, end - 1)};
    }
    HttpResponse response = exchange(std::move(request));
    if (response.succeeded()) {
      reach(end);
      m_takes_chunks |= m_is_split;
    }
    return response;
  }

  void reach(std::uint64_t offset) {
    m_offset = offset;
    m_furthest = std::max(m_furthest, offset);
  }

  /// Chooses how to try again after a failure, and marks it as worth that.
  void learn_from(HttpResponse& response) {
    if (!response.failure || response.status == 429) {
      return;
    }
    bool& is_worth_a_try = response.failure->transient;
    if (m_is_split && refuses_chunks(response)) {
      m_may_split = false;
      is_worth_a_try = true;
    } else if (is_worth_a_try || is_lost(response) || (is_cut(response) && response.status != 0)) {
      const bool is_too_large = response.status == 413;
      const bool has_shrunk = (++m_cuts > 1 || is_too_large) && shrink_chunks();
      is_worth_a_try = !is_too_large || has_shrunk;
    }
    if (is_lost(response) || !m_may_split) {
      m_location.clear();
    }
  }

  /// Or does not put them together as they were sent. Each registry says so in its own way.
  bool refuses_chunks(const HttpResponse& response) {
    if (is_cut(response)) {
      return false;
    }
    if (response.status >= 500) {
      return !m_takes_chunks && ++m_faults_with_chunks > 1;
    }
    return !is_lost(response) || !m_takes_chunks;
  }

  bool shrink_chunks() {
    const std::uint64_t before = m_chunk;
    m_chunk = std::clamp((m_chunk == 0 ? m_size : m_chunk) / 4, smallest_chunk, largest_chunk);
    return m_may_split && m_chunk != before;
  }

  RegistrySession& m_session;
  std::string m_digest;
  HttpRequest m_content;
  std::uint64_t m_size;
  bool m_may_split;
  bool m_takes_chunks = false;
  unsigned m_faults_with_chunks = 0;
  unsigned m_cuts = 0;
  bool m_was_closed = false;
  /// 0 for all that is left.
  std::uint64_t m_chunk = 0;
  std::uint64_t m_furthest = 0;

  /// Of the upload that the registry has open. Without a location, there is none.
  std::string m_location;
  std::uint64_t m_offset = 0;
  std::uint64_t m_resumed_at = 0;
  unsigned m_stalls = 0;
  std::uint64_t m_least_chunk = 0;
  bool m_is_split = false;
};

}  // namespace

HttpResponse upload_blob(RegistrySession& session, const std::string& digest, HttpRequest content) {
  return BlobUpload(session, digest, std::move(content)).run();
}

}  // namespace stackpin
