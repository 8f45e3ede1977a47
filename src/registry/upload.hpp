#pragma once

#include <string>

#include "registry/registry_session.hpp"

namespace stackpin {

/// Without this header, libcurl would call every body a form.
inline constexpr const char* binary_content = "Content-Type: application/octet-stream";

/// Sends one blob, and gives the registry's last answer. `content` has the body, or the file.
///
/// It starts as Docker does, with POST, one PATCH and PUT, since some registries take no other
/// sequence. But registries and proxies also limit how long an upload may take. So a file whose
/// upload is cut gets the link to itself, and goes on from what the registry has. Cut again, it
/// goes in ever smaller chunks.
HttpResponse upload_blob(RegistrySession& session, const std::string& digest, HttpRequest content);

}  // namespace stackpin
