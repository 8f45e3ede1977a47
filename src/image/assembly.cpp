#include "image/assembly.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include <span>
#include "audit/debian_names.hpp"
#include "base/base_facts.hpp"
#include "image/base_fit.hpp"
#include "image/pipeline.hpp"
#include "image/revision.hpp"
#include "layers/bytecode.hpp"
#include "layers/copied_files.hpp"
#include "layers/copy_layer.hpp"
#include "layers/layer_paths.hpp"
#include "layers/wheel_layer.hpp"
#include "model/fabric.hpp"
#include "model/probe_path.hpp"
#include "oci/folders.hpp"
#include "registry/pull.hpp"
#include "util/open_files.hpp"
#include "util/parallel.hpp"

namespace stackpin {
namespace {

// Docker's overlay driver takes no more.
constexpr std::size_t most_layers = 125;

void append(std::vector<Layer>& layers, const std::vector<Layer>& more) {
  layers.insert(layers.end(), more.begin(), more.end());
}

fs::path find_probe(const Stack& stack, std::vector<Finding>& findings) {
  fs::path probe = installed_probe();
  if (stack.platform == native_platform && fs::exists(probe)) {
    return probe;
  }
  findings.push_back(
      {"no-probe", Severity::note, "",
       fmt::format("the image holds no stackpin-probe, since none for {} is beside stackpin",
                   stack.platform.name),
       "`stackpin test` brings its own"});
  return {};
}

class ImageAssembler {
 public:
  ImageAssembler(const Lock& lock, std::vector<LockedPackage> wheels, const BuildOptions& options,
                 const Context& context)
      : m_lock(lock),
        m_options(options),
        m_context(context),
        m_cache(context.cache()),
        m_place(InstallPlace::of(lock)),
        m_wheel_builder(m_place, options.compression, options.offers, m_cache),
        m_installed(lock),
        m_parts(options.parts.value_or(ImageParts())),
        m_pipeline(options.jobs, m_cache, context.timings) {
    m_installed.packages = std::move(wheels);
  }

  BuiltImage run() {
    choose_base();
    // The wheels' layers do not depend on the base, so they are made meanwhile.
    const Lock wheels = m_installed;
    const bool waits_for_base =
        m_options.base_only || m_options.base || m_options.frozen || is_unpinned();
    m_base_ready = std::async(waits_for_base ? std::launch::deferred : std::launch::async,
                              [this] { prepare_base(); });
    try {
      if (waits_for_base) {
        m_base_ready.get();
      }
      if (m_options.base_only) {
        m_installed.packages.clear();
        m_installed.conda.clear();
        m_installed.fabric.reset();
        return finish({}, {.name = m_lock.stack.name, .platform = m_lock.stack.platform}, {});
      }
      make_layers(wheels);
    } catch (...) {
      m_base_ready.wait();
      throw;
    }
    if (is_on_another_base()) {
      check_linkage_on_base(m_lock, m_installed, m_context);
    }
    check_wheel_layers();
    const ProjectParts& project = add_upper_parts();
    Stack stack = m_lock.stack;
    if (!project.copies_digest.empty()) {
      stack.image.labels[copies_label] = project.copies_digest;
    }
    return finish(stack_layers(project), stack, image_variables(m_installed));
  }

  ImageParts parts() {
    choose_base();
    prepare_base();
    add_upper_parts();
    return m_parts;
  }

 private:
  [[nodiscard]] BuiltImage finish(std::vector<Layer> layers, const Stack& stack,
                                  const std::vector<ImageVariable>& variables) const {
    convert(layers);
    Image image = make_image(m_parts.base, layers, stack, variables);
    return {std::move(image), m_installed, m_parts.base};
  }

  void convert(std::span<Layer> layers) const {
    parallel_for(layers.size(), m_options.jobs, [&](std::size_t i) {
      layers[i] = in_format(layers[i], m_options.format, m_cache);
    });
  }

