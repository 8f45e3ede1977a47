#include "report/summary.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "report/diff.hpp"
#include "report/text.hpp"

namespace stackpin {
namespace {

std::string line_if(bool holds, const std::string& line) {
  return holds ? line + "\n" : "";
}

std::string lines_of(const Strings& items, const std::string& prefix = "") {
  std::string text;
  for (const std::string& item : items) {
    text += prefix + item + "\n";
  }
  return text;
}

/// "is OK: 9 passed, 0 failed, 1 skipped".
std::string tally_checks(const Report& report) {
  const std::vector<Check> checks = report.checks.value_or(std::vector<Check>());
  const auto count = [&](CheckStatus status) {
    return std::ranges::count(checks, status, &Check::status);
  };
  return fmt::format("{}: {} passed, {} failed, {} skipped\n",
                     report.status() == Exit::yes ? "is OK" : "FAILED", count(CheckStatus::pass),
                     count(CheckStatus::fail), count(CheckStatus::skip));
}

std::string say_where(const std::optional<Document>& document) {
  return document ? line_if(!document->path.empty(), "wrote " + document->path) : "";
}

std::string say_attached(const std::optional<Strings>& records, const std::string& digest) {
  return records ? fmt::format("attached {} to {}\n", count_of(records->size(), "record"), digest)
                 : "";
}

std::string format_sweep(const cluster::CollectiveRun& run) {
  std::vector<Strings> rows = {{"SIZE", "TIME (us)", "ALGORITHM (GB/s)", "BUS (GB/s)", "WRONG"}};
  for (const cluster::Row& row : run.rows) {
    rows.push_back({cluster::binary_size(row.bytes), fmt::format("{:9.1f}", row.seconds * 1e6),
                    fmt::format("{:16.2f}", row.algorithm_bandwidth),
                    fmt::format("{:10.2f}", row.bus_bandwidth),
                    fmt::format("{:>5}", row.checked ? std::to_string(row.wrong) : "-")});
  }
  return run.rows.empty() ? "" : "\n" + format_table(rows);
}

std::string summarize(std::monostate /*none*/, const Report& /*report*/) {
  return "";
}

std::string summarize(const InitResult& result, const Report& report) {
  const std::string host =
      result.host ? fmt::format("this host has {}{}\n", result.host->describe(),
                                result.host->target() ? "" : ", so the stack has no [target]")
                  : "";
  return host + line_if(!result.stack_file.empty(), "wrote " + result.stack_file) +
         line_if(!result.lock_file.empty(), "wrote " + result.lock_file) +
         line_if(!report.error,
                 fmt::format("next: edit it, then run `stackpin lock {}`", result.stack_file));
}

std::string summarize(const ListResult& result, const Report& /*report*/) {
  std::vector<Strings> rows = {{"NAME", "PYTHON", "TARGET", "PACKAGES"}};
  for (const auto& [stack, has_matrix] : result.entries) {
    rows.push_back({stack.name, has_matrix ? "matrix" : stack.python.str(),
                    stack.target ? stack.target->describe() : "-", join(stack.packages, " ")});
  }
  return format_table(rows);
}

std::string summarize(const LockResult& result, const Report& /*report*/) {
  const std::string contents = fmt::format("{}, {}", count_of(result.wheel_count, "package"),
                                           human_size(result.wheel_bytes));
  std::string text = line_if(result.path.empty(), contents) + lines_of(result.changes);
  if (!result.file_changed) {
    return text;
  }
  return text + fmt::format("{} {}{}\n", *result.file_changed ? "wrote" : "kept", result.path,
                            result.packages ? ": " + contents : "");
}

std::string summarize(const LockCheckResult& result, const Report& report) {
  return line_if(
      !result.lock_name.empty(),
      fmt::format("{} {} {}", result.lock_name,
                  has_error(report.findings) ? "does not match" : "matches", result.stack_name));
}

std::string summarize(const AuditResult& result, const Report& report) {
  const auto count = [&](Severity severity) {
    return count_of(
        static_cast<std::size_t>(std::ranges::count(report.findings, severity, &Finding::severity)),
        name_of(severity));
  };
  std::string drivers;
  if (const auto& for_all = result.oldest_driver) {
    const unsigned working = result.oldest_working_driver.value_or(*for_all);
    drivers =
        fmt::format("oldest driver: {}{}\n", working,
                    working < *for_all ? fmt::format(", or {} to lose no feature", *for_all) : "");
  }
  return drivers + fmt::format("{}, {} {}; the code was read, not run\n", count(Severity::error),
                               count(Severity::warning),
                               result.target.gpus.empty() ? "with no GPU named (--gpu names one)"
                                                          : "for " + result.target.describe());
}

std::string summarize(const FetchResult& result, const Report& /*report*/) {
  std::string text;
  for (const FetchResult::Fetched& fetched : result.platforms) {
    text += fmt::format(
        "the cache has {} ({}){}{}\n", count_of(fetched.wheel_count, "wheel"),
        human_size(fetched.wheel_bytes), fetched.with_base ? " and the base" : "",
        result.has_several_platforms ? fmt::format(" for {}", fetched.platform.name) : "");
  }
  return text;
}

std::string summarize(const DockerfileResult& result, const Report& /*report*/) {
  return fmt::format("wrote {}\nnext: docker build -t {} {}\n",
                     (result.folder / "Dockerfile").string(), result.stack_name,
                     result.folder.string());
}

std::string summarize(const BuildResult& result, const Report& /*report*/) {
  std::string text = lines_of(result.changes, "against the lock: ");
  for (const BuildResult::PlatformImage& image : result.images) {
    text +=
        fmt::format("built {} ({}{}, {})\n", result.name,
                    result.has_several_platforms ? fmt::format("{}, ", image.platform.name) : "",
                    count_of(image.layers.size(), "layer"), human_size(image.size));
  }
  text += line_if(result.borrowed_layers > 0,
                  fmt::format("took {} from the registry, in whole or in part",
                              count_of(result.borrowed_layers, "layer")));
  text += line_if(!result.release_name.empty(), "also named " + result.release_name);
  text += line_if(!result.digest.empty(), result.digest);
  text += lines_of(result.written, "wrote ");
  if (result.pushed_bytes) {
    text += fmt::format("pushed, sending {} of layers\n", human_size(*result.pushed_bytes));
  }
  text += say_attached(result.attached, result.digest);
  if (result.loaded) {
    text += fmt::format("loaded into {}, sending {} of layers\n", result.loaded->engine,
                        human_size(result.loaded->bytes));
  }
  return text +
         line_if(result.held == BuildResult::Held::by_strict,
                 "--strict: it has warnings, so it is only in the cache") +
         line_if(result.held == BuildResult::Held::no_destination,
                 "it is only in the cache: add --load, --push, -o tar:FILE or -o oci:DIR");
}

std::string summarize(const TestResult& result, const Report& report) {
  return say_attached(result.attached, result.digest) + result.subject + " " + tally_checks(report);
}

std::string summarize(const BundleResult& result, const Report& /*report*/) {
  return fmt::format("wrote {} ({})\nits SHA-256 is {}\n", result.path, human_size(result.size),
                     result.sha256);
}

std::string summarize(const VerifyResult& result, const Report& report) {
  std::vector<Strings> rows = {{"RESULT", "WHERE", "PLATFORM", "HOST", "TIME", "SIGNATURE"}};
  for (const TestRecord& record : result.records) {
    const char* success = record.partial.empty() ? "pass" : "partial";
    rows.push_back({record.passed ? success : "FAIL", record.place(), record.platform,
                    record.host.name, record.time, name_of(record.signature)});
  }
  const bool is_verified = report.status() == Exit::yes;
  return (result.records.empty() ? "" : format_table(rows)) +
         line_if(!report.error, fmt::format("{} is {}, and is {}", result.image, result.digest,
                                            is_verified ? "verified" : "NOT verified")) +
         line_if(!result.promoted.empty(),
                 fmt::format("promoted to {}, sending {}", result.promoted,
                             human_size(result.pushed_bytes.value_or(0))));
}

std::string summarize(const DoctorResult& result, const Report& report) {
  return report.error
             ? ""
             : fmt::format("{}, which has {}, {}{}", result.host.name, result.host.describe(),
                           tally_checks(report), result.is_passive ? "; no kernel was run" : "");
}

std::string summarize(const MatrixResult& result, const Report& /*report*/) {
  const std::vector<Cell>& cells = result.cells;
  if (result.pipeline || cells.empty()) {
    return "";
  }
  const Strings keys = keys_of(cells);
  std::vector<Strings> rows(1);
  std::ranges::transform(keys, std::back_inserter(rows[0]), uppercase);
  for (const Cell& cell : cells) {
    std::ranges::transform(keys, std::back_inserter(rows.emplace_back()),
                           [&](const std::string& key) { return cell.value(key).value_or("-"); });
  }
  return format_table(rows) + count_of(cells.size(), "cell") + "\n";
}

std::string summarize(const DiffResult& result, const Report& report) {
  return (report.findings.empty() ? "" : "\n") + format_diff_text(result.comparisons);
}

std::string summarize(const Bisection& result, const Report& report) {
  return report.error ? "" : format_bisection_text(result);
}

std::string summarize(const ClusterWriteResult& result, const Report& /*report*/) {
  return say_where(result.document);
}

std::string summarize(const ClusterResult& result, const Report& report) {
  if (!result.runs) {
    return "";
  }
  std::string text;
  for (const cluster::CollectiveRun& run : *result.runs) {
    text += format_sweep(run);
  }
  return text + "the cluster " + tally_checks(report);
}

std::string summarize(const ExportResult& result, const Report& /*report*/) {
  return say_where(result.document);
}

std::string summarize(const CacheResult& result, const Report& /*report*/) {
  const std::map<std::string, std::string> contents = {
      {"blobs", "layers and bytecode"},
      {"partial", "downloads to resume"},
      {"records", "facts, and what was built of what"},
      {"wheels", "wheels, sources, and Debian and conda packages"}};
  std::vector<Strings> rows;
  rows.reserve(result.parts.size());
  for (const auto& [part, usage] : result.parts) {
    rows.push_back(
        {part, human_size(usage.bytes), count_of(usage.files, "file"), contents.at(part)});
  }
  return (result.removed ? fmt::format("removed {} ({})\n", count_of(result.removed->files, "file"),
                                       human_size(result.removed->bytes))
                         : "") +
         fmt::format("{}{} in {}\n", format_table(rows), human_size(result.total_bytes()),
                     result.path);
}

std::string format_dependencies(const std::vector<Dependency>& dependencies) {
  std::vector<Strings> rows;
  rows.reserve(dependencies.size());
  for (const auto& [of, requirement, path] : dependencies) {
    rows.push_back(
        {"  " + of, requirement + (path.size() > 1 ? "  (" + join(path, " > ") + ")" : "")});
  }
  return format_table(rows);
}

std::string summarize(const WhyResult& result, const Report& /*report*/) {
  std::string text = fmt::format("{} {} is needed by:\n{}", result.name, result.version,
                                 format_dependencies(result.needed_by));
  if (!result.newer) {
    return text + line_if(result.has_asked, "no newer wheel fits this Python and platform");
  }
  const NewerRelease& newer = *result.newer;
  const bool is_free = newer.held_by.empty() && newer.verdict != NewerRelease::Verdict::fails;
  text += fmt::format(
      "{} is newer, and {}\n", newer.newest,
      is_free ? fmt::format("only the lock holds it back; `stackpin lock STACK -P {}` lets it move",
                            result.name)
              : "is held back by:");
  return text + (newer.held_by.empty() ? "" : format_dependencies(newer.held_by)) +
         line_if(newer.verdict == NewerRelease::Verdict::fails, "  the target: " + newer.reason);
}

std::string summarize(const OutdatedResult& result, const Report& /*report*/) {
  std::vector<Strings> rows = {{"PACKAGE", "LOCKED", "NEWEST", "TARGET", "HELD BACK BY"}};
  std::string reasons;
  for (const NewerRelease& release : result.releases) {
    Strings holders;
    std::ranges::transform(release.held_by, std::back_inserter(holders), &Dependency::of);
    rows.push_back({release.name, release.locked, release.newest, name_of(release.verdict),
                    holders.empty() ? "-" : join_some(holders, 3)});
    reasons += line_if(!release.reason.empty(), release.reason);
  }
  return (result.releases.empty() ? "" : format_table(rows)) + reasons +
         fmt::format("{} of {} {} a newer wheel{}\n", result.releases.size(),
                     count_of(result.packages.size(), "package"),
                     result.releases.size() == 1 ? "has" : "have",
                     result.releases.empty()
                         ? ""
                         : "; each was judged by itself, and `lock` judges the set");
}

std::string summarize(const RunResult& /*result*/, const Report& /*report*/) {
  return "";
}

std::string summarize(const VenvResult& result, const Report& /*report*/) {
  return fmt::format("installed {} in {}\n", count_of(result.packages.size(), "package"),
                     result.path);
}

std::string summarize(const CompletionsResult& /*result*/, const Report& /*report*/) {
  return "";
}

std::string summarize_cells(const std::vector<CellReport>& cells) {
  std::vector<Strings> rows;
  std::size_t good = 0;
  for (const auto& [cell, report] : cells) {
    const bool is_ok = report.status() == Exit::yes;
    good += is_ok ? 1 : 0;
    rows.push_back({is_ok ? "ok" : "FAIL", cell.name, std::string(trim(summary_of(report)))});
  }
  return fmt::format("{}{} of {} OK\n", format_table(rows), good, count_of(rows.size(), "cell"));
}

}  // namespace

std::string summary_of(const Report& report) {
  return (report.has_gathered_cells ? summarize_cells(report.cells) : "") +
         std::visit([&](const auto& result) { return summarize(result, report); }, report.result);
}

}  // namespace stackpin
