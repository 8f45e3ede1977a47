#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "../testing.hpp"
#include "audit/audit.hpp"
#include "audit/package_set.hpp"

// Builds the audit's inputs from short texts, and turns its results into short texts.

namespace stackpin {

template <typename Row>
using Table = std::initializer_list<Row>;

/// From "sm_80 sm_90 | 50*sm_90a": one fatbin with two cubins, and fifty fatbins with one.
inline CodeCounts fatbins_from(std::string_view text) {
  CodeCounts code;
  for (const std::string& fatbin : split_words(text, "|")) {
    const Strings parts = split(fatbin, '*');
    code[std::string(trim(parts.back()))] += parts.size() > 1 ? std::stoul(parts[0]) : 1;
  }
  return code;
}

inline GpuLibrary gpu_library(const char* path, const char* fatbins, unsigned cuda = 0) {
  return {.path = path, .cuda = cuda, .code = fatbins_from(fatbins)};
}

/// A wheel that has been scanned.
inline LockedPackage wheel_with(const char* name, const std::vector<GpuLibrary>& libraries) {
  return {.name = name, .version = "1.0", .facts = WheelFacts{.gpu = libraries}};
}

/// From "jax==0.7.0 flax==0.12.0": wheels of which only the names and versions are known.
inline std::vector<LockedPackage> wheels_from(std::string_view pins) {
  std::vector<LockedPackage> wheels;
  for (const std::string& pin : split_words(pins)) {
    const Strings parts = split_words(pin, "=");
    wheels.push_back({.name = parts.at(0), .version = parts.at(1)});
  }
  return wheels;
}

inline Version version_from(std::string_view text) {
  return Version::parse(text).value_or(Version());
}

/// From "A100,RTX 5090" and "550". Either may be empty.
inline AuditTarget target_from(std::string_view gpus, std::string_view driver = "") {
  AuditTarget target;
  for (const std::string& gpu : split_words(gpus, ",")) {
    target.gpus.push_back(Gpu::parse(gpu));
  }
  if (!driver.empty()) {
    target.driver = driver;
  }
  return target;
}

/// With every library loaded.
inline std::vector<Finding> findings_of_set(const std::vector<PackageFacts>& packages,
                                            const System& system) {
  ImportTrace trace;
  for (const PackageFacts& package : packages) {
    for (const LibraryFacts& library : package.libraries) {
      trace.loaded[library.path] = "__init__.py";
    }
  }
  return check_set(packages, system, trace).findings;
}

/// "error no-kernel, warning unknown". Empty for no finding.
inline std::string verdicts(const std::vector<Finding>& findings) {
  Strings words;
  for (const Finding& finding : findings) {
    words.push_back(std::string(name_of(finding.severity)) + " " + finding.code);
  }
  return join(words, ", ");
}

/// A line of "message | hint" for each.
inline std::string wording(const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    text += finding.message + " | " + finding.hint + "\n";
  }
  return text;
}

/// `words` must be in one of their messages or hints.
inline void check_findings(const std::vector<Finding>& findings, const std::string& expected,
                           std::string_view words = "") {
  const std::string text = wording(findings);
  CAPTURE(text, words);
  CHECK(verdicts(findings) == expected);
  if (!words.empty()) {
    CHECK(contains(text, words));
  }
}

/// "torch: native none", with a cell for each GPU and a semicolon between rows.
inline std::string grid_text(const Audit& audit) {
  Strings rows;
  for (const Grid::Row& row : audit.grid.rows) {
    std::string& text = rows.emplace_back(row.package + ":");
    for (const Support cell : row.cells) {
      text.append(" ").append(name_of(cell));
    }
  }
  return join(rows, "; ");
}

}  // namespace stackpin
