#pragma once

#include <string>
#include <string_view>

#include "model/wheel_choice.hpp"
#include "python/requirement.hpp"
#include "util/error.hpp"
#include "util/process.hpp"

namespace stackpin {

// uv tells why it failed only in prose. All that depends on its wording is in messages.cpp.

/// A resolution that failed.
class UvError : public Error {
 public:
  UvError(const Error& error, std::string explanation)
      : Error(error), m_explanation(std::move(explanation)) {}

  /// uv's own words, without ours.
  [[nodiscard]] const std::string& explanation() const { return m_explanation; }
  /// Those that have a source distribution, and no wheel that fits.
  [[nodiscard]] Strings packages_without_wheels() const;
  /// Whether two requirements give one package different addresses.
  [[nodiscard]] bool has_conflicting_urls() const;

 private:
  std::string m_explanation;
};

UvError explain_uv_failure(const ProcessResult& result, const Interpreter& interpreter);

Strings warnings_of_uv(const ProcessResult& result);

/// uv only warns of a misspelt extra, and jax[cuda12x] would then quietly be the CPU build.
void refuse_unknown_extras(const Strings& warnings, const Strings& requirements);

/// Whether uv warns that this package lacks an extra.
bool says_extra_is_missing(std::string_view warning, const std::string& package);

/// Whether a text that quotes uv says that the indexes lack this package, or this version of it.
bool says_package_is_missing(std::string_view text, const Requirement& requirement);
bool says_version_is_missing(std::string_view text, const Requirement& requirement);

}  // namespace stackpin
