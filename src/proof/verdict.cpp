#include "proof/verdict.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace stackpin {
namespace {

/// Where one pass is needed. What is empty may be anything.
struct Place {
  std::string device;
  std::optional<Gpu> gpu;
  std::optional<std::string> driver;
  std::string platform;

  [[nodiscard]] std::string describe() const {
    const std::string any = device == "gpu" ? "a GPU" : "any device";
    const std::string kind = device == "cpu" ? "the CPU" : any;
    return (gpu ? gpu->name : kind) + (driver ? " with driver " + *driver : "") +
           (platform.empty() ? "" : " for " + platform);
  }
};

/// A capability stands for any model that has it.
bool is_kind_of(const Gpu& seen, const Gpu& wanted) {
  return seen == wanted || (wanted.name.starts_with("sm_") && seen.capability == wanted.capability);
}

/// A model that we do not know goes by its capability, and may be any that has it.
bool may_be(const Gpu& one, const Gpu& other) {
  return is_kind_of(one, other) || is_kind_of(other, one);
}

/// What a record does not say counts against the image: a failure may have been there, and a pass
/// was not.
bool was_at(const TestRecord& record, const Place& place) {
  if (record.device.empty() || (!place.platform.empty() && record.platform != place.platform) ||
      (!place.device.empty() && (record.device == "cpu") != (place.device == "cpu"))) {
    return false;
  }
  const std::string& driver = record.host.driver;
  if (place.driver &&
      (driver.empty() ? record.passed : !(driver + ".").starts_with(*place.driver + "."))) {
    return false;
  }
  const std::vector<Gpu> models = record.host.models();
  return !place.gpu ||
         (models.empty() ? !record.passed : std::ranges::any_of(models, [&](const Gpu& seen) {
           return record.passed ? is_kind_of(seen, *place.gpu) : may_be(seen, *place.gpu);
         }));
}

/// Runners' clocks differ, so "later" means that the pass began with the failure on record.
bool makes_good(const TestRecord& pass, const TestRecord& failure) {
  return std::ranges::count(pass.after, failure.id) > 0 && pass.variables == failure.variables &&
         std::ranges::all_of(failure.checks, [&](const Check& failed) {
           return failed.status != CheckStatus::fail ||
                  std::ranges::any_of(pass.checks, [&](const Check& check) {
                    return check.name == failed.name && check.status == CheckStatus::pass;
                  });
         });
}

/// That takes a pass on each of its own models that `place` may mean.
bool is_made_good(const TestRecord& failure, const Place& place,
                  const std::vector<TestRecord>& proofs) {
  const auto has_pass_on = [&](const std::optional<Gpu>& model) {
    return std::ranges::any_of(proofs, [&](const TestRecord& pass) {
      return makes_good(pass, failure) && pass.device == failure.device &&
             was_at(pass, {.gpu = model, .platform = failure.platform});
    });
  };
  return has_pass_on(std::nullopt) &&
         std::ranges::all_of(failure.host.models(), [&](const Gpu& model) {
           return (place.gpu && !may_be(model, *place.gpu)) || has_pass_on(model);
         });
}

/// Why a pass is no proof. Empty for one that is.
std::string flaw_of(const TestRecord& pass, const Demand& demand) {
  if (demand.needs_signature && pass.signature != TestRecord::Signature::verified) {
    return pass.signature == TestRecord::Signature::none ? "its record is unsigned"
                                                         : "its record is not signed with that key";
  }
  return pass.partial;
}

Finding failure_finding(const TestRecord& failure) {
  Strings failed;
  for (const Check& check : failure.checks) {
    if (check.status == CheckStatus::fail && std::ranges::count(failed, check.name) == 0) {
      failed.push_back(check.name);
    }
  }
  return {"test-failed", Severity::error, "",
          fmt::format("it failed on {} at {}, on the host {}{}", failure.place(), failure.time,
                      failure.host.name, failed.empty() ? "" : ": " + join_some(failed, 4)),
          "if the host was at fault, a later run there that passes those checks makes up for it"};
}

void judge_place(const std::vector<TestRecord>& records, const Place& place, const Demand& demand,
                 std::vector<Finding>& findings) {
  std::vector<TestRecord> proofs;
  std::string lack = "it has no record of a pass on " + place.describe();
  for (const TestRecord& record : records) {
    if (record.passed && was_at(record, place)) {
      if (const std::string flaw = flaw_of(record, demand); flaw.empty()) {
        proofs.push_back(record);
      } else {
        lack = fmt::format("its pass on {} is no proof, since {}", record.place(), flaw);
      }
    }
  }
  bool has_failed = false;
  for (const TestRecord& record : records) {
    if (!record.passed && was_at(record, place) && !is_made_good(record, place, proofs)) {
      has_failed = true;
      if (const Finding finding = failure_finding(record);
          std::ranges::count(findings, finding) == 0) {
        findings.push_back(finding);
      }
    }
  }
  if (proofs.empty() && !has_failed) {
    findings.push_back({"not-verified", Severity::error, "", lack,
                        fmt::format("run `stackpin test REF --attest{}{}` there",
                                    place.device.empty() ? "" : " --device " + place.device,
                                    demand.needs_signature ? " --key KEY" : "")});
  }
}

}  // namespace

std::vector<Finding> judge_records(const std::vector<TestRecord>& records, const Demand& demand) {
  const bool is_open = demand.gpus.empty() && !demand.driver && demand.device.empty();
  const bool needs_gpu =
      demand.gpus.empty() && (demand.driver || demand.device == "gpu" ||
                              (is_open && std::ranges::any_of(records, &TestRecord::needs_gpu)));
  std::vector<Place> places;
  places.reserve(demand.gpus.size());
  for (const Gpu& gpu : demand.gpus) {
    places.push_back(
        {"gpu", gpu, demand.driver, demand.platforms.size() == 1 ? demand.platforms[0] : ""});
  }
  for (const std::string& platform : demand.platforms.empty() ? Strings{""} : demand.platforms) {
    if (needs_gpu) {
      places.push_back({"gpu", std::nullopt, demand.driver, platform});
    }
    if (demand.device == "cpu") {
      places.push_back({.device = "cpu", .platform = platform});
    } else if (is_open) {
      places.push_back({.platform = platform});
    }
  }
  std::vector<Finding> findings;
  for (const Place& place : places) {
    // Where a GPU was wanted and lacking, that says it all.
    if (!place.device.empty() || findings.empty() || !needs_gpu) {
      judge_place(records, place, demand, findings);
    }
  }
  return findings;
}

}  // namespace stackpin
