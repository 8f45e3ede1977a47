#include "util/limits.hpp"

#include "archive/tar.hpp"
#include "audit/providers.hpp"
#include "binary/archive_tally.hpp"
#include "model/inheritance.hpp"
#include "testing.hpp"

using namespace stackpin;

TEST_CASE("an archive may reach each limit, and not pass it") {
  ArchiveTally many(1);
  for (std::size_t i = 0; i < limit::archive_entries; ++i) {
    many.add_entry(0);
  }
  CHECK_ERROR(many.add_entry(0), "limit of 2000000 entries");

  ArchiveTally zeros(1);
  zeros.add_entry(limit::expanded_at_any_ratio);
  CHECK_ERROR(zeros.add_entry(1), "the limit is 100 times");

  ArchiveTally large(limit::expanded_archive / 2);
  large.add_entry(limit::expanded_archive);
  CHECK_ERROR(large.add_entry(1), "limit of 128 GiB");
  CHECK_ERROR(large.add_entry(~std::uint64_t{0}), "limit of 128 GiB");
}

TEST_CASE("a tar header holds a size that eleven octal digits cannot") {
  std::string header;
  TarWriter tar([&](std::string_view piece) { header += piece; });
  tar.begin({.path = "large", .size = 0x2'0000'0001});
  // GNU's form: a set top bit, and then the number in base 256.
  CHECK(header.substr(124, 12) == std::string("\x80\0\0\0\0\0\0\x02\0\0\0\x01", 12));
}

TEST_CASE("of several libraries of one name, the search path chooses, and then the package") {
  const std::vector<PackageFacts> packages = {
      {.libraries = {{.path = "a/libx.so.1"}}},
      {.libraries = {{.path = "b/lib/libx-0f.so", .linkage = {.soname = "libx.so.1"}}}},
      {.libraries = {{.path = "c/libx.so.1"}}},
      {}};
  const Providers providers(packages);
  const auto found = [&](std::size_t package, const Strings& search_path) {
    const LibraryFacts user = {.path = "d/user.so", .linkage = {.search_path = search_path}};
    const Provider* provider = providers.find("libx.so.1", {&packages[package], &user});
    return provider != nullptr ? provider->library->path : "";
  };
  CHECK(found(3, {}) == "a/libx.so.1");
  CHECK(found(2, {"$ORIGIN"}) == "c/libx.so.1");
  CHECK(found(2, {"${ORIGIN}/../b/lib/"}) == "b/lib/libx-0f.so");
  CHECK(found(2, {"$ORIGIN/../b/lib", "$ORIGIN/../c"}) == "c/libx.so.1");
  CHECK(providers.find("liby.so", {packages.data(), packages[0].libraries.data()}) == nullptr);
}

TEST_CASE("an override is found among names that start alike") {
  const Stack stack = {.overrides = {"jax-cuda12", "jax2", "jax[cuda12]>=0.6", "numpy-x", "six"}};
  for (const char* name : {"jax", "jax-cuda12", "jax2", "six"}) {
    CHECK(overrides(stack, name));
  }
  for (const char* name : {"ja", "jax-cuda", "numpy", "zlib"}) {
    CHECK_FALSE(overrides(stack, name));
  }
}
