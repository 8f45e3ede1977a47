#include "builders.hpp"

namespace stackpin {

TEST_CASE("Two packages may not install different files at one path", "[audit]") {
  struct Row {
    const char* path;
    const char* findings;
    const char* first = "one";
    const char* second = "two";
  };
  const Table<Row> rows = {
      {"nvidia/libnccl.so.2", "error file-collision"},
      {"shared.py", "warning file-collision"},
      {"cv2/cv2.abi3.so", "warning file-collision", "opencv-python", "opencv-python-headless"},
      {"cv2/cv2.abi3.so", "error file-collision", "opencv-python", "two"},
      {"ns/__init__.py", ""},
      {"tests/t.py", ""},
      {"README.md", ""},
  };
  for (const Row& row : rows) {
    CAPTURE(row.path, row.first, row.second);
    std::vector<PackageFacts> packages = {{.name = row.first}, {.name = row.second}};
    packages[0].files[row.path] = 1;
    packages[1].files[row.path] = 2;
    check_findings(findings_of_set(packages, {}), row.findings);
    packages[1].files[row.path] = 1;
    check_findings(findings_of_set(packages, {}), "");
  }
}

TEST_CASE("An extension for NumPy 1 does not load with NumPy 2", "[audit]") {
  struct Row {
    bool needs_numpy_1;
    const char* numpy;
    const char* findings;
  };
  const Table<Row> rows = {
      {true, "2.0.0", "error numpy-abi"},
      {true, "1.26.4", ""},
      {false, "2.0.0", ""},
      {false, "1.26.4", ""},
  };
  for (const Row& row : rows) {
    CAPTURE(row.needs_numpy_1, row.numpy);
    const PackageFacts ext = {
        .name = "ext", .libraries = {{.path = "ext.so", .needs_numpy_1 = row.needs_numpy_1}}};
    check_findings(findings_of_set({ext, {.name = "numpy", .version = row.numpy}}, {}),
                   row.findings);
  }
}

TEST_CASE("What a package declares is compared with what is installed", "[audit]") {
  struct Row {
    const char* requirement;
    const char* findings;
    bool is_compiled = true;
  };
  const Table<Row> rows = {
      {"torch==2.9.1", ""},
      {"torch==2.10.0", "error version-skew"},
      {"torch==2.10.0; sys_platform == 'linux'", "error version-skew"},
      {"torch==2.10.0; sys_platform == 'win32'", ""},
      {"torch==2.10.0; extra == 'test'", ""},
      {"jaxlib>=0.8", "error version-skew"},
      {"six>=2", "warning version-skew"},
      {"six>=1.16,<2", ""},
      // Even under an extra, a pin of NVIDIA's library shows what a binary was built with.
      {"nvidia-cudnn-cu12==9.8.0.87; extra == 'and-cuda'", "error library-too-old"},
      {"nvidia-cudnn-cu12==9.8.0.87; extra == 'and-cuda'", "", false},
      {"nvidia-cudnn-cu12==9.3.0.75; extra == 'and-cuda'", ""},
      {"nvidia-cublas-cu12>=12.8", "warning library-too-old"},
      {"nvidia-cublas-cu12>=12.6", ""},
  };
  std::vector<PackageFacts> packages;
  for (const LockedPackage& wheel :
       wheels_from("app==1 jaxlib==0.7.0 nvidia-cublas-cu12==12.6.4 nvidia-cudnn-cu12==9.5.1.17 "
                   "six==1.17.0 torch==2.9.1+cu128")) {
    packages.push_back({.name = wheel.name, .version = wheel.version});
  }
  for (const Row& row : rows) {
    CAPTURE(row.requirement, row.is_compiled);
    packages[0].requirements = {row.requirement};
    packages[0].libraries.assign(row.is_compiled ? 1 : 0, {.path = "app.so"});
    check_findings(findings_of_set(packages, {}), row.findings);
  }
}

}  // namespace stackpin
