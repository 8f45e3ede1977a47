#include "proof/cosign.hpp"

#include <fmt/core.h>

#include "proof/statements.hpp"
#include "util/base64.hpp"
#include "util/environment.hpp"
#include "util/process.hpp"
#include "util/programs.hpp"
#include "util/sha256.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

ProcessResult cosign(Strings arguments) {
  arguments.insert(arguments.begin(), "cosign");
  // With no password it would ask for one, and it has no terminal.
  return run({.arguments = std::move(arguments),
              .environment = {{"COSIGN_PASSWORD", get_env("COSIGN_PASSWORD").value_or("")}},
              .time_limit = std::chrono::minutes(5)});
}

std::string complaint_of(const ProcessResult& result) {
  return replace_all(last_lines(result.err, 1), "error during command execution: ", "");
}

/// Any other key is in a key service, a device or a variable.
bool is_key_file(const std::string& key) {
  if (!find_program("cosign")) {
    throw missing_program("cosign");
  }
  if (contains(key, "://") || key.starts_with("pkcs11:")) {
    return false;
  }
  if (!fs::exists(key) || fs::is_directory(key)) {
    throw Error(
        Exit::bad_input,
        fmt::format("the key '{}' is not a file", contains(key, "-----") ? "-----..." : key),
        "`cosign generate-key-pair` makes one; for a key in a variable, write env://NAME");
  }
  return true;
}

}  // namespace

void require_signing_key(const std::string& key) {
  const bool is_file = is_key_file(key);
  if (const ProcessResult result = cosign({"public-key", "--key=" + key}); !result.ok()) {
    throw Error(is_file ? Exit::bad_input : Exit::undetermined,
                fmt::format("cosign cannot sign with {}: {}", key, complaint_of(result)),
                "give the private key, and its password in COSIGN_PASSWORD");
  }
}

void require_public_key(const std::string& key) {
  if (is_key_file(key) && !contains(read_user_bytes(key, Author::person), "PUBLIC KEY-----")) {
    throw Error(Exit::bad_input, key + " is not a public key",
                "`cosign public-key --key PRIVATE` prints it");
  }
}

std::string sign_statement(const std::string& statement, const char* predicate_type,
                           const std::string& key) {
  const TemporaryFolder folder;
  const std::string input = folder.path() / "statement.json";
  const std::string output = folder.path() / "bundle.json";
  write_file(input, statement);
  const ProcessResult result =
      cosign({"attest-blob", "--key=" + key, "--statement=" + input,
              fmt::format("--type={}", predicate_type), "--bundle=" + output,
              "--use-signing-config=false", "--tlog-upload=false", "--yes"});
  if (!result.ok() || !contains(read_file(output), sigstore_bundle)) {
    throw Error(Exit::undetermined, "cosign could not sign the record: " + complaint_of(result),
                "it needs cosign 3");
  }
  return read_file(output);
}

std::optional<std::string> statement_in_bundle(const std::string& bundle) {
  const OrderedJson json = parse_json(bundle);
  if (!json.contains("dsseEnvelope") ||
      json["dsseEnvelope"].at("payloadType") != "application/vnd.in-toto+json") {
    return std::nullopt;
  }
  auto statement = base64_decode(text_at(json["dsseEnvelope"], "payload"));
  require_valid(statement.has_value(), "its payload is not base64");
  return statement;
}

std::optional<std::string> objection_to(const std::string& bundle, const std::string& digest,
                                        const std::string& key) {
  // cosign also reads older formats, so it gets no member that could stand for another statement.
  OrderedJson given = parse_json(bundle);
  OrderedJson& envelope = given["dsseEnvelope"];
  const OrderedJson rebuilt = {
      {"mediaType", sigstore_bundle},
      {"verificationMaterial", given["verificationMaterial"]},
      {"dsseEnvelope",
       {{"payload", base64_encode(statement_in_bundle(bundle).value_or(""))},
        {"payloadType", envelope["payloadType"]},
        {"signatures", envelope["signatures"]}}}};
  const TemporaryFolder folder;
  const std::string file = folder.path() / "bundle.json";
  write_file(file, rebuilt.dump());
  const ProcessResult result =
      cosign({"verify-blob-attestation", "--key=" + key, "--bundle=" + file,
              "--digest=" + hex_of(digest), "--digestAlg=sha256",
              fmt::format("--type={}", predicate::test_result), "--insecure-ignore-tlog"});
  if (!result.ok() && contains(complaint_of(result), "loading public key")) {
    throw Error(
        is_key_file(key) || key.starts_with("env://") ? Exit::bad_input : Exit::undetermined,
        fmt::format("cosign cannot read the key {}: {}", key, complaint_of(result)),
        "give the public key that `cosign public-key --key PRIVATE` prints");
  }
  return result.ok() ? std::nullopt : std::optional(complaint_of(result));
}

}  // namespace stackpin
