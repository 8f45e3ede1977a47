#include "workflow/audit_binaries.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/package_set.hpp"
#include "audit/processor.hpp"
#include "audit/rules.hpp"
#include "audit/scanner.hpp"
#include "audit/summary.hpp"
#include "base/base_image.hpp"
#include "engine/engine.hpp"
#include "inventory/image_scan.hpp"
#include "python/wheel_name.hpp"
#include "registry/pull.hpp"
#include "util/console.hpp"

namespace stackpin {
namespace {

std::vector<LockedPackage> summarize_all(const std::vector<PackageFacts>& packages) {
  std::vector<LockedPackage> summaries;
  for (const PackageFacts& package : packages) {
    if (!package.name.empty() || !package.libraries.empty()) {
      summaries.push_back(
          {.name = package.name, .version = package.version, .facts = summarize(package)});
    }
  }
  return summaries;
}

ArchitectureCounts count_architectures(const PackageFacts& package) {
  ArchitectureCounts counts;
  for (const LibraryFacts& library : package.libraries) {
    for (const auto& [place, code] :
         {std::pair("linked", &library.linked_code), std::pair("linked", &library.stubs),
          std::pair("embedded", &library.embedded_code),
          std::pair("relocatable", &library.relocatable_code)}) {
      for (const auto& [images, count] : *code) {
        for (const std::string& image : split_words(images)) {
          counts[library.path][place][image.substr(0, image.find_first_of("@+"))] += count;
        }
      }
    }
  }
  return counts;
}

/// A lone wheel is for the processor that its name ends in.
void check_against_tag(const std::string& file, const PackageFacts& package,
                       std::vector<Finding>& findings) {
  for (const Platform& platform : {linux_amd64, linux_arm64}) {
    if (matches(fmt::format("*linux*_{}.whl", platform.machine), file)) {
      check_processor(
          package, machine_of({}, {.machine = std::string(platform.machine)}),
          [](const std::string&) { return FileUse::not_seen; }, findings);
    }
  }
}

class BinaryReader {
 public:
  BinaryReader(const AuditOptions& options, const Context& context)
      : m_options(options), m_context(context) {}

  [[nodiscard]] AuditSubject read(const std::string& input) const {
    if (fs::is_directory(input)) {
      return fs::exists(fs::path(input) / "oci-layout") ? from_image(input)
                                                        : from_environment(input);
    }
    if (!fs::exists(input)) {
      return from_name(input);
    }
    return SavedImage::looks_like_archive(input) ? from_image(input) : from_lone_file(input);
  }

 private:
  void refuse_platform(const std::string& input) const {
    if (m_options.platform) {
      throw Error(Exit::bad_input, fmt::format("{} is built for one platform already", input),
                  "leave out --platform");
    }
  }

  [[nodiscard]] AuditSubject from_environment(const fs::path& folder) const {
    refuse_platform(folder);
    AuditSubject subject = from_installed(scan_environment(folder));
    subject.environment = folder;
    return subject;
  }

  [[nodiscard]] AuditSubject from_lone_file(const fs::path& path) const {
    refuse_platform(path);
    const std::string name = path.filename();
    PackageFacts package = {.name = name};
    LockAudit of_set;
    if (!name.ends_with(".whl")) {
      package.libraries = {scan_library_file(path, path_to_judge(path))};
      if (package.libraries[0].machine == 0 && package.libraries[0].unreadable.empty()) {
        package.libraries[0].unreadable = "it is not a 64-bit little-endian ELF file";
        package.libraries[0].corrupt = true;
      }
    } else if (const auto wheel = WheelName::parse(name)) {
      package = scan_wheel(path, wheel->name, m_context.cache().scratch());
      check_against_tag(name, package, of_set.findings);
    } else {
      throw Error(Exit::bad_input, name + " is not the name of a wheel",
                  "give it back the name that it was published under");
    }
    return {.packages = summarize_all({package}),
            .of_set = of_set,
            .target = {.is_whole_environment = false},
            .architectures = count_architectures(package)};
  }

