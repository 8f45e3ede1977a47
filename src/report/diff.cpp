#include "report/diff.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "report/markdown.hpp"
#include "report/text.hpp"

namespace stackpin {
namespace {

std::string describe_size(const LockDiff& diff) {
  const std::uint64_t from = diff.before.download_size;
  const std::uint64_t to = diff.after.download_size;
  if (from == to) {
    return human_size(to) + ", unchanged";
  }
  return fmt::format("{} -> {} ({}{})", human_size(from), human_size(to), to > from ? '+' : '-',
                     human_size(std::max(from, to) - std::min(from, to)));
}

std::string describe_driver(const LockTotals& totals) {
  if (totals.oldest_driver) {
    return std::to_string(*totals.oldest_driver);
  }
  return totals.exists && !totals.has_facts ? "unknown" : "none";
}

/// What comes before the tables, a line for each.
Strings describe_totals(const LockDiff& diff) {
  const auto count = [&](GpuChange::Kind kind) {
    return std::ranges::count(diff.gpus, kind, &GpuChange::kind);
  };
  Strings lines = {
      diff.pins.empty() ? "pins: unchanged" : fmt::format("pins: {} changed", diff.pins.size()),
      "download: " + describe_size(diff)};
  if (!diff.before.exists || !diff.after.exists) {
    lines[0] = fmt::format("pins: {}, in a lock that is {}", diff.pins.size(),
                           diff.after.exists ? "new" : "gone");
  }
  const std::string from = describe_driver(diff.before);
  const std::string to = describe_driver(diff.after);
  if (from != to) {
    lines.push_back(fmt::format("oldest driver: {} -> {}", from, to));
  } else if (to != "none") {
    lines.push_back(fmt::format("oldest driver: {}{}", to, to == "unknown" ? "" : ", unchanged"));
  }
  lines.push_back(from == "unknown" || to == "unknown"
                      ? "GPU architectures: unknown"
                      : fmt::format("GPU architectures: {} lost, {} gained",
                                    count(GpuChange::Kind::lost), count(GpuChange::Kind::gained)));
  return lines;
}

std::vector<Strings> gpu_rows(const LockDiff& diff) {
  std::vector<Strings> rows = {{"GPU", "Change", "From", "To", "Because of"}};
  for (const GpuChange& gpu : diff.gpus) {
    rows.push_back({gpu.title(), name_of(gpu.kind), name_of(gpu.from), name_of(gpu.to),
                    join_some(gpu.packages, 3)});
  }
  return rows;
}

std::vector<Strings> pin_rows(const std::vector<PinChange>& pins) {
  std::vector<Strings> rows = {{"Pin", "Kind", "From", "To"}};
  for (const PinChange& pin : pins) {
    rows.push_back({pin.name, name_of(pin.kind), pin.from.empty() ? "-" : pin.from,
                    pin.to.empty() ? "-" : pin.to});
  }
  return rows;
}

std::string text_table(std::vector<Strings> rows) {
  std::ranges::transform(rows[0], rows[0].begin(), uppercase);
  return rows.size() > 1 ? format_table(rows) + "\n" : "";
}

/// A long table is folded away, so that it does not fill a pull request's page.
std::string markdown_pins(const std::vector<PinChange>& pins, const char* noun) {
  constexpr std::size_t most_in_view = 25;
  const std::string table = markdown_table(pin_rows(pins));
  return pins.size() <= most_in_view
             ? table
             : fmt::format("<details><summary>{}</summary>\n\n{}</details>\n\n",
                           count_of(pins.size(), noun), table);
}

}  // namespace

std::string format_diff_text(const std::vector<Comparison>& comparisons) {
  Strings sections;
  for (const auto& [label, diff] : group_alike(comparisons)) {
    sections.push_back(fmt::format("{}{}{}{}\n", label.empty() ? "" : "== " + label + "\n",
                                   text_table(pin_rows(diff.pins)), text_table(gpu_rows(diff)),
                                   join(describe_totals(diff), "\n")));
  }
  return join(sections, "\n");
}

std::string format_diff_markdown(const std::vector<Comparison>& comparisons) {
  std::string text;
  for (const auto& [label, diff] : group_alike(comparisons)) {
    text += fmt::format("#### {}\n\n", label.empty() ? "Changes" : markdown_text(label));
    for (const std::string& line : describe_totals(diff)) {
      text += fmt::format("- {}\n", replace_all(line, "->", "→"));
    }
    std::vector<PinChange> system;
    std::vector<PinChange> others;
    std::ranges::partition_copy(
        diff.pins, std::back_inserter(system), std::back_inserter(others),
        [](const PinChange& pin) { return pin.kind == PinChange::Kind::system; });
    text += fmt::format("\n{}{}{}", markdown_table(gpu_rows(diff)), markdown_pins(others, "pin"),
                        markdown_pins(system, "system package"));
  }
  return text;
}

std::string format_bisection_text(const Bisection& bisection) {
  const std::size_t count = bisection.culprits.size();
  std::string text = count == 1 ? "this change breaks it:\n"
                                : fmt::format("these {} changes together break it:\n", count);
  if (count == 0) {
    text = "no pin breaks it, but a change to the stack's settings does\n";
  }
  for (const PinChange& pin : bisection.culprits) {
    text += fmt::format("  {}\n", pin.str());
  }
  text += fmt::format("the failure:\n  {}\n", replace_all(bisection.failure, "\n", "\n  "));
  if (bisection.rest == CheckStatus::skip) {
    text += "BAD could not be tried without that\n";
  } else {
    text += bisection.rest == CheckStatus::pass ? "BAD passes without that\n"
                                                : "BAD fails without that too, so there is another "
                                                  "break: undo this one, and bisect again\n";
  }
  return text + fmt::format("{}{}\n", count_of(bisection.steps.size(), "step"),
                            bisection.unresolved == 0
                                ? ""
                                : fmt::format("; {} did not resolve",
                                              count_of(bisection.unresolved, "set")));
}

}  // namespace stackpin
