#include "store/http.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <memory>

#include "util/error.hpp"
#include "util/interrupt.hpp"

namespace stackpin {
namespace {

/// This thread's handle. Using it again keeps its connections open.
CURL* fresh_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  thread_local const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(),
                                                                                curl_easy_cleanup);
  if (started != CURLE_OK || !handle) {
    throw Error(Exit::undetermined, "libcurl did not start", "check this machine's libcurl");
  }
  curl_easy_reset(handle.get());
  return handle.get();
}

/// That of the index on the same server whose path starts most like the file's.
std::optional<Login> login_for(const Url& file, const std::vector<Url>& indexes) {
  const auto closeness = [&](const Url& index) {
    return index.origin() != file.origin()
               ? -1
               : std::ranges::mismatch(index.path, file.path).in1 - index.path.begin();
  };
  const auto best = std::ranges::max_element(indexes, {}, closeness);
  return best != indexes.end() && closeness(*best) >= 0 ? best->login : std::nullopt;
}

class Request {
 public:
  Request(const std::string& url, const NetworkSettings& settings)
      : m_url(Url::parse(url).value_or(Url())) {
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_USERAGENT, "stackpin");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_BUFFERSIZE, 512L * 1024);
    set(CURLOPT_ERRORBUFFER, m_error_text.data());
    set(CURLOPT_CONNECTTIMEOUT, static_cast<long>(settings.patience.count()));
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(settings.patience.count()));
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, &Request::on_progress);
    set(CURLOPT_WRITEFUNCTION, &Request::on_data);
    set(CURLOPT_WRITEDATA, this);
    apply(settings);
  }

  template <typename Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(m_handle, option, value);
  }

  template <typename Value>
  [[nodiscard]] Value info(CURLINFO which) const {
    Value value = 0;
    curl_easy_getinfo(m_handle, which, &value);
    return value;
  }

  std::optional<TransferFailure> perform(ByteSink sink) {
    m_sink = std::move(sink);
    const CURLcode code = curl_easy_perform(m_handle);
    if (m_sink_failure) {
      std::rethrow_exception(m_sink_failure);
    }
    throw_if_interrupted();
    if (code == CURLE_OK) {
      return std::nullopt;
    }
    return code == CURLE_HTTP_RETURNED_ERROR ? refusal() : breakdown(code);
  }

  void send_file(const HttpRequest& request) {
    m_upload = request.upload;
    m_sent = request.upload_start;
    m_upload_end = request.upload_end.value_or(m_upload->size());
    m_on_sent = request.on_sent;
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_UPLOAD_BUFFERSIZE, 1024L * 1024);
    set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(m_upload_end - m_sent));
    set(CURLOPT_READFUNCTION, &Request::on_read);
    set(CURLOPT_READDATA, this);
  }

  void collect_headers(std::map<std::string, std::string>& headers) {
    set(CURLOPT_HEADERFUNCTION, &Request::on_header);
    set(CURLOPT_HEADERDATA, &headers);
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  }

  [[nodiscard]] TransferFailure refusal() const {
    const auto status = info<long>(CURLINFO_RESPONSE_CODE);
    return {.message = fmt::format("{} answered with HTTP status {}", m_url.origin(), status),
            .hint = status == 401 || status == 403
                        ? "put the login for that server in ~/.netrc, or in the index's address"
                        : "try again later, or use another mirror",
            .transient = status == 408 || status == 429 || status >= 500,
            .cannot_resume = status == 416,
            .retry_after = std::chrono::seconds(info<curl_off_t>(CURLINFO_RETRY_AFTER)),
            .is_absent = status == 404 || status == 410};
  }

 private:
  void apply(const NetworkSettings& settings) {
    const auto set_if = [this](CURLoption option, const std::optional<std::string>& value) {
      if (value) {
        set(option, value->c_str());
      }
    };
    if (const std::string file = settings.ca_file.value_or(default_ca_file()); !file.empty()) {
      set(CURLOPT_CAINFO, file.c_str());
    }
    set_if(CURLOPT_CAPATH, settings.ca_folder);
    if (std::string bundle = settings.ca_bundle; !bundle.empty()) {
      curl_blob blob = {bundle.data(), bundle.size(), CURL_BLOB_COPY};
      set(CURLOPT_CAINFO_BLOB, &blob);
    }
    set_if(CURLOPT_SSLCERT, settings.client_certificate);
    set_if(CURLOPT_SSLKEY, settings.client_key);
    set_if(CURLOPT_NETRC_FILE, settings.netrc_file);
    set_if(CURLOPT_NOPROXY, settings.no_proxy);
    set(CURLOPT_NETRC, static_cast<long>(CURL_NETRC_OPTIONAL));
    if (const auto proxy = settings.proxies.find(m_url.scheme); proxy != settings.proxies.end()) {
      set(CURLOPT_PROXY, proxy->second.c_str());
    }
    // libcurl does not send these on to another host after a redirect.
    if (const auto login = login_for(m_url, settings.logins)) {
      set(CURLOPT_USERNAME, login->user.c_str());
      set(CURLOPT_PASSWORD, login->password.c_str());
    }
    if (std::ranges::any_of(settings.insecure_hosts, [&](const std::string& host) {
          return host == m_url.host || host == m_url.host + ":" + m_url.port;
        })) {
      set(CURLOPT_SSL_VERIFYPEER, 0L);
      set(CURLOPT_SSL_VERIFYHOST, 0L);
    }
  }

  [[nodiscard]] TransferFailure breakdown(CURLcode code) const {
    const bool untrusted =
        code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
    const char* cause = m_error_text[0] != '\0' ? m_error_text.data() : curl_easy_strerror(code);
    // libcurl would tell only of why it could not try again by itself.
    cause = code == CURLE_SEND_FAIL_REWIND ? "the connection was cut during an upload" : cause;
    return {.message = fmt::format("{}: {}", m_url.origin(), without_credentials(cause)),
            .hint = untrusted ? "set SSL_CERT_FILE to your organisation's CA bundle"
                              : "check the network and any proxy; what has arrived is kept",
            .transient = !untrusted && m_url.scheme != "file" && code != CURLE_URL_MALFORMAT &&
                         code != CURLE_UNSUPPORTED_PROTOCOL && code != CURLE_TOO_MANY_REDIRECTS,
            .cannot_resume = code == CURLE_RANGE_ERROR || code == CURLE_BAD_DOWNLOAD_RESUME,
            .unreachable = code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_CONNECT ||
                           code == CURLE_COULDNT_RESOLVE_PROXY,
            .is_not_tls = code == CURLE_SSL_CONNECT_ERROR,
            .is_absent = code == CURLE_FILE_COULDNT_READ_FILE};
  }

  static int on_progress(void* /*data*/, curl_off_t /*to_get*/, curl_off_t /*got*/,
                         curl_off_t /*to_send*/, curl_off_t /*sent*/) {
    return interrupted() ? 1 : 0;
  }

  static std::size_t on_data(char* bytes, std::size_t size, std::size_t count, void* self) {
    auto& request = *static_cast<Request*>(self);
    try {
      request.m_sink({bytes, size * count});
      return size * count;
    } catch (...) {
      request.m_sink_failure = std::current_exception();
      return 0;
    }
  }

  static std::size_t on_read(char* buffer, std::size_t size, std::size_t count, void* self) {
    auto& request = *static_cast<Request*>(self);
    try {
      const std::size_t wanted =
          std::min<std::uint64_t>(size * count, request.m_upload_end - request.m_sent);
      request.m_upload->fill(request.m_sent, buffer, wanted);
      request.m_sent += wanted;
      if (request.m_on_sent) {
        request.m_on_sent(request.m_sent);
      }
      return wanted;
    } catch (...) {
      request.m_sink_failure = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }

  static std::size_t on_header(char* bytes, std::size_t size, std::size_t count, void* headers) {
    const std::string_view line(bytes, size * count);
    if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      std::string& value = (*static_cast<std::map<std::string, std::string>*>(
          headers))[lowercase(line.substr(0, colon))];
      value.append(value.empty() ? "" : ", ").append(trim(line.substr(colon + 1)));
    }
    return line.size();
  }

  CURL* m_handle = fresh_handle();
  Url m_url;
  std::array<char, CURL_ERROR_SIZE> m_error_text = {};
  ByteSink m_sink;
  std::exception_ptr m_sink_failure;
  const File* m_upload = nullptr;
  std::uint64_t m_sent = 0;
  std::uint64_t m_upload_end = 0;
  std::function<void(std::uint64_t)> m_on_sent;
};

}  // namespace

