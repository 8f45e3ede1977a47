#include "registry/registry_settings.hpp"

#include <algorithm>

#include "util/environment.hpp"

namespace stackpin {
namespace {

bool is_listed_insecure(const std::string& host) {
  const Strings listed = split_words(get_env("STACKPIN_INSECURE_REGISTRIES").value_or(""), ", ");
  return std::ranges::find(listed, host) != listed.end();
}

}  // namespace

fs::path docker_folder() {
  return get_env("DOCKER_CONFIG").value_or(home_folder() / ".docker");
}

NetworkSettings registry_network(const std::string& host) {
  // A registry may be silent for minutes while it moves a large layer into place.
  NetworkSettings network = {.ca_file = first_env({"SSL_CERT_FILE", "CURL_CA_BUNDLE"}),
                             .ca_folder = get_env("SSL_CERT_DIR"),
                             .patience = std::chrono::minutes(5)};
  for (const fs::path& folder :
       {fs::path("/etc/containers"), fs::path("/etc/docker"),
        xdg_folder("XDG_CONFIG_HOME", ".config") / "containers", docker_folder()}) {
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(folder / "certs.d" / host, absent)) {
      if (entry.path().extension() == ".crt") {
        network.ca_bundle += read_file(entry.path()) + "\n";
      } else if (entry.path().extension() == ".cert") {
        network.client_certificate = entry.path();
        network.client_key = fs::path(entry.path()).replace_extension(".key");
      }
    }
  }
  // A registry sends its layers and logins on to hosts whose certificates are public ones.
  if (const std::string usual = network.ca_file.value_or(default_ca_file());
      !network.ca_bundle.empty() && fs::is_regular_file(usual)) {
    network.ca_bundle += read_file(usual);
  }
  if (is_listed_insecure(host)) {
    network.insecure_hosts = {lowercase(host)};
  }
  if (const auto proxy = get_env("HTTP_PROXY")) {
    network.proxies["http"] = *proxy;
  }
  // As in Docker, no proxy stands before this machine.
  network.no_proxy = "localhost,127.0.0.1," + first_env({"NO_PROXY", "no_proxy"}).value_or("");
  if (network.no_proxy->ends_with(",*")) {
    network.no_proxy = "*";
  }
  return network;
}

bool may_use_plain_http(const std::string& host) {
  const std::string name = split(host, ':')[0];
  const bool is_loopback =
      name == "localhost" ||
      (name.starts_with("127.") && name.find_first_not_of("0123456789.") == std::string::npos);
  return is_loopback || is_listed_insecure(host);
}

RegistryPlace registry_place(const ImageReference& image, bool is_for_reading) {
  if (!image.is_on_docker_hub()) {
    return {image.registry, image.path()};
  }
  const std::string mirror =
      is_for_reading ? get_env("STACKPIN_DOCKER_HUB_MIRROR").value_or("") : "";
  // Harbor, ECR and Artifact Registry each keep a mirror below a path.
  Strings parts = split_words(mirror, "/");
  if (contains(mirror, "://")) {
    parts.erase(parts.begin());
  }
  if (parts.size() > 1 && parts[1] == "v2") {
    parts.erase(parts.begin() + 1);
  }
  if (parts.empty()) {
    return {docker_hub, image.path()};
  }
  parts.push_back(image.path());
  return {parts[0], join({parts.begin() + 1, parts.end()}, "/")};
}

}  // namespace stackpin
