#pragma once

#include <functional>
#include <string>

#include "report/report.hpp"
#include "util/file.hpp"

namespace stackpin {

/// A file that an option asks for beside the output.
class ResultFile {
 public:
  struct Kind {
    /// "--junit".
    const char* option;
    /// "an XML file", and what one starts with.
    const char* title;
    std::string_view start;
    const char* example;
    /// Whether it says "unfinished" from the start, so that a killed run cannot leave the green
    /// file of an earlier one. Metrics are read at any moment, and give their time instead.
    bool marks_start;
  };
  using Format = std::function<std::string(const Report&)>;

  static constexpr Kind junit = {"--junit", "an XML file", "<", "results.xml", true};
  static constexpr Kind html = {"--html", "an HTML file", "<", "report.html", true};
  static constexpr Kind metrics = {"--metrics", "a file of stackpin's metrics", "# HELP stackpin_",
                                   "stackpin.prom", false};

  /// Throws an Error if `path` is empty, cannot be written, or holds another kind of file.
  ResultFile(const Kind& kind, fs::path path, Format format);

  [[nodiscard]] const fs::path& path() const { return m_path; }
  [[nodiscard]] const char* option() const { return m_option; }

  void write(const Report& report) const;

 private:
  const char* m_option;
  fs::path m_path;
  Format m_format;
};

}  // namespace stackpin