std::string default_ca_file() {
  const char* own = curl_version_info(CURLVERSION_NOW)->cainfo;
  if (own == nullptr) {
    return "";
  }
  // The libcurl in a package knows no place. These are Debian's, Red Hat's, SUSE's and Arch's.
  constexpr const char* debian = "/etc/ssl/certs/ca-certificates.crt";
  for (const char* path : {own, debian, "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code absent; fs::exists(path, absent)) {
      return path;
    }
  }
  return debian;
}

std::optional<TransferFailure> http_get(const std::string& url, std::uint64_t offset,
                                        const NetworkSettings& settings, const ByteSink& sink) {
  Request request(url, settings);
  request.set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(offset));
  return request.perform(sink);
}

std::optional<std::string> http_range(const std::string& url, std::uint64_t offset,
                                      std::uint64_t count, const NetworkSettings& settings) {
  constexpr unsigned most_tries = 3;
  struct WholeFile : std::exception {};
  for (unsigned tries = 1;; ++tries) {
    Request request(url, settings);
    request.set(CURLOPT_RANGE, fmt::format("{}-{}", offset, offset + count - 1).c_str());
    std::string bytes;
    try {
      const auto failure = request.perform([&](std::string_view piece) {
        if (request.info<long>(CURLINFO_RESPONSE_CODE) == 200 ||
            bytes.append(piece).size() > count) {
          throw WholeFile();
        }
      });
      if (!failure || !failure->transient || tries == most_tries) {
        return !failure && bytes.size() == count ? std::optional(bytes) : std::nullopt;
      }
      pause_to_retry(*failure, tries);
    } catch (const WholeFile&) {
      return std::nullopt;
    }
  }
}

