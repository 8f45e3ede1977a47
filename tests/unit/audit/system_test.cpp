#include "audit/system.hpp"

#include "audit/debian_names.hpp"
#include "builders.hpp"

namespace stackpin {
namespace {

Lock bootstrapped_with(const Strings& debian, const Version& python = {3, 13}) {
  Lock lock = {.stack = {.python = python, .base = "bootstrap:trixie"}};
  for (const std::string& name : debian) {
    lock.system[name] = {"1"};
  }
  return lock;
}

ToolFinder finder_among(const Strings& files, const std::map<std::string, std::string>& variables) {
  return {
      [files](const std::string& path) { return std::ranges::count(files, path) > 0 ? path : ""; },
      [variables](const std::string& name) {
        return variables.contains(name) ? variables.at(name) : "";
      }};
}

TEST_CASE("A soname leads to its Debian package", "[audit]") {
  const std::map<std::string, std::string> packages = {
      {"libgomp.so.1", "libgomp1"},    {"libX11.so.6", "libx11-6"},
      {"libbz2.so.1.0", "libbz2-1.0"}, {"libdrm_amdgpu.so.1", "libdrm-amdgpu1"},
      {"libdb-5.3.so", "libdb5.3"},    {"libgthread-2.0.so.0", "libglib2.0-0"},
      {"libcrypto.so.3", "libssl3"},   {"libnuma.so", ""},
      {"libfoo-helper.so", ""},        {"lib(x).so.1", ""}};
  for (const auto& [soname, package] : packages) {
    CHECK(debian_package_with(soname) == package);
  }
  CHECK(portable_debian_name("libglib2.0-0t64") == "libglib2.0-0");
  CHECK(portable_debian_name("libcurl3t64-gnutls") == "libcurl3-gnutls");
  CHECK(portable_debian_name("libaio1t64") == "libaio1t64");
}

TEST_CASE("A bootstrapped base has what its packages have", "[audit]") {
  struct Row {
    Strings debian;
    const char* need;
    Presence presence;
  };
  const Table<Row> rows = {
      {{"libssl3t64"}, "libcrypto.so.3", Presence::present},
      {{"libssl3t64"}, "libssl.so.1.1", Presence::absent},
      {{"libaio1t64"}, "libaio.so.1", Presence::absent},
      {{"gcc"}, tools::c_compiler, Presence::absent},
      {{"gcc", "libc6-dev"}, tools::c_compiler, Presence::present},
      {{"gcc", "libc6-dev"}, tools::cxx_compiler, Presence::absent},
      {{"libpython3.13-dev"}, tools::python_headers, Presence::present},
      {{"libpython3.12-dev"}, tools::python_headers, Presence::absent},
      {{"g++"}, tools::nvcc, Presence::absent},
  };
  for (const Row& row : rows) {
    CAPTURE(row.need, row.debian);
    CHECK(System::of(bootstrapped_with(row.debian)).find(row.need) == row.presence);
  }
}

TEST_CASE("A package that the user lists may hold libraries under other names", "[audit]") {
  Lock lock = bootstrapped_with({"odd-tools"});
  lock.stack.system = {"odd-tools"};
  CHECK(System::of(lock).find("libodd.so.2") == Presence::unknown);
  CHECK(System::of(lock).find("libgomp.so.1") == Presence::absent);
  CHECK(System::of(lock).find("libcudart.so.12") == Presence::absent);
}

TEST_CASE("conda-forge supplies its Python's headers, and the compilers that are listed",
          "[audit]") {
  Lock lock = bootstrapped_with({}, {3, 12});
  lock.conda = {{.name = "cuda-nvcc-tools"}, {.name = "gxx"}, {.name = "python"}};
  lock.stack.conda = {"cuda-nvcc", "gxx"};
  const System system = System::of(lock);
  for (const char* tool : {tools::python_headers, tools::cxx_compiler, tools::nvcc, tools::ptxas}) {
    CHECK(system.find(tool) == Presence::present);
  }
}

TEST_CASE("The tools of a base image are known only if they were looked for", "[audit]") {
  Lock lock = {.stack = {.python = {3, 13}, .base = "ubuntu"}};
  CHECK(System::of(lock).find(tools::c_compiler) == Presence::unknown);
  BaseFacts base = {.python = "/usr/bin/python3.13"};
  lock.base = base;
  CHECK(System::of(lock).find(tools::c_compiler) == Presence::unknown);
  CHECK(System::of(lock).find("libgomp.so.1") == Presence::absent);
  base.tools = std::set<std::string>{tools::nvcc};
  lock.base = base;
  CHECK(System::of(lock).find(tools::c_compiler) == Presence::absent);
  CHECK(System::of(lock).find(tools::nvcc) == Presence::present);
  CHECK(System::of(lock).hint_for({"libgomp.so.1"}) == "use a base that has libgomp.so.1");
}

TEST_CASE("Debian is never asked for CUDA or a framework", "[audit]") {
  for (const char* need : {"nvcc", "ptxas", "libcudart.so.12", "libcuda.so.1"}) {
    CHECK(System().debian_packages_for(need).empty());
  }
}

TEST_CASE("A hint is the line to add", "[audit]") {
  Lock lock = bootstrapped_with({});
  lock.stack.auto_system = false;
  const System system = System::of(lock);
  CHECK(system.hint_for({tools::c_compiler, tools::python_headers}) ==
        R"(add system = ["gcc", "libc6-dev", "libpython3.13-dev"] to the stack file)");
  CHECK(system.hint_for({tools::nvcc}, {12, 9, 79}) ==
        R"(add conda = ["cuda-nvcc=12.9", "gxx"] to the stack file)");
  CHECK(System().hint_for({"libGL.so.1", "libodd.so.2"}) ==
        "run `apt-get install --no-install-recommends libgl1`; "
        "install the package that has libodd.so.2");
}

TEST_CASE("Compilers are sought where the packages that run them look", "[audit]") {
  struct Row {
    Strings files;
    std::map<std::string, std::string> variables;
    std::set<std::string> found;
  };
  const Table<Row> rows = {
      {{"/usr/bin/gcc"}, {{"PATH", "/usr/bin"}}, {}},
      {{"/usr/bin/gcc", "/usr/include/stdlib.h"}, {{"PATH", "/usr/bin"}}, {"gcc"}},
      {{"/a/bin/gcc", "/b/bin/g++"}, {{"PATH", "/b/bin"}}, {"g++"}},
      {{"/a/bin/icx"}, {{"CC", "/a/bin/icx -O2"}}, {"gcc"}},
      {{"/a/bin/gcc"}, {{"PATH", "/a/bin"}, {"CC", "gone"}}, {}},
      {{"/usr/local/cuda/bin/nvcc", "/c/bin/ptxas"}, {{"CUDA_HOME", "/c"}}, {"nvcc", "ptxas"}},
  };
  for (const Row& row : rows) {
    CAPTURE(row.files);
    CHECK(finder_among(row.files, row.variables).compilers() == row.found);
  }
  const ToolFinder finder = finder_among({"/usr/include/python3.11/Python.h"}, {});
  CHECK(finder.has_python_headers("/usr/bin", {3, 11}));
  CHECK_FALSE(finder.has_python_headers("/usr/bin", {3, 12}));
  CHECK_FALSE(finder.has_python_headers("/usr/local/bin", {3, 11}));
}

}  // namespace
}  // namespace stackpin
