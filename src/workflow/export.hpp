#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "context/context.hpp"
#include "formats/stack_source.hpp"
#include "report/report.hpp"

namespace stackpin {

enum class ExportFormat : std::uint8_t { requirements, pylock, cyclonedx, by_file_name };

struct ExportRequest {
  std::string stack;
  ExportFormat format = ExportFormat::by_file_name;
  /// Empty for standard output.
  std::string output;
  std::optional<Platform> platform;
};

/// Throws if `output` is a file that the stack is read from.
void refuse_own_file(const StackSource& source, const std::string& output);

void export_lock(const ExportRequest& request, Report& report, const Context& context);

}  // namespace stackpin