  /// Layers that are still in a registry are fetched for this only if nothing else vouches for
  /// them.
  void check_wheel_layers() {
    const auto is_collision = [](const Finding& finding) {
      return finding.code == "file-collision" && finding.severity == Severity::error;
    };
    bool is_audited = m_lock.audit && std::ranges::none_of(m_lock.audit->findings, is_collision);
    std::set<std::string> images;
    for (Layer& layer : m_wheel_layers) {
      images.insert(layer.origin ? layer.origin->str() : "");
      // The audit sees no scripts. So a layer that might collide with one is never offered.
      if (!layer.origin && has_folder_in(layer, m_place.scripts(), m_cache)) {
        layer.inputs.clear();
        is_audited = false;
      }
    }
    std::vector<Layer> layers = m_wheel_layers;
    if (is_audited || images.size() == 1) {
      std::erase_if(layers, [](const Layer& layer) { return layer.origin.has_value(); });
    }
    fetch_layers(layers, m_cache);
    require_files_apart_from_folders(layers, m_cache);
  }

  [[nodiscard]] bool is_unpinned() const { return !m_lock.base && !m_lock.stack.bootstrap_suite(); }

  void choose_base() {
    if (m_options.base && *m_options.base != m_lock.stack.base) {
      if (m_lock.parent_environment() != nullptr) {
        throw Error(Exit::bad_input,
                    "the pins come from the parent image, so --base cannot replace it",
                    "change `extends`, and lock again");
      }
      m_installed.stack.base = *m_options.base;
      m_installed.base.reset();
      m_installed.system.clear();
      m_installed.added_system = {};
      for (const auto& [package, reasons] : m_lock.added_system.packages) {
        m_installed.added_system.packages[portable_debian_name(package)] = reasons;
      }
    } else if (is_unpinned()) {
      const std::string message = "the lock does not pin the base " + m_lock.stack.base;
      const char* hint = "run `stackpin lock` where its registry can be reached";
      if (m_options.frozen) {
        throw Error(Exit::no, "--frozen: " + message, hint);
      }
      m_context.findings.push_back({"base-not-pinned", Severity::warning, "", message, hint});
    }
  }

  /// The wheels were chosen for another base than this, or for one that nobody had read.
  [[nodiscard]] bool is_on_another_base() const {
    return m_installed.stack.base != m_lock.stack.base || is_unpinned();
  }

  void prepare_base() {
    if (!m_options.parts) {
      m_parts.base = fetch_base(m_installed, m_options.frozen, m_context, m_options.offers);
    }
    convert(std::span(m_parts.base.layers).subspan(m_parts.base.foreign_layers()));
    if (m_options.base_only) {
      return;
    }
    if (is_on_another_base()) {
      m_installed.glibc = m_installed.glibc_of_base().value_or(m_lock.glibc);
      check_runtimes_of_base(m_lock, m_installed, m_context.findings);
    }
    if (conda_specs(m_lock).empty() && !m_installed.uses_conda_python()) {
      m_installed.conda.clear();
    }
    if (!m_options.parts) {
      m_parts.conda = fetch_conda_layers(m_installed, m_context, m_options.offers);
    }
    convert(m_parts.conda);
    std::vector<Layer> layers = m_parts.base.layers;
    append(layers, m_installed.uses_conda_python() ? m_parts.conda : std::vector<Layer>());
    m_python.emplace(layers, ImagePython::of(m_installed), m_lock.stack.platform, m_cache);
  }

  /// Converts it too, while other layers are being made.
  void announce(const Layer& layer, std::size_t rank) {
    Layer converted = layer;
    if (layer.format != name_of(m_options.format)) {
      m_pipeline.processors().run(rank,
                                  [&] { converted = in_format(layer, m_options.format, m_cache); });
    }
    if (m_options.on_layer && converted.is_fresh) {
      m_options.on_layer(converted);
    }
  }

  [[nodiscard]] WheelGroup if_built(WheelGroup wheels) const {
    if (std::ranges::any_of(wheels, [&](const LockedPackage& wheel) {
          return wheel.source && !has_size(m_cache.wheel(wheel.sha256), wheel.size);
        })) {
      throw UnbuiltWheel();
    }
    return wheels;
  }

  /// Gives the wheels that it needs.
  WheelGroup add_wheel_step(const Lock& lock, std::size_t i, Progress& progress) {
    const OfferedParts offered = m_wheel_builder.offered_parts(m_groups[i]);
    WheelGroup needed = if_built(m_wheel_builder.needed(m_groups[i], offered));
    m_pipeline.add(needed, [&, i, offered](std::size_t rank) {
      OfferedParts parts = offered;
      parts.fetch(m_options.compression, m_cache);
      if (parts.empty() && !offered.empty()) {
        fetch_wheels(lock, if_built(m_groups[i]), m_context);
      }
      m_pipeline.processors().run(
          rank, [&] { m_wheel_layers[i] = m_wheel_builder.build(m_groups[i], parts, progress); });
      announce(m_wheel_layers[i], rank);
    });
    return needed;
  }

