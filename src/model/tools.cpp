#include "model/tools.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/file.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

constexpr const char* c_library_header = "/usr/include/stdlib.h";

}  // namespace

bool is_tool(const std::string& need) {
  return need == tools::c_compiler || need == tools::cxx_compiler ||
         need == tools::python_headers || need == tools::nvcc || need == tools::ptxas;
}

bool may_be_tool(const std::string& path) {
  return path == c_library_header || path.ends_with("/Python.h") ||
         fs::path(path).parent_path().filename() == "bin";
}

std::set<std::string> ToolFinder::compilers() const {
  Strings folders = split_words(variable("PATH"), ":");
  const auto locate = [&](const std::string& name) {
    std::string file = name.starts_with('/') ? file_at(name) : "";
    for (const std::string& folder : folders) {
      file = file.empty() ? file_at(fmt::format("{}/{}", folder, name)) : file;
    }
    return file;
  };
  const auto has_compiler = [&](const char* chooser, const Strings& usual) {
    // It may have a launcher before it, or options after it.
    const Strings chosen = split_words(variable(chooser));
    return std::ranges::any_of(
        chosen.empty() ? usual : Strings{chosen[0]}, [&](const std::string& name) {
          const std::string file = locate(name);
          // Debian's gcc only recommends the C library's headers, and builds nothing without them.
          return !file.empty() &&
                 (!file.starts_with("/usr/bin/") || !file_at(c_library_header).empty());
        });
  };
  std::set<std::string> found;
  if (has_compiler("CC", {"gcc", "clang"})) {
    found.insert(tools::c_compiler);
  }
  if (has_compiler("CXX", {"g++"})) {
    found.insert(tools::cxx_compiler);
  }
  for (const std::string& toolkit :
       Strings{variable("CUDA_HOME"), variable("CUDA_PATH"), "/usr/local/cuda"}) {
    if (!toolkit.empty()) {
      folders.push_back(toolkit + "/bin");
    }
  }
  for (const char* name : {tools::nvcc, tools::ptxas}) {
    if (!locate(name).empty()) {
      found.insert(name);
    }
  }
  return found;
}

bool ToolFinder::has_python_headers(const std::string& bin, const Version& series) const {
  const std::string name = "python" + series.minor_series().str();
  const fs::path program = fs::path(bin) / name;
  const std::string real = file_at(program);
  const fs::path prefix = (real.empty() ? program : fs::path(real)).parent_path().parent_path();
  // A free-threaded build's folder ends in t.
  return std::ranges::any_of(Strings{name, name + "t"}, [&](const std::string& folder) {
    return !file_at(prefix / "include" / folder / tools::python_headers).empty();
  });
}

}  // namespace stackpin
