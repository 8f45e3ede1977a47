#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "hardware/platform.hpp"
#include "hardware/target.hpp"
#include "model/image_settings.hpp"
#include "model/waiver.hpp"
#include "util/file.hpp"
#include "util/text.hpp"
#include "util/version.hpp"

namespace stackpin {

/// What starts an `extends` that names an image. A BaseReference follows.
inline constexpr std::string_view image_parent_prefix = "image:";

/// A command of the user's that `test` runs after its own checks.
struct UserTest {
  std::string name;
  /// The program and its arguments. No shell reads them.
  Strings command;

  bool operator==(const UserTest&) const = default;
};

/// How far `lock` and `build` may go from the pins.
enum class Mode : std::uint8_t {
  pinned,   ///< The lock alone.
  stable,   ///< The newest releases that fit.
  nightly,  ///< The newest that fit, pre-releases included.
};

/// The network between nodes.
struct Fabric {
  /// "efa".
  std::string kind;
  /// The address or path of an archive that holds NCCL's plug-in for it.
  std::string plugin;

  bool operator==(const Fabric&) const = default;
};

/// Where one package comes from, and what its build gets: [source.NAME].
struct SourceSettings {
  /// The only index to take it from. Empty for the usual ones.
  std::string index;
  std::map<std::string, std::string> env;
  Strings conda;
  Strings system;

  [[nodiscard]] bool shapes_the_build() const {
    return !env.empty() || !conda.empty() || !system.empty();
  }
  bool operator==(const SourceSettings&) const = default;
};

/// What a stack takes from another tool's lock, which it follows.
struct FollowedPins {
  /// Exact requirements. They are installed as they stand, and their dependencies are not sought.
  Strings requirements;
  /// The files that may be taken, by package and then by name, each with its SHA-256 if it is
  /// known.
  std::map<std::string, std::map<std::string, std::string>> files;

  bool operator==(const FollowedPins&) const = default;
};

/// What a stack file asks for, in one spelling: lists are sorted and names are normalized, so
/// that reordering or respelling the file changes nothing here.
struct Stack {
  std::string name;
  Version python;
  /// The image's tag, beside `latest`. "{version.jax}" in it stands for that package's version.
  std::string tag;
  /// The parent: a stack file, a shipped stack, or "image:" and a BaseReference. Empty for none.
  std::string extends;
  /// Requirements that may move the parent's pins.
  Strings overrides;
  Mode mode = Mode::pinned;
  /// See BaseReference.
  std::string base;
  Platform platform = linux_amd64;
  /// Those after the first, each of which is locked on its own.
  std::vector<Platform> more_platforms;
  /// The newest glibc that a wheel may need.
  std::optional<Version> glibc;
  Strings packages;
  /// Limits on packages that need not be installed.
  Strings constraints;
  /// Each replaces whatever else asks for its package.
  Strings dependency_overrides;
  FollowedPins pins;
  /// By package.
  std::map<std::string, SourceSettings> sources;
  /// Debian packages.
  Strings system;
  /// Whether `lock` adds to a bootstrapped base the Debian packages that the wheels need.
  bool auto_system = true;
  /// Specifications of conda-forge's packages.
  Strings conda;
  /// None for a CPU stack.
  std::optional<Target> target;
  /// Version specifiers by the keys of library_packages().
  std::map<std::string, std::string> libraries;
  /// Searched in this order, and before the user's own.
  Strings indexes;
  std::vector<Waiver> waivers;
  std::vector<UserTest> tests;
  std::optional<Fabric> fabric;
  /// Whether the image has the mpirun and sshd that an MPIJob needs.
  bool mpi = false;
  bool bytecode = false;
  ImageSettings image;
  /// A later one overwrites an earlier one.
  std::vector<Copy> copies;
  /// Where its relative paths start: the folder of the stack file or lock. No file records it.
  fs::path folder;

  /// The Debian suite, if the base is one that we bootstrap.
  [[nodiscard]] std::optional<std::string> bootstrap_suite() const;

  /// Whether the base is a bootstrapped Debian whose own Python is the stack's.
  [[nodiscard]] bool uses_debian_python() const;

  /// The BaseReference of the parent, if that is an image.
  [[nodiscard]] std::optional<std::string> parent_image() const;

  /// Its `indexes`, and then those of single packages.
  [[nodiscard]] Strings all_indexes() const;

  /// The same stack for one platform alone.
  [[nodiscard]] Stack for_platform(const Platform& only) const;

  bool operator==(const Stack&) const = default;
};

/// The Debian suites that can be bootstrapped, each with the Python that it has.
const std::map<std::string, Version>& bootstrap_suites();

/// These check one value of a stack, for both stack files and locks, and give its normal form.
/// Each throws an Error with the nearest valid spelling.
std::string parse_stack_name(std::string_view text);
Version parse_python(std::string_view text);
std::string parse_base(std::string_view text);
Version parse_glibc(std::string_view text);
std::string parse_system_package(std::string_view text);
std::string parse_conda_spec(std::string_view text);
std::string parse_index(std::string_view text);
std::string parse_test_name(std::string_view text);
std::string parse_tag_pattern(std::string_view text);
Mode parse_mode(std::string_view text);
std::string parse_fabric_kind(std::string_view text);
std::string parse_fabric_plugin(std::string_view text);

const char* name_of(Mode mode);

/// What `now` asks for that `before` did not, a line for each difference.
Strings describe_changes(const Stack& before, const Stack& now);

}  // namespace stackpin
