#pragma once

#include <map>
#include <string>
#include <vector>

#include "registry/registry.hpp"

// Manifests that refer to another, by the referrers API or else by the fallback tag.

namespace stackpin {

/// An index or a manifest, with what any of them may have.
struct Manifest {
  std::string content;
  std::string media_type;
  /// For an artifact.
  std::string artifact_type;
  std::map<std::string, std::string> annotations;
  /// The digest that it refers to. Empty for none.
  std::string subject;
  /// Its configuration first. Each has a digest and a size.
  std::vector<Layer> blobs;
  /// An index's, by digest.
  Strings children;

  /// Throws an Error that names the digest.
  static Manifest parse(std::string content);

  [[nodiscard]] std::string digest() const;
};

/// Stores `content` as an artifact that refers to `subject`, and gives the artifact's digest.
std::string attach_artifact(Repository& repository, const Manifest& subject,
                            const std::string& type, const std::string& content,
                            const std::map<std::string, std::string>& annotations);

/// The same for an artifact whose blobs are there already.
void add_referrer(Repository& repository, const Manifest& referrer);

std::vector<Manifest> list_referrers(Repository& repository, const std::string& digest);

}  // namespace stackpin
