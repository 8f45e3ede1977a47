#include <algorithm>

#include "base/debian_control.hpp"
#include "base/mmdebstrap.hpp"
#include "layers/layer_plan.hpp"
#include "oci/file_tree.hpp"
#include "registry/registry_session.hpp"
#include "testing.hpp"
#include "util/base64.hpp"
#include "util/process.hpp"

using namespace stackpin;

namespace {

std::vector<LockedPackage> random_packages(std::size_t count) {
  std::mt19937 random(4);
  std::vector<LockedPackage> packages;
  packages.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    packages.push_back({.name = (i % 9 == 0 ? "nvidia-" : "p") + std::to_string(i),
                        .size = random() % (i % 4 == 0 ? 900'000'000 : 1'000'000)});
  }
  return packages;
}

}  // namespace

TEST_CASE("every wheel is in one layer, and layers stay far below the engines' limit") {
  const auto layers = plan_layers(random_packages(3000));
  std::map<std::string, int> times_placed;
  for (const WheelGroup& layer : layers) {
    for (const LockedPackage& package : layer) {
      ++times_placed[package.name];
    }
  }
  CHECK(layers.size() <= 64);
  CHECK(times_placed.size() == 3000);
  CHECK(std::ranges::all_of(times_placed, [](const auto& entry) { return entry.second == 1; }));
}

TEST_CASE("NVIDIA's wheels go first, and a new small wheel changes one layer") {
  auto packages = random_packages(80);
  const auto before = plan_layers(packages);
  CHECK(std::all_of(before.begin(), before.begin() + 9, [](const WheelGroup& layer) {
    return layer.size() == 1 && layer[0].name.starts_with("nvidia-");
  }));
  packages.push_back({.name = "tiny", .size = 10});
  CHECK(std::ranges::count_if(plan_layers(packages), [&](const WheelGroup& layer) {
          return std::ranges::find(before, layer) == before.end();
        }) == 1);
}

TEST_CASE("a layer lists folders before their content, each path once") {
  const TemporaryFolder folder;
  const Cache cache(folder.path());
  const std::string long_name(200, 'n');
  FileTree tree;
  tree.add_file("/a/b/" + long_name, "old");
  tree.add_file("/a/b/" + long_name, "new", true);
  tree.add_link("/a/c", "b");
  CHECK_ERROR(tree.add_file("/a/b", ""), "both a file and a folder");
  CHECK_ERROR(tree.add_file("/a/.wh.b", ""), "deletes a file");

  const fs::path tar_path = folder.path() / "plain.tar";
  LayerWriter writer(cache, Compression::splice);
  tree.write(writer);
  const Layer layer = writer.finish("");
  write_file(tar_path, run({.arguments = {"gzip", "-dc", cache.blob(layer.digest)}}).out);
  CHECK(sha256_of_file(tar_path) == layer.diff_id);
  CHECK(sha256_of_file(cache.blob(layer.digest)) == layer.digest);
  Strings seen;
  read_tar(tar_path, [&](const TarEntry& entry, const TarContent& content) {
    seen.push_back(entry.path + "=" + entry.link);
    content([&](std::string_view piece) { seen.back() += piece; });
  });
  CHECK(seen == Strings{"a=", "a/b=", "a/b/" + long_name + "=new", "a/c=b"});
}

TEST_CASE("only installed packages count in dpkg's status") {
  CHECK(
      versions_of(parse_dpkg_status(
          "Package: a\nStatus: install ok installed\nVersion: 1:2\nDescription: x\n Version: 9\n\n"
          "Package: b\nStatus: deinstall ok config-files\nVersion: 3\n")) ==
      PackageVersions{{"a", "1:2"}});
}

TEST_CASE("a Debian package's source and dependencies are those of its own base") {
  DebianPackages packages = parse_dpkg_status(
      "Package: a\nStatus: ok installed\nVersion: 1:2+b1\nSource: tools (2)\n"
      "Pre-Depends: awk\nDepends: absent | c:any (>= 1) | b,\n absent\n\n"
      "Package: b\nStatus: ok installed\nVersion: 1\nProvides: awk (= 1)\n\n"
      "Package: c\nStatus: ok installed\nVersion: 1\n");
  CHECK(packages["a"].source == "tools");
  CHECK(packages["a"].source_version == "2");
  CHECK(packages["a"].depends == std::set<std::string>{"b", "c"});
  CHECK(packages["c"].source == "c");
}

TEST_CASE("licences are read from both forms of a copyright file") {
  CHECK(licences_in_copyright("Format: 1\n\nFiles: *\nLicense: GPL-2+ or Artistic, and "
                              "BSD-3-clause\n Text or more\n") ==
        Strings{"Artistic", "BSD-3-clause", "GPL-2+"});
  CHECK(licences_in_copyright(
            "License: use and copying\nSee `/usr/share/common-licenses/LGPL-2.1'.\n") ==
        Strings{"LGPL-2.1"});
}

TEST_CASE("a challenge is read with commas and quotes in its values") {
  Challenge challenge = Challenge::parse(
      R"(Basic realm="x", BEARER Realm="https://a/token?x=1",scope="repository:a:pull,push", service=b, error="a \"b\"")");
  CHECK(challenge.scheme == "bearer");
  CHECK(challenge.parameters["realm"] == "https://a/token?x=1");
  CHECK(challenge.parameters["service"] == "b");
  CHECK(challenge.parameters["error"] == "a \"b\"");
  CHECK(Challenge::parse("Basic").scheme == "basic");
  CHECK(Challenge::parse("Negotiate abc==").scheme.empty());
}

TEST_CASE("base64 gives back every length, with or without its padding") {
  std::string bytes;
  for (int i = 0; i < 20; ++i, bytes += static_cast<char>(i * 37)) {
    CHECK(base64_decode(base64_encode(bytes)) == bytes);
    CHECK(base64_decode(replace_all(base64_encode(bytes), "=", "")) == bytes);
  }
  CHECK(base64_encode("a:bc") == "YTpiYw==");
  CHECK(!base64_decode("!!!!"));
}
