#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/check.hpp"
#include "model/finding.hpp"
#include "report/results.hpp"
#include "util/error.hpp"
#include "util/timings.hpp"

namespace stackpin {

struct CellReport;

/// The envelope around a command's result: what decides the exit status, and how long it took.
struct Report {
  Timings timings;
  std::vector<Finding> findings;
  /// None for a command that runs no check.
  std::optional<std::vector<Check>> checks;
  std::optional<Error> error;
  /// Whether a warning means no.
  bool strict = false;
  Result result;
  /// For a matrix.
  std::vector<CellReport> cells;
  /// Whether gather_cells() has been called, and so every cell has had its turn.
  bool has_gathered_cells = false;

  [[nodiscard]] bool fails_on(const Finding& finding) const;
  [[nodiscard]] Exit status() const;

  /// Null unless the result has that type.
  template <typename Type>
  [[nodiscard]] const Type* get() const {
    return std::get_if<Type>(&result);
  }

  // What the results of several commands have. Each is null where this one has none.
  [[nodiscard]] const PackageVersions* packages() const;
  [[nodiscard]] const Grid* grid() const;
  [[nodiscard]] const Host* host() const;
  /// A result for another program. Without --json, it is all that standard output gets.
  [[nodiscard]] const std::string* document() const;
};

struct CellReport {
  Cell cell;
  Report report;
};

/// Copies the cells' findings, checks and timings up into the report, each under its cell's name.
void gather_cells(Report& report);

}  // namespace stackpin
