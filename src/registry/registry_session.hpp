#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "registry/challenge.hpp"
#include "registry/registry_login.hpp"
#include "registry/registry_settings.hpp"
#include "util/error.hpp"

namespace stackpin {

/// Requests to one repository, with what they need to be let in. Safe on several threads.
class RegistrySession {
 public:
  /// `actions` is "pull" or "pull,push".
  RegistrySession(RegistryPlace place, std::string actions);

  [[nodiscard]] const std::string& host() const { return m_host; }
  [[nodiscard]] const std::string& repository() const { return m_repository; }

  /// The address of `path` below the repository. The first call finds out how it is reached.
  std::string address(const std::string& path);

  /// One try. It logs in when asked to, and follows redirects. Only the registry itself is sent
  /// the login. `also_reads` is another repository that the request needs.
  HttpResponse send(HttpRequest request, const std::string& also_reads = "");

  /// Tries until the answer is not a passing failure, or has been one too often.
  HttpResponse retry(const std::function<HttpResponse()>& attempt) const;

  /// An Error for an answer that was not the wanted one. `action` reads "push x".
  [[nodiscard]] Error refusal(const HttpResponse& response, const std::string& action);

 private:
  using Clock = std::chrono::steady_clock;

  /// The value of an Authorization header. Empty where there is none to be had.
  struct Grant {
    std::string header;
    Clock::time_point good_until = Clock::time_point::max();
  };

  /// `refused` is the one that the registry has just turned down.
  std::string authorization(const std::string& also_reads,
                            const std::optional<std::string>& refused);
  /// Those that we know of, and all that the registry has asked for in a refusal.
  const Strings& scopes_for(const std::string& also_reads, bool was_refused);
  [[nodiscard]] Grant new_grant(const Strings& scopes) const;
  [[nodiscard]] HttpRequest token_request(const Strings& scopes) const;
  [[nodiscard]] HttpResponse ask_token_service(HttpRequest request) const;
  [[nodiscard]] std::string hint_for(const HttpResponse& response) const;

  std::string m_host;
  std::string m_repository;
  std::string m_actions;
  NetworkSettings m_network;

  std::mutex m_mutex;
  std::string m_origin;
  Challenge m_challenge;
  bool m_sought_login = false;
  std::optional<RegistryLogin> m_login;
  /// By the other repository that each can read.
  std::map<std::string, Grant> m_grants;
  std::map<std::string, Strings> m_scopes;
};

}  // namespace stackpin
