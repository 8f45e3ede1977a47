#pragma once

#include <string>

#include "model/image_reference.hpp"
#include "store/http.hpp"

// How to reach a registry, by what the user has told Docker, Podman and us.

namespace stackpin {

inline constexpr const char* docker_hub = "registry-1.docker.io";

/// A repository as its server knows it.
struct RegistryPlace {
  std::string host;
  std::string repository;
};

/// To read, that may be in the user's mirror of Docker Hub.
RegistryPlace registry_place(const ImageReference& image, bool is_for_reading);

/// Its certificates, and whether they go unchecked.
NetworkSettings registry_network(const std::string& host);

/// Whether a registry that turns out not to speak TLS may be used all the same.
bool may_use_plain_http(const std::string& host);

/// Where Docker's client keeps its settings.
fs::path docker_folder();

}  // namespace stackpin
