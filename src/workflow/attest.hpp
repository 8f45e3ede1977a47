#pragma once

#include <optional>
#include <string>

#include "context/context.hpp"
#include "engine/engine.hpp"
#include "image/assembly.hpp"
#include "proof/records.hpp"
#include "registry/output.hpp"

namespace stackpin {

/// Throws unless the name says which registry it is in.
ImageReference parse_pushed_name(const std::string& text);

/// What a name stands for in its registry now.
Manifest resolve_name(Repository& repository, const ImageReference& name);

/// Attaches each platform's SBOM and the provenance, in each repository of `names`. Gives the
/// digests of the records.
Strings attest_build(const std::vector<BuiltImage>& built, const ImageNames& names,
                     const OrderedJson& provenance, const std::optional<std::string>& key,
                     const Context& context);

/// An image in a registry, from before its test until the result is attached.
class ImageUnderTest {
 public:
  /// Pulls it by its digest, unless the engine has it.
  ImageUnderTest(const std::string& name, std::optional<std::string> key, const Context& context);

  /// A name that the engine knows it by, and that cannot move.
  [[nodiscard]] const std::string& id() const { return m_id; }
  [[nodiscard]] std::string digest() const { return m_manifest.digest(); }

  /// Gives the record's digest.
  std::string attach(TestRecord record);

 private:
  ImageReference m_name;
  std::optional<std::string> m_key;
  Repository m_repository;
  Manifest m_manifest;
  Base m_image;
  std::string m_id;
  Strings m_failures;
};

}  // namespace stackpin