  void make_layers(const Lock& lock) {
    for (const WheelGroup& generation : lock.generations()) {
      std::ranges::move(plan_layers(generation), std::back_inserter(m_groups));
      if (m_lock.stack.bytecode) {
        std::ranges::move(plan_bytecode_layers(generation), std::back_inserter(m_bytecode_groups));
      }
      m_generation_ends.emplace_back(m_groups.size(), m_bytecode_groups.size());
    }
    m_wheel_layers.resize(m_groups.size());
    std::vector<std::size_t> to_build;
    WheelGroup wheels;
    for (std::size_t i = 0; i < m_groups.size(); ++i) {
      if (auto layer = m_wheel_builder.find(m_groups[i])) {
        m_wheel_layers[i] = std::move(*layer);
      } else {
        to_build.push_back(i);
        wheels.insert(wheels.end(), m_groups[i].begin(), m_groups[i].end());
      }
    }
    say(fmt::format("building {} from {}; {} cached", count_of(to_build.size(), "layer"),
                    count_of(wheels.size(), "wheel"), m_groups.size() - to_build.size()));
    // The largest set the finishing time, so they start first.
    std::ranges::stable_sort(to_build, std::greater(),
                             [&](std::size_t i) { return total_size(m_groups[i]); });
    Progress progress("building layers", total_size(wheels));
    WheelGroup arriving;
    for (const std::size_t i : to_build) {
      std::ranges::move(add_wheel_step(lock, i, progress), std::back_inserter(arriving));
    }
    m_pipeline.add({}, [&](std::size_t) {
      m_base_ready.get();
      // With nothing to overlap, they are left to the end of the push.
      for (const Layer& layer :
           m_options.on_layer && !to_build.empty() ? m_parts.base.layers : std::vector<Layer>()) {
        m_options.on_layer(layer);
      }
    });
    add_bytecode_steps(lock, arriving);
    // A layer holds all its wheels open, and then all their bytecode.
    allow_open_files(2 * lock.packages.size());
    m_pipeline.run(lock);
  }

  void add_bytecode_steps(const Lock& lock, const WheelGroup& being_fetched) {
    const std::vector<WheelGroup>& groups = m_bytecode_groups;
    m_bytecode_layers.resize(groups.size());
    std::set<std::string_view> arriving;
    for (const LockedPackage& wheel : being_fetched) {
      arriving.insert(wheel.name);
    }
    for (std::size_t i = 0; i < groups.size(); ++i) {
      WheelGroup awaited = groups[i];
      std::erase_if(awaited,
                    [&](const LockedPackage& wheel) { return !arriving.contains(wheel.name); });
      m_pipeline.add(
          awaited, [&, i, group = groups[i], base_ready = m_base_ready](std::size_t rank) {
            base_ready.get();
            const BytecodeBuilder builder(m_python.value(), m_place, m_options.compression,
                                          m_options.offers, m_cache);
            if (auto layer = builder.find(group)) {
              m_bytecode_layers[i] = *layer;
              return;
            }
            OfferedParts parts = builder.offered_parts(group);
            parts.fetch(m_options.compression, m_cache);
            // Which wheels this needs was not known before the base was.
            fetch_wheels(lock, if_built(builder.needed(group, parts)), m_context);
            m_bytecode_layers[i] = builder.build(group, parts, m_pipeline.processors(), rank);
            announce(m_bytecode_layers[i], rank);
          });
    }
  }

  [[nodiscard]] std::optional<Revision> revision() const {
    if (m_options.commit) {
      return Revision{*m_options.commit};
    }
    return m_lock.parent ? find_revision(m_lock.stack.folder) : std::nullopt;
  }

  [[nodiscard]] Folders base_folders() const {
    Folders folders =
        m_installed.base ? Folders() : read_folders(m_parts.base.layers.at(0), m_cache);
    folders.merge(folders_of(m_installed));
    return folders;
  }

