#pragma once

#include <optional>
#include <string>

// Signatures, which cosign makes and checks. A `key` is anything that its --key takes. No
// transparency log is written or asked.

namespace stackpin {

inline constexpr const char* sigstore_bundle = "application/vnd.dev.sigstore.bundle.v0.3+json";

/// Throws unless cosign can sign with it, so that this is known before the work.
void require_signing_key(const std::string& key);

/// Throws unless cosign is there, and a key that is a file looks like a public one.
void require_public_key(const std::string& key);

/// Gives a Sigstore bundle that holds the statement.
std::string sign_statement(const std::string& statement, const char* predicate_type,
                           const std::string& key);

/// Nothing for a bundle that signs something else. Throws with the cause alone.
std::optional<std::string> statement_in_bundle(const std::string& bundle);

/// cosign's objection to that statement as a test result for `digest`, or nothing.
std::optional<std::string> objection_to(const std::string& bundle, const std::string& digest,
                                        const std::string& key);

}  // namespace stackpin
