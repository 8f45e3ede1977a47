#pragma once

#include <optional>
#include <string>

namespace stackpin {

struct RegistryLogin {
  std::string user;
  std::string password;
  /// Traded for a token, in place of a password.
  std::string identity_token;
  /// Sent as it is.
  std::string bearer_token;

  bool operator==(const RegistryLogin&) const = default;
};

/// From Docker's and Podman's settings, and the credential helpers that they name.
std::optional<RegistryLogin> find_registry_login(const std::string& host,
                                                 const std::string& repository);

}  // namespace stackpin
