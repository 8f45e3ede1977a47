#pragma once

#include <string>
#include <string_view>

#include "report/report.hpp"

// GitHub's Markdown, for pull requests and step summaries.

namespace stackpin {

/// Text that shows as it is, on one line, whatever it holds.
std::string markdown_text(std::string_view text);

/// The first row is the heading. The cells are plain text.
std::string markdown_table(const std::vector<Strings>& rows);

/// Lines that show as they are. A long text is cut short.
std::string markdown_block(std::string_view text);

/// The error, findings and tables of a report, and then its summary.
std::string format_markdown(const Report& report);

}  // namespace stackpin
