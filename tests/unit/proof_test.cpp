#include <random>

#include "proof/verdict.hpp"
#include "testing.hpp"

namespace stackpin {
namespace {

TestRecord run_on(const std::string& model, const std::string& driver, CheckStatus status) {
  TestRecord record = {.id = model + driver + name_of(status),
                       .passed = status != CheckStatus::fail,
                       .device = model == "cpu" ? "cpu" : "gpu",
                       .platform = "linux/amd64",
                       .needs_gpu = true};
  if (model != "cpu" && !model.empty()) {
    record.host.driver = driver;
    record.host.cards = {{model, Gpu::parse(model).capability.str()}};
  }
  record.checks = {{"torch.matmul", status}};
  return record;
}

bool is_verified(const std::vector<TestRecord>& records, const Demand& demand) {
  return judge_records(records, demand).empty();
}

Demand on_h100(const std::optional<std::string>& driver = std::nullopt) {
  return {{Gpu::parse("H100")}, driver};
}

}  // namespace

TEST_CASE("a failure is made good only by a pass that saw it, and passed what it failed") {
  const TestRecord failure = run_on("H100", "580.1", CheckStatus::fail);
  const auto after = [&](const std::function<void(TestRecord&)>& change) {
    TestRecord pass = run_on("H100", "580.1", CheckStatus::pass);
    pass.after = {failure.id};
    change(pass);
    return is_verified({failure, pass}, on_h100());
  };
  CHECK(after([](TestRecord&) {}));
  CHECK(!after([](TestRecord& pass) { pass.after.clear(); }));
  CHECK(!after([](TestRecord& pass) { pass.checks[0].status = CheckStatus::skip; }));
  CHECK(!after([](TestRecord& pass) { pass.variables = "others"; }));
  CHECK(!after([](TestRecord& pass) { pass.partial = "it ran only torch"; }));
}

TEST_CASE("a failure counts where it was, or may have been") {
  const TestRecord pass = run_on("H100", "580.1", CheckStatus::pass);
  const TestRecord on_older_driver = run_on("H100", "535.1", CheckStatus::fail);
  CHECK(is_verified({pass, on_older_driver}, on_h100("580")));
  CHECK(!is_verified({pass, on_older_driver}, on_h100()));
  CHECK(!is_verified({pass, run_on("", "", CheckStatus::fail)}, on_h100("580")));
  for (const char* elsewhere : {"A100", "cpu"}) {
    CHECK(is_verified({pass, run_on(elsewhere, "580.1", CheckStatus::fail)}, on_h100()));
    CHECK(!is_verified({pass, run_on(elsewhere, "580.1", CheckStatus::fail)}, {}));
  }
  CHECK(!is_verified({run_on("", "", CheckStatus::pass)}, on_h100()));
  CHECK(!is_verified({pass}, {.platforms = {"linux/amd64", "linux/arm64"}}));
}

TEST_CASE("a failure on an unknown model, or on several, counts for each that it may have been") {
  TestRecord pass = run_on("H100", "580.1", CheckStatus::pass);
  TestRecord failure = run_on("H100", "580.1", CheckStatus::fail);
  failure.host.cards = {{"A card of next year", "9.0"}};
  CHECK(!is_verified({pass, failure}, on_h100()));

  failure.host.cards = {{"H100", "9.0"}, {"A100", "8.0"}};
  TestRecord other = run_on("A100", "580.1", CheckStatus::pass);
  pass.after = other.after = {failure.id};
  CHECK(is_verified({failure, pass}, on_h100()));
  CHECK(!is_verified({failure, other}, {}));
  CHECK(is_verified({failure, pass, other}, {}));
}

TEST_CASE("the verdict does not depend on the records' order, and no failure improves it") {
  std::mt19937 random(17);  // NOLINT(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp)
  const Strings models = {"H100", "A100", "cpu", ""};
  const auto any_run = [&](CheckStatus status) {
    return run_on(models[random() % models.size()], random() % 2 == 0 ? "580.1" : "535.1", status);
  };
  int verified = 0;
  for (int round = 0; round < 500; ++round) {
    std::vector<TestRecord> records = {any_run(CheckStatus::fail), any_run(CheckStatus::pass),
                                       any_run(CheckStatus::pass)};
    records[1].after = {records[0].id};
    for (const Demand& demand : {Demand(), on_h100("580"), Demand{.device = "cpu"}}) {
      const bool before = is_verified(records, demand);
      verified += before ? 1 : 0;
      std::vector<TestRecord> more = records;
      std::ranges::shuffle(more, random);
      CHECK(is_verified(more, demand) == before);
      more.push_back(any_run(CheckStatus::fail));
      CHECK((before || !is_verified(more, demand)));
    }
  }
  CHECK(verified > 100);
}

}  // namespace stackpin
