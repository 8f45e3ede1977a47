#include "workflow/matrix.hpp"
#include "cli/cells.hpp"
#include "cli/command.hpp"
#include "report/pipelines.hpp"

#include <algorithm>

namespace stackpin {
namespace {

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
    MatrixResult& result = report.result.emplace<MatrixResult>();
    const bool is_pipeline = m_format != "table";
    if (is_pipeline) {
      result.pipeline.emplace();
    }
    result.cells = choose(is_pipeline, context);
    if (is_pipeline) {
      result.pipeline = m_format == "gitlab"
                            ? format_gitlab_pipeline(result.cells, m_stack, m_template)
                            : format_github_matrix(result.cells, m_stack);
    }
    for (const Cell& cell : result.cells) {
      report.cells.push_back({cell});
    }
  }

 private:
  [[nodiscard]] std::vector<Cell> choose(bool is_pipeline, const Context& context) const {
    const std::vector<StackSource> sources = m_cells.open(m_stack);
    if (sources[0].cell.name.empty()) {
      throw Error(
          Exit::bad_input, m_stack + " has no [matrix]",
          R"(add one with axes such as python = ["3.12", "3.13"], and use "{matrix.python}")");
    }
    std::vector<Cell> cells;
    if (m_drop) {
      cells = workable_cells(sources, is_pipeline, context);
    } else {
      std::ranges::transform(sources, std::back_inserter(cells), &StackSource::cell);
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
