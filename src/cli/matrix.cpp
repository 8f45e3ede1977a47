#include <fmt/core.h>
#include <algorithm>

#include "audit/audit.hpp"
#include "cli/cells.hpp"
#include "report/pipelines.hpp"
#include "util/console.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

constexpr std::size_t most_github_jobs = 256;

/// Why no runner should be paid for this cell, if there is a reason. What cannot be found out is
/// none, and is thrown.
std::optional<std::string> why_unworkable(const StackSource& source, Locker& locker,
                                          const Context& context) {
  // A parent's stale lock is a mistake to mend, not a fault of this cell.
  if (source.parent) {
    matching_lock(*source.parent);
  }
  std::optional<LockFile> whole = source.read_lock();
  if (!whole || !whole->first().has_facts() || !check_lock(source, whole).empty()) {
    try {
      std::vector<Finding> in_the_error;
      whole = locker.lock(source, context.with_findings(in_the_error)).lock;
    } catch (const Error& error) {
      if (error.status() != Exit::no || error.kind() == Error::Kind::file_replaced) {
        throw error.at(source.argument);
      }
      return error.what();
    }
  }
  for (const Lock& lock : whole->platforms) {
    const Audit audit = audit_packages(lock.packages, lock.audit.value_or(LockAudit()).findings,
                                       AuditTarget::of(lock));
    if (const std::vector<Finding> errors = audit.errors(); !errors.empty()) {
      return errors[0].message;
    }
  }
  return std::nullopt;
}

std::string format_cells(const std::vector<Cell>& cells) {
  const Strings keys = keys_of(cells);
  std::vector<Strings> rows(1);
  std::ranges::transform(keys, std::back_inserter(rows[0]), uppercase);
  for (const Cell& cell : cells) {
    std::ranges::transform(keys, std::back_inserter(rows.emplace_back()),
                           [&](const std::string& key) { return cell.value(key).value_or("-"); });
  }
  return format_table(rows) + count_of(cells.size(), "cell") + "\n";
}

class MatrixCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    options.choice("--format", "format", {"table", "github", "gitlab"}, m_format,
                   "How to print it (default: table)");
    m_cells.declare(options);
    options.flag("--drop-unworkable", m_drop,
                 "Leave out the cells that cannot be locked, or would not run on their target");
    options.option("--template", "FILE", m_template,
                   "For gitlab: the repository's file that defines the job .stackpin");
  }

  void run(Report& report, const Context& context) override {
    if (m_template && m_format != "gitlab") {
      throw Error(Exit::bad_input, "--template is for GitLab", "add --format gitlab");
    }
    // Whatever happens, a pipeline is given no text that is not its own.
    report.document = m_format != "table" ? std::optional("") : std::nullopt;
    const std::vector<Cell> cells = choose(report, context);
    if (m_format == "table") {
      report.summary = format_cells(cells);
    } else if (m_format == "gitlab") {
      report.document = format_gitlab_pipeline(cells, m_stack, m_template);
    } else if (cells.size() <= most_github_jobs) {
      report.document = format_github_matrix(cells);
    } else {
      throw Error(Exit::no,
                  fmt::format("{} has {} cells, and GitHub runs at most {} jobs of a matrix",
                              m_stack, cells.size(), most_github_jobs),
                  "print it in parts with --shard, or give each job a --shard of its own");
    }
    for (const Cell& cell : cells) {
      report.cells.push_back({cell});
    }
  }

 private:
  std::vector<Cell> choose(Report& report, const Context& context) const {
    Locker locker({});
    std::vector<Cell> cells;
    for (const StackSource& source : m_cells.open(m_stack)) {
      if (source.cell.name.empty()) {
        throw Error(
            Exit::bad_input, m_stack + " has no [matrix]",
            R"(add one with axes such as python = ["3.12", "3.13"], and use "{matrix.python}")");
      }
      const auto reason = m_drop ? why_unworkable(source, locker, context) : std::nullopt;
      if (!reason) {
        cells.push_back(source.cell);
        continue;
      }
      const std::string message = fmt::format("dropped {}: {}", source.cell.name, *reason);
      report.findings.push_back({"cell-dropped", Severity::warning, "", message,
                                 "list it under `exclude` to drop it for good"});
      if (report.document) {
        warn(message);
      }
    }
    if (cells.empty()) {
      throw Error(Exit::no, "no cell of " + m_stack + " can work", "see the reasons above");
    }
    return cells;
  }

  std::string m_stack;
  std::string m_format = "table";
  std::optional<std::string> m_template;
  bool m_drop = false;
  CellOptions m_cells;
};

}  // namespace

std::unique_ptr<Subcommand> make_matrix_command() {
  return std::make_unique<MatrixCommand>();
}

}  // namespace stackpin
