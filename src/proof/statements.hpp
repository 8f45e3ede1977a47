#pragma once

#include <optional>
#include <string>

#include "model/lock.hpp"
#include "model/test_record.hpp"
#include "util/json_reader.hpp"

// in-toto's statements about an image. docs/proof.md describes what is ours in them.

namespace stackpin {

namespace predicate {
inline constexpr const char* test_result = "https://in-toto.io/attestation/test-result/v0.1";
inline constexpr const char* provenance = "https://slsa.dev/provenance/v1";
inline constexpr const char* sbom = "https://cyclonedx.org/bom";
}  // namespace predicate

/// The predicate of a test result. `image_id` is the digest of the configuration that was run.
OrderedJson describe_test(const TestRecord& record, const std::string& image_id);

/// The predicate of a build's provenance. `installed` has a lock for each platform.
OrderedJson describe_build(const std::vector<Lock>& installed, const OrderedJson& parameters,
                           const std::string& started);

std::string format_statement(const std::string& name, const std::string& digest, const char* type,
                             const OrderedJson& predicate);

struct TestStatement {
  /// The digests that it is about.
  Strings subjects;
  TestRecord record;
};

/// Nothing for a statement of another kind, or of another program. Throws with the cause alone.
std::optional<TestStatement> parse_test_statement(const std::string& text);

}  // namespace stackpin
