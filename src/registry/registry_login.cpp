#include "registry/registry_login.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "oci/engine_json.hpp"
#include "registry/registry_settings.hpp"
#include "util/base64.hpp"
#include "util/console.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/process.hpp"
#include "util/programs.hpp"

namespace stackpin {
namespace {

using Json = nlohmann::json;

// What each engine files its login to Docker Hub under.
constexpr const char* hub_key_of_docker = "https://index.docker.io/v1/";
constexpr const char* hub_key_of_podman = "docker.io";

std::vector<fs::path> login_files() {
  // Under sudo and in CI there is often no session, and Podman then uses a folder of its own.
  const auto session = get_env("XDG_RUNTIME_DIR");
  return {docker_folder() / "config.json",
          session ? fs::path(*session) / "containers/auth.json"
                  : fs::path(fmt::format("/run/containers/{}/auth.json", getuid())),
          xdg_folder("XDG_CONFIG_HOME", ".config") / "containers/auth.json"};
}

/// A key of those files as a host and, where Podman gave one, a namespace.
std::string plain_key(const std::string& key) {
  const std::size_t scheme = key.find("://");
  std::string plain = scheme == std::string::npos ? key : split(key.substr(scheme + 3), '/')[0];
  const std::string host = split(plain, '/')[0];
  if (host == "docker.io" || host == "index.docker.io") {
    plain.replace(0, host.size(), docker_hub);
  }
  return plain.substr(0, plain.find_last_not_of('/') + 1);
}

/// The key that covers most of `name`. Of two, the spelling that a login writes today wins.
std::optional<std::string> key_for(const Json& table, const std::string& name) {
  std::optional<std::string> best;
  std::pair<std::size_t, bool> best_rank;
  for (const auto& [key, entry] : table.items()) {
    const std::string plain = plain_key(key);
    const std::pair rank(plain.size(), key == hub_key_of_docker || !contains(key, "://"));
    if (!plain.empty() && (name + "/").starts_with(plain + "/") && rank > best_rank) {
      best = key;
      best_rank = rank;
    }
  }
  return best;
}

std::optional<RegistryLogin> unless_empty(const RegistryLogin& login) {
  return login == RegistryLogin() ? std::nullopt : std::optional(login);
}

std::optional<RegistryLogin> ask_helper(const std::string& helper, const std::string& server) {
  const std::string program = "docker-credential-" + helper;
  if (contains(helper, "/") || !find_program(program)) {
    const std::string install = install_command(program);
    warn(fmt::format("{} is not installed, so it gave no login for {}{}", program, server,
                     install.empty() ? "" : "; install it: " + install));
    return std::nullopt;
  }
  // A helper may end without reading.
  const auto feed = [&](const File& input) {
    try {
      input.write(server);
    } catch (const Error&) {
      return;
    }
  };
  const ProcessResult result =
      run({.arguments = {program, "get"}, .feed = feed, .time_limit = std::chrono::minutes(2)});
  if (!result.ok() || !Json::parse(result.out, nullptr, false).is_object()) {
    // What it printed is not shown, since that may hold the secret.
    if (!contains(result.out + result.err, "credentials not found")) {
      warn(fmt::format("`{} get` gave no login for {}; run it to see why", program, server));
    }
    return std::nullopt;
  }
  const Json answer = parse_engine_json(result.out);
  const std::string user = answer.value("Username", "");
  const std::string secret = answer.value("Secret", "");
  return unless_empty(user == "<token>" ? RegistryLogin{.identity_token = secret}
                                        : RegistryLogin{user, secret});
}

std::optional<RegistryLogin> login_of_helper(const Json& file, const std::string& host) {
  const Json helpers = file.value("credHelpers", Json::object());
  const auto key = key_for(helpers, host);
  const std::string helper = key ? helpers.value(*key, "") : file.value("credsStore", "");
  const char* hub_key = key == hub_key_of_podman ? hub_key_of_podman : hub_key_of_docker;
  return helper.empty() ? std::nullopt : ask_helper(helper, host == docker_hub ? hub_key : host);
}

std::optional<RegistryLogin> written_login(const Json& file, const std::string& name) {
  const Json entries = file.value("auths", Json::object());
  const auto key = key_for(entries, name);
  if (!key) {
    return std::nullopt;
  }
  const Json& entry = entries.at(*key);
  RegistryLogin login = {entry.value("username", ""), entry.value("password", ""),
                         entry.value("identitytoken", ""), entry.value("registrytoken", "")};
  const std::string pair = base64_decode(trim(entry.value("auth", ""))).value_or("");
  if (const std::size_t colon = pair.find(':'); colon != std::string::npos) {
    login.user = pair.substr(0, colon);
    login.password = pair.substr(colon + 1);
  }
  return unless_empty(login);
}

/// `place` is the file or variable that held `text`.
std::optional<RegistryLogin> login_in(const std::string& text, const std::string& place,
                                      const std::string& host, const std::string& repository) {
  try {
    const Json file = trim(text).empty() ? Json::object() : parse_engine_json(text);
    const auto login = login_of_helper(file, host);
    return login ? login : written_login(file, host + "/" + repository);
  } catch (const Json::exception&) {
    // The parser's own words quote the text.
    throw Error(Exit::bad_input, place + " is not a valid list of registry logins",
                "mend it, or remove it and run `docker login` again");
  } catch (const Error& error) {
    throw error.at(place);
  }
}

std::string text_of(const fs::path& path) {
  std::error_code absent;
  if (!fs::is_regular_file(path, absent)) {
    return "";
  }
  // As after `sudo docker login`. A public image needs no login.
  if (access(path.c_str(), R_OK) != 0) {
    warn(path.string() + " cannot be read, so its logins are not used");
    return "";
  }
  return read_user_text(path);
}

}  // namespace

std::optional<RegistryLogin> find_registry_login(const std::string& host,
                                                 const std::string& repository) {
  const auto in_file = [&](const fs::path& path) {
    return login_in(text_of(path), path, host, repository);
  };
  auto login = in_file(get_env("REGISTRY_AUTH_FILE").value_or(""));
  if (const auto text = get_env("DOCKER_AUTH_CONFIG"); text && !login) {
    login = login_in(*text, "DOCKER_AUTH_CONFIG", host, repository);
  }
  for (const fs::path& path : login_files()) {
    login = login ? login : in_file(path);
  }
  return login;
}

}  // namespace stackpin
