#include "workflow/verify.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "oci/manifest_reader.hpp"
#include "proof/cosign.hpp"
#include "registry/copy.hpp"
#include "workflow/attest.hpp"

namespace stackpin {
namespace {

/// Replaces the report's findings and records with those that `repository` gives.
void judge_in(Repository& repository, const Manifest& manifest, const VerifyRequest& request,
              Report& report) {
  const PhaseTimer timer(report.timings, "verify");
  Demand demand = request.demand;
  demand.needs_signature = request.key.has_value();
  if (demand.platforms.empty()) {
    demand.platforms = platforms_in_index(manifest.content);
  }
  report.findings.clear();
  std::vector<TestRecord>& records = std::get<VerifyResult>(report.result).records;
  records = read_test_records(repository, manifest, request.key, report.findings);
  if (!request.key && !records.empty()) {
    const bool has_signature =
        std::ranges::count(records, TestRecord::Signature::unchecked, &TestRecord::signature) > 0;
    report.findings.push_back(
        {"unsigned-records", Severity::warning, "",
         fmt::format("{}, so anyone who can push to the repository could have written them",
                     has_signature ? "no signature was checked, and the records count as unsigned"
                                   : "the records are unsigned"),
         has_signature ? "give the public key with --key"
                       : "sign them with `test --attest --key`, and verify with --key"});
  }
  std::ranges::move(judge_records(records, demand), std::back_inserter(report.findings));
}

Manifest verify_by_name(const VerifyRequest& request, Report& report) {
  const ImageReference name = parse_pushed_name(request.image);
  if (request.key) {
    require_public_key(*request.key);
  }
  Repository repository(name, Repository::Access::read_current);
  Manifest manifest = resolve_name(repository, name);
  report.result = VerifyResult{request.image, manifest.digest()};
  judge_in(repository, manifest, request, report);
  return manifest;
}

}  // namespace

void verify_image(const VerifyRequest& request, Report& report) {
  verify_by_name(request, report);
}

void promote_image(const VerifyRequest& request, const std::string& new_name, Report& report,
                   const Context& context) {
  const ImageReference to = parse_pushed_name(new_name);
  if (!to.digest.empty()) {
    throw Error(Exit::bad_input, fmt::format("the new name '{}' has a digest", new_name),
                "leave it out: the digest follows from the image");
  }
  const Manifest manifest = verify_by_name(request, report);
  if (report.status() != Exit::yes) {
    return;
  }
  const PhaseTimer timer(context.timings, "push");
  ImageCopier copier(parse_pushed_name(request.image), to, context.cache());
  copier.copy(manifest);
  auto& result = std::get<VerifyResult>(report.result);
  result.pushed_bytes = copier.bytes_sent();
  // A failure may have come meanwhile, or be on record there alone.
  judge_in(copier.destination(), manifest, request, report);
  if (report.status() == Exit::yes) {
    copier.destination().put_manifest(to.tag, manifest.media_type, manifest.content);
    result.promoted = to.str();
  }
}

}  // namespace stackpin
