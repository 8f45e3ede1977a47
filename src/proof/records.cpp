#include "proof/records.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "proof/cosign.hpp"
#include "util/date.hpp"

namespace stackpin {
namespace {

constexpr const char* plain_statement = "application/vnd.in-toto+json";
constexpr const char* plain_type_key = "in-toto.io/predicate-type";
constexpr const char* signed_type_key = "dev.sigstore.bundle.predicateType";

bool may_be_test_result(const Manifest& referrer) {
  const auto type = referrer.annotations.find(
      referrer.artifact_type == sigstore_bundle ? signed_type_key : plain_type_key);
  return (referrer.artifact_type == sigstore_bundle || referrer.artifact_type == plain_statement) &&
         referrer.blobs.size() > 1 &&
         (type == referrer.annotations.end() || type->second == predicate::test_result);
}

std::optional<TestStatement> read_statement(const std::string& blob, const Manifest& referrer,
                                            const Repository& repository) {
  try {
    const auto text = referrer.artifact_type == sigstore_bundle ? statement_in_bundle(blob) : blob;
    return text ? parse_test_statement(*text) : std::nullopt;
  } catch (const std::exception& error) {
    const Error cause = as_error(error);
    throw Error(Exit::undetermined,
                fmt::format("the record {}@{} cannot be read: {}", repository.name(),
                            referrer.digest(), cause_of(error)),
                cause.kind() == Error::Kind::unknown_schema
                    ? cause.hint()
                    : "it may be of a failure; if it is not, delete it from the registry");
  }
}

std::map<std::string, TestRecord> records_by_id(Repository& repository, const std::string& digest,
                                                const std::optional<std::string>& key,
                                                std::vector<Finding>& findings) {
  using Signature = TestRecord::Signature;
  std::map<std::string, TestRecord> by_id;
  for (const Manifest& referrer : list_referrers(repository, digest)) {
    const std::string blob = may_be_test_result(referrer)
                                 ? repository.get_blob("sha256:" + referrer.blobs[1].digest)
                                 : "";
    std::optional<TestStatement> statement =
        blob.empty() ? std::nullopt : read_statement(blob, referrer, repository);
    if (!statement) {
      continue;
    }
    if (std::ranges::count(statement->subjects, digest) == 0) {
      findings.push_back({"record-ignored", Severity::warning, "",
                          fmt::format("the record {:.19} is about another image, {}",
                                      referrer.digest(), join(statement->subjects, " "))});
      continue;
    }
    TestRecord& record = statement->record;
    record.signature =
        referrer.artifact_type == sigstore_bundle ? Signature::unchecked : Signature::none;
    if (key && record.signature == Signature::unchecked) {
      const auto objection = objection_to(blob, digest, *key);
      record.signature = objection ? Signature::rejected : Signature::verified;
      if (objection) {
        findings.push_back({"record-ignored", Severity::note, "",
                            fmt::format("cosign does not accept the record {:.19} under {}: {}",
                                        referrer.digest(), *key, *objection)});
      }
    }
    // An unsigned copy takes nothing from a signed record.
    if (TestRecord& kept = by_id[record.id]; kept.signature != Signature::verified) {
      kept = record;
    }
  }
  return by_id;
}

}  // namespace

std::string attach_statement(Repository& repository, const Manifest& subject, const char* type,
                             const OrderedJson& predicate, const std::optional<std::string>& key) {
  const std::string statement =
      format_statement(repository.name(), subject.digest(), type, predicate);
  std::map<std::string, std::string> annotations = {
      {"org.opencontainers.image.created", format_time(std::time(nullptr))},
      {key ? signed_type_key : plain_type_key, type}};
  if (!key) {
    return attach_artifact(repository, subject, plain_statement, statement, annotations);
  }
  annotations["dev.sigstore.bundle.content"] = "dsse-envelope";
  return attach_artifact(repository, subject, sigstore_bundle,
                         sign_statement(statement, type, *key), annotations);
}

Strings attach_sbom(Repository& repository, const Manifest& subject, const std::string& sbom,
                    const std::optional<std::string>& key) {
  Strings digests = {
      attach_artifact(repository, subject, "application/vnd.cyclonedx+json", sbom, {})};
  if (key) {
    digests.push_back(
        attach_statement(repository, subject, predicate::sbom, parse_json(sbom), key));
  }
  return digests;
}

std::vector<TestRecord> read_test_records(Repository& repository, const Manifest& image,
                                          const std::optional<std::string>& key,
                                          std::vector<Finding>& findings) {
  std::map<std::string, TestRecord> by_id =
      records_by_id(repository, image.digest(), key, findings);
  for (const std::string& child : image.children) {
    std::ranges::copy_if(records_by_id(repository, child, key, findings),
                         std::inserter(by_id, by_id.end()),
                         [](const auto& entry) { return !entry.second.passed; });
  }
  std::vector<TestRecord> records;
  records.reserve(by_id.size());
  for (const auto& [id, record] : by_id) {
    records.push_back(record);
  }
  std::ranges::stable_sort(records, {}, [](const TestRecord& record) {
    return std::pair(record.time, record.after.size());
  });
  return records;
}

}  // namespace stackpin
