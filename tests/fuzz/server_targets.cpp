// Whole conversations with a registry, a cluster and an engine.

#include <algorithm>

#include "cluster/submission.hpp"
#include "engine/engine.hpp"
#include "proof/cosign.hpp"
#include "proof/records.hpp"
#include "proof/verdict.hpp"
#include "registry/registry.hpp"
#include "sandbox.hpp"
#include "target.hpp"
#include "util/base64.hpp"
#include "util/sha256.hpp"

namespace stackpin::fuzz {
namespace {

/// Gives an input's parts in turn, and then empty ones.
class Answers {
 public:
  explicit Answers(const std::string& input) : m_parts(split(input, '\f')) {}

  std::string operator()() { return m_given < m_parts.size() ? m_parts[m_given++] : ""; }

 private:
  Strings m_parts;
  std::size_t m_given = 0;
};

/// A line each for the status, the location and the challenge, and then the body.
HttpResponse response_in(const std::string& text) {
  Strings lines = split(replace_all(text, "\r", ""), '\n');
  lines.resize(std::max<std::size_t>(lines.size(), 3));
  HttpResponse response = {.status = static_cast<long>(parse_unsigned(lines[0]).value_or(0) % 600)};
  for (const auto& [name, value] :
       {std::pair("location", lines[1]), {"www-authenticate", lines[2]}}) {
    if (!value.empty()) {
      response.headers[name] = value;
    }
  }
  response.body = join({lines.begin() + 3, lines.end()}, "\n");
  if (response.status == 0 || response.status >= 400) {
    response.failure = {.message = "refused", .transient = response.status >= 500};
  }
  return response;
}

/// With a login, which must never go out in the clear.
Repository answering_repository(const std::string& input) {
  put(".docker/config.json",
      R"({"auths": {"registry.example": {"auth": ")" + base64_encode("user:secret") + "\"}}}");
  answer_requests_with([next = Answers(input)](const HttpRequest& request) mutable {
    for (const std::string& header : request.headers) {
      require(header.find_first_of("\r\n") == std::string::npos);
      require(!header.starts_with("Authorization") ||
              Url::parse(request.url).value_or(Url()).scheme == "https");
    }
    return response_in(next());
  });
  return {ImageReference::parse("registry.example/team/demo"), Repository::Access::write};
}

void registry_pull(const std::string& input) {
  Repository repository = answering_repository(input);
  repository.get_manifest("1");
  repository.get_blob(digest_of("{}"));
}

void referrers(const std::string& input) {
  Repository repository = answering_repository(input);
  refuse_unless(!list_referrers(repository, digest_of("")).empty());
}

/// A statement, or a bundle of one.
void test_record(const std::string& text) {
  std::optional<TestStatement> statement;
  try {
    statement = parse_test_statement(contains(text, "dsse") ? statement_in_bundle(text).value_or("")
                                                            : text);
  } catch (const std::exception&) {
    statement.reset();  // read_test_records() names the record for any exception.
  }
  refuse_unless(statement.has_value());
  const TestRecord record = statement.value_or(TestStatement()).record;
  const bool is_proof = judge_records({record}, {.gpus = {Gpu::parse("H100")}}).empty();
  require(!is_proof || (record.passed && record.partial.empty() && record.device != "cpu"));
}

void registry_push(const std::string& input) {
  Repository repository = answering_repository(input);
  const std::string digest = digest_of("{}");
  refuse_unless(repository.has_blob(digest) || repository.mount(digest, "team/base") ||
                repository.upload(digest, {.body = "{}"}));
  repository.put_manifest("1", media::manifest, "{}");
}

/// The nodes, and then the job with its pods.
Parser kubectl_parser(cluster::JobKind kind) {
  return [kind](const std::string& input) {
    answer_programs_with([parts = parts_of(input, 2)](const Command& command) {
      const bool wants_nodes = std::ranges::count(command.arguments, "nodes") > 0;
      return ProcessResult{.status = 0, .out = parts[wants_nodes ? 0 : 1]};
    });
    cluster::Submission submission(
        {.kind = kind, .image = "demo:1", .name = "demo", .cpu_ranks = 1}, {}, false);
    if (kind == cluster::JobKind::probe) {
      submission.create();
    }
    submission.wait(std::chrono::seconds(0));
    static_cast<void>(submission.findings());
    for (const cluster::Evidence& log : submission.collect()) {
      require(fs::path(log.name).filename() == log.name && !log.name.starts_with('-'));
    }
  };
}

void engine(const std::string& input) {
  put_program("docker");
  answer_programs_with([next = Answers(input)](const Command& /*command*/) mutable {
    const std::string text = next();
    return text.starts_with('!') ? ProcessResult{.status = 1, .err = text.substr(1)}
                                 : ProcessResult{.status = 0, .out = text};
  });
  const Engine docker = Engine::find("docker");
  docker.require_image("demo:1");
  static_cast<void>(docker.origin_of("demo:1"));
  refuse_unless(!docker.layer_chains().empty());
}

}  // namespace

Parsers server_parsers() {
  return {{"registry-pull", registry_pull},
          {"registry-push", registry_push},
          {"referrers", referrers},
          {"test-record", test_record},
          {"kubectl-job", kubectl_parser(cluster::JobKind::job)},
          {"kubectl-probe", kubectl_parser(cluster::JobKind::probe)},
          {"engine", engine}};
}

}  // namespace stackpin::fuzz
