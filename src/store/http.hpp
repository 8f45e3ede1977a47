#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "store/url.hpp"
#include "util/file.hpp"
#include "util/text.hpp"

namespace stackpin {

/// How to reach the user's servers. libcurl reads the proxy variables and ~/.netrc by itself.
struct NetworkSettings {
  std::optional<std::string> ca_file;
  std::optional<std::string> ca_folder;
  /// The certificates to trust, in place of `ca_file`'s.
  std::string ca_bundle;
  std::optional<std::string> client_certificate;
  /// Where the certificate's file does not hold it.
  std::optional<std::string> client_key;
  std::optional<std::string> netrc_file;
  /// By scheme, where it is not the one that libcurl would find.
  std::map<std::string, std::string> proxies;
  std::optional<std::string> no_proxy;
  /// "host" or "host:port", whose certificates are not checked.
  Strings insecure_hosts;
  /// The indexes that have a login. One server may have several, each with its own.
  std::vector<Url> logins;
  /// How long a server may stay silent.
  std::chrono::seconds patience{60};
};

/// The file of certificates that libcurl trusts unless told otherwise. Empty where it has none.
std::string default_ca_file();

/// Why a transfer did not finish.
struct TransferFailure {
  /// Names the server, but no path or query, since those can hold a token.
  std::string message;
  std::string hint;
  /// Whether the same request might work later.
  bool transient = false;
  /// The server cannot go on from the offset that was asked for.
  bool cannot_resume = false;
  std::chrono::seconds retry_after{0};
  /// No connection was made.
  bool unreachable = false;
  /// The server answered a TLS greeting with something else.
  bool is_not_tls = false;
  /// The server answered, and has no such file.
  bool is_absent = false;
};

/// Passes the body, from `offset` on, to `sink`. Also reads file: addresses.
std::optional<TransferFailure> http_get(const std::string& url, std::uint64_t offset,
                                        const NetworkSettings& settings, const ByteSink& sink);

/// `count` bytes from `offset` on. Nothing where the server will not give just those.
std::optional<std::string> http_range(const std::string& url, std::uint64_t offset,
                                      std::uint64_t count, const NetworkSettings& settings);

/// The size of a file, if the server tells it in answer to HEAD.
std::optional<std::uint64_t> http_size(const std::string& url, const NetworkSettings& settings);

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  /// "Name: value".
  Strings headers;
  std::string body;
  /// Sent in place of `body`.
  const File* upload = nullptr;
  /// The part of it to send, which by default ends where it does.
  std::uint64_t upload_start = 0;
  std::optional<std::uint64_t> upload_end;
  /// Told how far into the file the upload has got.
  std::function<void(std::uint64_t)> on_sent;
  /// Where in the answer's body to start.
  std::uint64_t offset = 0;
  /// Takes the body of a successful answer, in place of HttpResponse::body.
  ByteSink sink;
};

struct HttpResponse {
  /// 0 when the exchange broke down.
  long status = 0;
  /// By their names in lower case. Repeated ones are joined with commas.
  std::map<std::string, std::string> headers;
  std::string body;
  /// For a breakdown, and for a status of 400 or more.
  std::optional<TransferFailure> failure;

  [[nodiscard]] bool succeeded() const { return status / 100 == 2; }

  /// Empty when it is absent.
  [[nodiscard]] std::string header(const std::string& name) const;
};

/// One exchange. It follows no redirect, and sends no login but what `headers` holds.
HttpResponse http_exchange(const HttpRequest& request, const NetworkSettings& settings);

/// Waits before another try: longer for each of the `tries` so far, and as long as the server
/// asked.
void pause_to_retry(const TransferFailure& failure, unsigned tries);

}  // namespace stackpin
