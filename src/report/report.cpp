#include "report/report.hpp"

#include <algorithm>

namespace stackpin {
namespace {

template <typename Value>
const Value* address_of(const Value& value) {
  return &value;
}

template <typename Value>
const Value* address_of(const std::optional<Value>& value) {
  return value ? &*value : nullptr;
}

/// What `member` gives for the result, or null for a result that it does not take.
template <typename Value, typename Member>
const Value* member_of(const Result& result, Member member) {
  return std::visit(
      [&](const auto& typed) -> const Value* {
        if constexpr (std::is_invocable_v<Member, decltype(typed)>) {
          return member(typed);
        } else {
          return nullptr;
        }
      },
      result);
}

}  // namespace

bool Report::fails_on(const Finding& finding) const {
  return finding.severity == Severity::error || (strict && finding.severity == Severity::warning);
}

Exit Report::status() const {
  if (error) {
    return error->status();
  }
  const bool check_failed = checks && std::ranges::any_of(*checks, [](const Check& check) {
                              return check.status == CheckStatus::fail;
                            });
  const bool finding_failed =
      std::ranges::any_of(findings, [this](const Finding& finding) { return fails_on(finding); });
  return check_failed || finding_failed ? Exit::no : Exit::yes;
}

const PackageVersions* Report::packages() const {
  return member_of<PackageVersions>(result,
                                    [](const auto& typed) -> decltype(address_of(typed.packages)) {
                                      return address_of(typed.packages);
                                    });
}

const Grid* Report::grid() const {
  return member_of<Grid>(result, [](const auto& typed) -> decltype(address_of(typed.grid)) {
    return address_of(typed.grid);
  });
}

const Host* Report::host() const {
  return member_of<Host>(result, [](const auto& typed) -> decltype(address_of(typed.host)) {
    return address_of(typed.host);
  });
}

const std::string* Report::document() const {
  if (const auto* matrix = get<MatrixResult>()) {
    return address_of(matrix->pipeline);
  }
  if (const auto* completions = get<CompletionsResult>()) {
    return &completions->content;
  }
  const auto* file =
      member_of<Document>(result, [](const auto& typed) -> decltype(address_of(typed.document)) {
        return address_of(typed.document);
      });
  return file != nullptr && file->path.empty() ? &file->content : nullptr;
}

}  // namespace stackpin
