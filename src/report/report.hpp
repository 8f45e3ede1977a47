#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/check.hpp"
#include "model/finding.hpp"
#include "model/lock.hpp"
#include "model/matrix.hpp"
#include "model/support.hpp"
#include "util/error.hpp"
#include "util/timings.hpp"

namespace stackpin {

struct CellReport;

/// All that a command has to say. It is filled in as the work goes, so that a failure still
/// reports what came before it.
struct Report {
  Timings timings;
  std::vector<Finding> findings;
  std::optional<std::vector<Check>> checks;
  std::optional<PackageVersions> packages;
  std::optional<std::vector<Stack>> stacks;
  std::optional<Grid> grid;
  std::optional<ArchitectureCounts> architectures;
  /// With their facts.
  std::vector<LockedPackage> wheels;
  /// The probe's description of this host, as a JSON object.
  std::optional<std::string> host;
  /// More members of the JSON object, each as JSON text.
  std::map<std::string, std::string> json_members;
  /// Single values, such as `digest` and `path`.
  std::map<std::string, std::string> values;
  std::map<std::string, std::uint64_t> counts;
  /// For a matrix. See gather_cells().
  std::vector<CellReport> cells;
  std::optional<Error> error;
  /// The result for people, without the findings and checks. --json leaves it out.
  std::string summary;
  /// A result for another program. Without --json, it is all that stdout gets.
  std::optional<std::string> document;
  /// Whether a warning means no.
  bool strict = false;

  [[nodiscard]] bool fails_on(const Finding& finding) const;
  [[nodiscard]] Exit status() const;
};

struct CellReport {
  Cell cell;
  Report report;
};

/// Copies the cells' findings, checks and timings up into the report, each under its cell's name,
/// and starts the summary with a row for each cell.
void gather_cells(Report& report);

/// One object, always valid UTF-8.
std::string format_json(const Report& report);

/// The tables, the findings and the summary. A grid wider than a `width` other than 0 is split.
std::string format_text(const Report& report, std::size_t width = 0);

/// "base 25.1 s, fetch 2.0 s".
std::string format_timings(const Timings& timings);

/// Lines up the cells of `rows` in columns. A last cell may have several lines.
std::string format_table(const std::vector<Strings>& rows);

}  // namespace stackpin