  /// The file's name, with NVIDIA's folder where it is in one, since that tells its CUDA.
  static std::string path_to_judge(const fs::path& library) {
    const std::string whole = fs::absolute(library).lexically_normal();
    const std::size_t folder = whole.rfind("/nvidia/cu1");
    return folder == std::string::npos ? library.filename().string() : whole.substr(folder + 1);
  }

  [[nodiscard]] AuditSubject from_installed(const Installed& installed) const {
    AuditSubject subject = {
        summarize_all(installed.packages),
        check_set(installed.packages, installed.system, installed.python, m_context.cache()),
        installed.lock ? AuditTarget::of(*installed.lock) : AuditTarget()};
    std::ranges::copy(installed.findings, std::back_inserter(subject.of_set.findings));
    subject.target.glibc = installed.glibc;
    subject.target.glibcxx = installed.glibcxx;
    return subject;
  }

  [[nodiscard]] AuditSubject from_image(const fs::path& path) const {
    return from_layers(SavedImage(path, m_context.cache().scratch(), {platform()}),
                       "oci:" + path.string());
  }

  [[nodiscard]] Platform platform() const { return m_options.platform.value_or(native_platform); }

  [[nodiscard]] AuditSubject from_layers(const SavedImage& image,
                                         const std::string& reference) const {
    if (m_options.platform) {
      require_platform(image.base(), *m_options.platform);
    }
    return from_layer_files(image.layers(), image.base(), reference);
  }

  [[nodiscard]] AuditSubject from_layer_files(const std::vector<fs::path>& files, const Base& image,
                                              const std::string& reference) const {
    AuditSubject subject = from_installed(scan_image(files, image, m_context.cache()));
    subject.image = reference;
    return subject;
  }

  [[nodiscard]] AuditSubject from_registry(const ImageReference& name, const Cache& cache) const {
    const Base image = read_registry_image(name, platform(), cache);
    if (m_options.platform) {
      require_platform(image, *m_options.platform);
    }
    fetch_layers(image.layers, cache);
    std::vector<fs::path> files;
    std::ranges::transform(image.layers, std::back_inserter(files),
                           [&](const Layer& layer) { return cache.blob(layer.digest); });
    return from_layer_files(files, image, name.str());
  }

  /// The engine's image of that name, as `docker run` would take it, or else the registry's.
  [[nodiscard]] AuditSubject from_name(const std::string& name) const {
    if (matches_any({"*.txt", "*.in", "*.lock", "*.json", "*.whl", "*.so", "*.so.*", "*.tar",
                     "*.tar.*", "*.tgz", "[./]*", "*/"},
                    name)) {
      throw Error(Exit::bad_input, name + " does not exist", "check the path");
    }
    const Cache& cache = m_context.cache();
    constexpr std::string_view registry_only = "docker://";
    if (name.starts_with(registry_only)) {
      return from_registry(ImageReference::parse(name.substr(registry_only.size())), cache);
    }
    std::optional<Engine> engine;
    try {
      engine = Engine::find(m_context.engine);
      engine->require_image(name);
    } catch (const Error& error) {
      // A bare word is more likely a typo than an image on Docker Hub.
      if (error.status() == Exit::interrupted || name.find_first_of(":/") == std::string::npos) {
        throw;
      }
      static_cast<void>(Engine::candidates(m_context.engine));
      say(fmt::format("no engine has {}, so asking its registry", name));
      return from_registry(ImageReference::parse(name), cache);
    }
    return from_layers(save_from_engine(*engine, name, cache), "engine:" + name);
  }

  const AuditOptions& m_options;
  const Context& m_context;
};

}  // namespace

bool is_binary_input(const std::string& path) {
  const File file = File::open_to_read(path);
  return path.ends_with(".whl") || is_library_name(path) || SavedImage::looks_like_archive(path) ||
         Elf::has_magic(file.read_at(0, std::min<std::uint64_t>(file.size(), 4)));
}

AuditSubject subject_of_binaries(const std::string& input, const AuditOptions& options,
                                 const Context& context) {
  return BinaryReader(options, context).read(input);
}

}  // namespace stackpin