  const ProjectParts& add_upper_parts() {
    const Stack& stack = m_lock.stack;
    if (!m_options.parts && stack.target) {
      m_parts.probe = {build_gpu_layer(find_probe(stack, m_context.findings), m_cache)};
    }
    if (const auto layer = m_options.parts
                               ? std::nullopt
                               : fetch_cluster_layer(m_installed, m_cache, m_options.offers)) {
      m_parts.cluster = {*layer};
    }
    if (m_parts.project) {
      return *m_parts.project;
    }
    ProjectParts& project = m_parts.project.emplace(ProjectParts{.revision = revision()});
    if (!stack.copies.empty()) {
      const PhaseTimer timer(m_context.timings, "copy");
      // Before the layers: a file that changes meanwhile must make the image look stale, not fresh.
      project.copies_digest = digest_of_copies(stack, m_options.outputs, m_cache);
      project.copies = build_copy_layers(stack, base_folders(), m_options.outputs, m_cache);
    }
    return project;
  }

  /// From the bottom up. Engines share a layer only when all below it match, so NVIDIA's lie under
  /// all that depends on the version of Python, a parent's under its application's, and the
  /// user's files on top.
  std::vector<Layer> stack_layers(const ProjectParts& project) {
    std::vector<Layer> layers;
    const ImageEnvironment* inherited = m_lock.parent_environment();
    if (inherited == nullptr && m_installed.base && m_installed.base->has_environment) {
      layers.push_back(build_hiding_layer(m_cache));
    } else if (inherited != nullptr && !inherited->removed.empty()) {
      layers.push_back(build_removal_layer(*inherited, m_place.folders, m_cache));
    }
    std::size_t wheel = 0;
    for (; wheel < m_generation_ends.at(0).first && m_groups[wheel].size() == 1 &&
           is_nvidia(m_groups[wheel][0]);
         ++wheel) {
      layers.push_back(m_wheel_layers[wheel]);
    }
    append(layers, m_parts.conda);
    if (inherited == nullptr) {
      layers.push_back(build_environment_layer(ImagePython::of(m_installed), m_cache));
    }
    append(layers, m_parts.probe);
    append(layers, m_parts.cluster);
    std::size_t bytecode = 0;
    for (const auto& [wheels_end, bytecode_end] : m_generation_ends) {
      while (wheel < wheels_end) {
        layers.push_back(m_wheel_layers[wheel++]);
      }
      while (bytecode < bytecode_end) {
        layers.push_back(m_bytecode_layers[bytecode++]);
      }
    }
    layers.push_back(build_lock_layer(m_lock, m_installed,
                                      m_options.commit ? revision() : project.revision, m_cache));
    append(layers, project.copies);
    if (const std::size_t count = m_parts.base.layers.size() + layers.size(); count > most_layers) {
      m_context.findings.push_back(
          {"too-many-layers", Severity::warning, "",
           fmt::format("the image has {} layers, and Docker runs at most {}", count, most_layers),
           "use a base with fewer, or fewer [[copy]] sections"});
    }
    return layers;
  }

  const Lock& m_lock;
  const BuildOptions& m_options;
  const Context& m_context;
  const Cache& m_cache;
  InstallPlace m_place;
  WheelLayerBuilder m_wheel_builder;

  /// These three, and the findings, belong to m_base_ready until it is ready.
  Lock m_installed;
  ImageParts m_parts;
  std::optional<PythonRuntime> m_python;
  std::shared_future<void> m_base_ready;

  std::vector<WheelGroup> m_groups;
  std::vector<WheelGroup> m_bytecode_groups;
  /// Where each ancestor's groups end in those two, and then the stack's own.
  std::vector<std::pair<std::size_t, std::size_t>> m_generation_ends;
  std::vector<Layer> m_wheel_layers;
  std::vector<Layer> m_bytecode_layers;
  Pipeline m_pipeline;
};

}  // namespace

BuiltImage assemble_image(const Lock& lock, std::vector<LockedPackage> wheels,
                          const BuildOptions& options, const Context& context) {
  return ImageAssembler(lock, std::move(wheels), options, context).run();
}

ImageParts make_image_parts(const Lock& lock, const BuildOptions& options, const Context& context) {
  return ImageAssembler(lock, lock.packages, options, context).parts();
}

}  // namespace stackpin
