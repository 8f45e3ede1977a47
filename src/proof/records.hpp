#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/finding.hpp"
#include "proof/statements.hpp"
#include "registry/referrers.hpp"

// Statements about an image, kept beside it in its registry.

namespace stackpin {

/// Signs it if there is a key. Gives the digest of the record's manifest.
std::string attach_statement(Repository& repository, const Manifest& subject, const char* type,
                             const OrderedJson& predicate, const std::optional<std::string>& key);

/// Attaches the document itself, as scanners look for it, and with a key a signed statement too.
Strings attach_sbom(Repository& repository, const Manifest& subject, const std::string& sbom,
                    const std::optional<std::string>& key);

/// Our test results for that very digest, the oldest first. With a `key`, each signature is
/// checked. An index also gets the failures of its images. A record that cannot be read is an
/// Error, since it may be a failure.
std::vector<TestRecord> read_test_records(Repository& repository, const Manifest& image,
                                          const std::optional<std::string>& key,
                                          std::vector<Finding>& findings);

}  // namespace stackpin
