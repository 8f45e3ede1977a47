#include "registry/registry_session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "util/base64.hpp"
#include "util/console.hpp"
#include "util/json_reader.hpp"

namespace stackpin {
namespace {

using Json = nlohmann::json;

constexpr unsigned most_tries = 6;
constexpr unsigned most_tries_to_connect = 2;
constexpr int most_redirects = 10;
// A server that asks for more than this has a quota that is used up.
constexpr std::chrono::minutes longest_wait(10);

std::string origin_of(const std::string& address) {
  return Url::parse(address).value_or(Url()).origin();
}

std::string basic(const RegistryLogin& login) {
  return "Basic " + base64_encode(login.user + ":" + login.password);
}

bool is_redirect(const HttpResponse& response) {
  return response.status / 100 == 3 && response.header("location").starts_with("http");
}

/// One exchange, whose answer has its Location in full.
HttpResponse exchange_once(const HttpRequest& request, const NetworkSettings& network) {
  HttpResponse response = http_exchange(request, network);
  if (response.headers.contains("location")) {
    response.headers["location"] = resolve_location(request.url, response.headers["location"]);
  }
  return response;
}

/// A token has no set form, but must not end its header.
bool fits_a_header(const std::string& token) {
  return !token.empty() && std::ranges::all_of(token, [](char c) { return c >= ' ' && c <= '~'; });
}

/// A quarter is held back, for the request that is under way when the time ends.
std::chrono::milliseconds usable_life(const Json& answer) {
  constexpr std::uint64_t unless_told = 60;
  constexpr std::uint64_t a_day = 86'400;
  const auto told = answer.find("expires_in");
  const std::uint64_t seconds = told != answer.end() && told->is_number_unsigned() && *told > 0
                                    ? told->get<std::uint64_t>()
                                    : unless_told;
  return std::chrono::milliseconds(std::min(seconds, a_day) * 750);
}

/// The registry's own words: "MANIFEST_UNKNOWN: manifest unknown".
std::string complaint_in(const std::string& body) {
  Strings lines;
  try {
    for (const Json& error : parse_json<Json>(body).value("errors", Json::array())) {
      lines.push_back(error.value("code", "") + ": " + error.value("message", ""));
    }
  } catch (const std::exception&) {
    return "";
  }
  return lines.empty() ? "" : "\n" + without_credentials(lines[0]).substr(0, 400);
}

}  // namespace

RegistrySession::RegistrySession(RegistryPlace place, std::string actions)
    : m_host(std::move(place.host)),
      m_repository(std::move(place.repository)),
      m_actions(std::move(actions)),
      m_network(registry_network(m_host)) {}

std::string RegistrySession::address(const std::string& path) {
  const std::scoped_lock lock(m_mutex);
  if (m_origin.empty()) {
    NetworkSettings impatient = m_network;
    impatient.patience = std::chrono::seconds(20);
    std::string origin;
    const HttpResponse response = retry([&] {
      origin = "https://" + m_host;
      HttpResponse answer = http_exchange({.url = origin + "/v2/"}, impatient);
      if (answer.failure && (answer.failure->is_not_tls || answer.failure->unreachable) &&
          may_use_plain_http(m_host)) {
        origin = "http://" + m_host;
        answer = http_exchange({.url = origin + "/v2/"}, impatient);
      }
      return answer;
    });
    if (response.failure && (response.status == 0 || response.failure->transient)) {
      throw Error(Exit::undetermined, "cannot reach the registry " + response.failure->message,
                  response.failure->is_not_tls
                      ? fmt::format("if it has no TLS, set STACKPIN_INSECURE_REGISTRIES={}", m_host)
                      : response.failure->hint,
                  Error::Kind::registry_unreachable);
    }
    m_origin = origin;
    m_challenge = Challenge::parse(response.header("www-authenticate"));
  }
  return fmt::format("{}/v2/{}/{}", m_origin, m_repository, path);
}

const Strings& RegistrySession::scopes_for(const std::string& also_reads, bool was_refused) {
  Strings& scopes = m_scopes[also_reads];
  if (scopes.empty()) {
    scopes = {fmt::format("repository:{}:{}", m_repository, m_actions)};
    if (!also_reads.empty()) {
      scopes.push_back(fmt::format("repository:{}:pull", also_reads));
    }
  }
  const auto demand = m_challenge.parameters.find("scope");
  if (!was_refused || demand == m_challenge.parameters.end()) {
    return scopes;
  }
  // A registry may know the repository by another name. Some read only the first scope.
  for (const std::string& scope : split_words(demand->second)) {
    const std::string resource = scope.substr(0, scope.rfind(':')) + ":";
    if (std::ranges::none_of(scopes,
                             [&](const std::string& own) { return own.starts_with(resource); })) {
      scopes.insert(scopes.begin(), scope);
    }
  }
  return scopes;
}

HttpRequest RegistrySession::token_request(const Strings& scopes) const {
  auto parameters = m_challenge.parameters;
  const std::string& realm = parameters["realm"];
  const Url url = Url::parse(realm).value_or(Url());
  if (url.scheme != "https" && (url.scheme != "http" || m_origin.starts_with("https:"))) {
    throw Error(
        Exit::undetermined,
        fmt::format("{} asks for a login at an address that is less secure than its own", m_host),
        "tell whoever runs the registry: its token service needs https");
  }
  Strings fields;
  if (!parameters["service"].empty()) {
    fields.push_back("service=" + percent_encode(parameters["service"]));
  }
  if (m_login && !m_login->identity_token.empty()) {
    fields.insert(fields.end(), {"grant_type=refresh_token", "client_id=stackpin",
                                 "scope=" + percent_encode(join(scopes, " ")),
                                 "refresh_token=" + percent_encode(m_login->identity_token)});
    return {.method = "POST", .url = realm, .body = join(fields, "&")};
  }
  for (const std::string& scope : scopes) {
    fields.push_back("scope=" + percent_encode(scope));
  }
  return {.url = realm + (contains(realm, "?") ? "&" : "?") + join(fields, "&"),
          .headers = m_login ? Strings{"Authorization: " + basic(*m_login)} : Strings()};
}

HttpResponse RegistrySession::ask_token_service(HttpRequest request) const {
  const std::string origin = origin_of(request.url);
  for (int redirects = 0;; ++redirects) {
    HttpResponse response = retry([&] { return exchange_once(request, m_network); });
    if (!is_redirect(response) || redirects == most_redirects) {
      return response;
    }
    request.url = response.header("location");
    if (origin_of(request.url) != origin) {
      request = {.url = response.header("location")};
    }
  }
}

RegistrySession::Grant RegistrySession::new_grant(const Strings& scopes) const {
  if (m_login && fits_a_header(m_login->bearer_token)) {
    return {"Bearer " + m_login->bearer_token};
  }
  if (m_challenge.scheme == "basic") {
    return {m_login ? basic(*m_login) : ""};
  }
  const HttpResponse response = ask_token_service(token_request(scopes));
  if (response.failure && (response.status == 0 || response.failure->transient)) {
    throw Error(Exit::undetermined,
                fmt::format("cannot log in to {}: {}", m_host, response.failure->message),
                response.failure->hint);
  }
  const Json answer = Json::parse(response.body, nullptr, false);
  for (const char* key : {"token", "access_token"}) {
    if (response.status == 200 && answer.contains(key) && answer[key].is_string() &&
        fits_a_header(answer[key].get<std::string>())) {
      return {"Bearer " + answer[key].get<std::string>(), Clock::now() + usable_life(answer)};
    }
  }
  // The request then goes without, and the registry's refusal tells the user.
  return {};
}

std::string RegistrySession::authorization(const std::string& also_reads,
                                           const std::optional<std::string>& refused) {
  if (m_challenge.scheme.empty()) {
    return "";
  }
  if (!std::exchange(m_sought_login, true)) {
    m_login = find_registry_login(m_host, m_repository);
  }
  // Another thread may have renewed it already.
  Grant& grant = m_grants[also_reads];
  const auto is_useless = [&] { return grant.header.empty() || grant.header == refused; };
  if (!is_useless() && Clock::now() < grant.good_until) {
    return grant.header;
  }
  const Strings& scopes = scopes_for(also_reads, refused.has_value());
  grant = new_grant(scopes);
  // The password from a cloud's helper expires too, and a long push can outlast it.
  if (is_useless() && m_login) {
    if (auto fresh = find_registry_login(m_host, m_repository); fresh && fresh != m_login) {
      m_login = std::move(fresh);
      grant = new_grant(scopes);
    }
  }
  return grant.header;
}

HttpResponse RegistrySession::send(HttpRequest request, const std::string& also_reads) {
  const std::string own_origin = origin_of(address(""));
  const Strings headers = request.headers;
  std::optional<std::string> refused;
  HttpResponse response;
  for (int redirects = 0;;) {
    const bool is_registry = origin_of(request.url) == own_origin;
    std::string credential;
    if (is_registry) {
      const std::scoped_lock lock(m_mutex);
      credential = authorization(also_reads, refused);
    }
    if (response.status == 403 && credential == refused) {
      return response;
    }
    request.headers = headers;
    if (!credential.empty()) {
      request.headers.push_back("Authorization: " + credential);
    }
    response = exchange_once(request, m_network);
    // ECR answers a login that has expired with 403.
    if ((response.status == 401 || response.status == 403) && is_registry && !refused) {
      const std::scoped_lock lock(m_mutex);
      refused = credential;
      if (response.headers.contains("www-authenticate")) {
        m_challenge = Challenge::parse(response.header("www-authenticate"));
      }
    } else if (is_redirect(response) && ++redirects <= most_redirects) {
      request.url = response.header("location");
    } else {
      return response;
    }
  }
}

HttpResponse RegistrySession::retry(const std::function<HttpResponse()>& attempt) const {
  for (unsigned tries = 1;; ++tries) {
    HttpResponse response = attempt();
    const std::optional<TransferFailure>& failure = response.failure;
    const bool is_first_contact = m_origin.empty();
    if (!failure || !failure->transient || failure->retry_after > longest_wait ||
        tries >= (is_first_contact && (failure->unreachable || failure->is_not_tls)
                      ? most_tries_to_connect
                      : most_tries)) {
      return response;
    }
    say("retrying: " + failure->message);
    pause_to_retry(*failure, tries);
  }
}

std::string RegistrySession::hint_for(const HttpResponse& response) const {
  const std::string log_in = m_host == docker_hub ? "docker login" : "docker login " + m_host;
  if (contains(lowercase(response.body), "immutab")) {
    return "the registry does not let that tag move; push under a new one";
  }
  if (response.status == 401 || response.status == 403) {
    return fmt::format("{}: check the name, and run `{}`",
                       m_login ? "the login was refused, or may not do this" : "no login was found",
                       log_in);
  }
  if (response.status == 404) {
    return "check the name and the tag; some registries need a repository to be created first";
  }
  if (response.status == 413) {
    return "the registry, or a proxy before it, limits the size of a request; have that raised";
  }
  if (response.status == 429) {
    return fmt::format("the registry limits requests; wait{}{}",
                       m_login ? "" : fmt::format(", or run `{}`", log_in),
                       m_host == docker_hub ? ", or set STACKPIN_DOCKER_HUB_MIRROR" : "");
  }
  const bool is_final = response.status >= 400 && response.failure && !response.failure->transient;
  return is_final ? "another try will not help; check the repository's rules and quota"
                  : "run it again: the layers that have arrived are kept";
}

Error RegistrySession::refusal(const HttpResponse& response, const std::string& action) {
  const std::scoped_lock lock(m_mutex);
  const TransferFailure failure = response.failure.value_or(
      TransferFailure{fmt::format("{} answered with HTTP status {}", m_host, response.status)});
  return {Exit::undetermined,
          fmt::format("cannot {}: {}{}", action, failure.message, complaint_in(response.body)),
          hint_for(response)};
}

}  // namespace stackpin