std::optional<std::uint64_t> http_size(const std::string& url, const NetworkSettings& settings) {
  Request request(url, settings);
  request.set(CURLOPT_NOBODY, 1L);
  if (request.perform([](std::string_view) {})) {
    return std::nullopt;
  }
  const auto size = request.info<curl_off_t>(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T);
  return size > 0 ? std::optional<std::uint64_t>(size) : std::nullopt;
}

std::string HttpResponse::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? found->second : "";
}

HttpResponse http_exchange(const HttpRequest& request, const NetworkSettings& settings) {
  // Far more than any manifest, token or error page.
  constexpr std::size_t most_kept = std::size_t{16} << 20U;
  Request exchange(request.url, settings);
  exchange.set(CURLOPT_FOLLOWLOCATION, 0L);
  exchange.set(CURLOPT_FAILONERROR, 0L);
  exchange.set(CURLOPT_NETRC, static_cast<long>(CURL_NETRC_IGNORED));
  // Over HTTP/2, flow control holds one large transfer back.
  exchange.set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  exchange.set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(request.offset));
  if (request.upload != nullptr) {
    exchange.send_file(request);
  } else if (request.method == "HEAD") {
    exchange.set(CURLOPT_NOBODY, 1L);
  } else if (request.method != "GET") {
    exchange.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    exchange.set(CURLOPT_POSTFIELDS, request.body.data());
  }
  exchange.set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  // libcurl would wait a second for leave to send the body, which some servers never give.
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  for (const std::string& header : request.headers) {
    curl_slist_append(headers.get(), header.c_str());
  }
  exchange.set(CURLOPT_HTTPHEADER, headers.get());

  HttpResponse response;
  exchange.collect_headers(response.headers);
  response.failure = exchange.perform([&](std::string_view piece) {
    if (request.sink && exchange.info<long>(CURLINFO_RESPONSE_CODE) / 100 == 2) {
      request.sink(piece);
    } else if (response.body.size() < most_kept) {
      response.body += piece;
    }
  });
  // A server that refuses may hang up before it has read, or said, everything.
  const auto status = exchange.info<long>(CURLINFO_RESPONSE_CODE);
  if (status >= 300) {
    response.failure = status >= 400 ? std::optional(exchange.refusal()) : std::nullopt;
  }
  response.status = status >= 300 || !response.failure ? status : 0;
  return response;
}

void pause_to_retry(const TransferFailure& failure, unsigned tries) {
  using std::chrono::milliseconds;
  const milliseconds backoff(250U << std::min(tries - 1, 7U));
  pause_for(std::clamp<milliseconds>(failure.retry_after, backoff, std::chrono::minutes(2)));
}

}  // namespace stackpin
