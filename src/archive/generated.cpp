#include "archive/generated.hpp"

#include <algorithm>
#include <fstream>

#include "util/text.hpp"

namespace stackpin {
namespace {

/// Empty for what is not a file that can be read.
std::string start_of(const fs::path& path) {
  std::error_code unreadable;
  if (!fs::is_regular_file(path, unreadable)) {
    return "";
  }
  std::string start(512, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), static_cast<std::streamsize>(start.size()));
  start.resize(static_cast<std::size_t>(file.gcount()));
  return start;
}

bool is_result_starting(const fs::path& path, const std::string& start) {
  std::error_code unreadable;
  if (fs::exists(path / "oci-layout", unreadable)) {
    return true;
  }
  const bool is_image = start.starts_with(std::string_view("oci-layout\0", 11));
  const bool is_export =
      start.starts_with("# From the lock of ") ||
      start.starts_with("lock-version = \"1.0\"\ncreated-by = \"stackpin\"") ||
      (start.starts_with("{\n  \"bomFormat\"") && contains(start, R"("name": "stackpin")"));
  const bool is_report =
      (start.starts_with("{\n  \"schema\": 1,\n  \"ok\": ") &&
       contains(start, R"("timings": {)")) ||
      (start.starts_with("<?xml ") && contains(start, "<testsuites name=\"stackpin")) ||
      (start.starts_with("<!DOCTYPE html>") &&
       contains(start, R"("generator" content="stackpin")"));
  return is_image || start.starts_with(bundle_listing) || is_export || is_report;
}

}  // namespace

bool is_marked_as_generated(const fs::path& file) {
  return start_of(file).starts_with(generated_mark);
}

bool is_of_build_context(const fs::path& path) {
  const std::string name = path.filename();
  if (name == "stackpin-lock.json" || name == "stackpin-cluster.tar.gz" ||
      (name.starts_with("stackpin-copy-") && name.ends_with(".tar.gz"))) {
    return true;
  }
  if (name == "Dockerfile" || name == "requirements.txt" || name.starts_with("conda-") ||
      name.starts_with("debian-packages.")) {
    return is_marked_as_generated(path);
  }
  const fs::path folder = path.parent_path();
  const bool is_package = name.ends_with(".whl")
                              ? folder.filename() == "wheels" || folder.filename() == "built"
                              : folder.filename() == "conda" &&
                                    (name.ends_with(".conda") || name.ends_with(".tar.bz2"));
  return is_package && is_marked_as_generated(folder.parent_path() / "Dockerfile");
}

bool is_bundle(const fs::path& path) {
  return path.extension() == ".tar" && start_of(path).starts_with(bundle_listing);
}

bool is_result_of_stackpin(const fs::path& path) {
  return is_result_starting(path, start_of(path));
}

bool is_output_of_stackpin(const fs::path& path) {
  const std::string start = start_of(path);
  return is_result_starting(path, start) || path.string().ends_with(".lock.json") ||
         start.starts_with("{\n  \"schema\": 1,\n  \"stack\": {");
}

}  // namespace stackpin
