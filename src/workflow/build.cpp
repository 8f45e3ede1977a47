#include "workflow/build.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include <span>
#include "formats/lock_format.hpp"
#include "image/bundle.hpp"
#include "image/revision.hpp"
#include "proof/cosign.hpp"
#include "registry/offers.hpp"
#include "registry/output.hpp"
#include "registry/push.hpp"
#include "util/date.hpp"
#include "util/sha256.hpp"
#include "workflow/attest.hpp"
#include "workflow/build_image.hpp"
#include "workflow/cells.hpp"
#include "workflow/image_names.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

BuildResult::PlatformImage describe_image(const Image& image) {
  BuildResult::PlatformImage entry = {.platform = image.platform, .size = image.size()};
  for (const Layer& layer : image.layers) {
    entry.layers.push_back({"sha256:" + layer.digest, layer.description, layer.size});
  }
  return entry;
}

/// Those that rest on another image's record, in whole or in part. A base's own are pinned.
std::vector<Layer> borrowed_layers(const BuiltImage& built) {
  std::vector<Layer> layers;
  std::ranges::copy_if(std::span(built.image.layers).subspan(built.base.foreign_layers()),
                       std::back_inserter(layers), &Layer::is_borrowed);
  return layers;
}

class Builder {
 public:
  explicit Builder(const BuildRequest& request) : m_request(request), m_options(request.options) {}

  /// Makes `cells` the bundle's own stack if there is none.
  void open_bundle(const std::string& path, std::vector<StackSource>& cells,
                   const Context& context) {
    if (cells.size() > 1) {
      throw Error(Exit::bad_input, "a bundle holds one cell of a matrix",
                  "choose it with --cell, or leave out the stack");
    }
    const PhaseTimer timer(context.timings, "bundle");
    Bundle& bundle = m_bundle.emplace(read_bundle(path, context.cache()));
    m_options.outputs.emplace_back(path);
    if (cells.empty()) {
      cells.push_back({{.stack = bundle.lock.stack}, path});
      cells[0].store =
          std::make_shared<LockStore>(path, std::nullopt, path, std::set<std::string>());
      return;
    }
    const LockFile own = matching_lock(cells[0]);
    if (!std::ranges::equal(own.platforms, bundle.lock.platforms, {}, format_lock_file,
                            format_lock_file)) {
      throw Error(Exit::no,
                  fmt::format("{} is a bundle of another lock than {}", path, cells[0].lock_name()),
                  "write the bundle again, or leave out the stack to build the bundle's own");
    }
    bundle.lock = own;
    for (ImageParts& parts : bundle.parts) {
      parts.project.reset();
    }
  }

  /// Before any work, and so that no cell's image takes the place of another's.
  void check_destinations(const std::vector<StackSource>& cells) {
    std::map<std::string, std::string> owners;
    const auto claim = [&](const std::string& place, const Cell& cell) {
      if (const std::string& owner = owners.try_emplace(place, cell.name).first->second;
          owner != cell.name) {
        throw Error(Exit::bad_input,
                    fmt::format("the cells {} and {} would both be {}", owner, cell.name, place),
                    "put {matrix.cell} in it, or choose one with --cell");
      }
    };
    for (const StackSource& source : cells) {
      static_cast<void>(cache_images(source, {}));
      for (const ImageReference& name : names_of(source)) {
        claim(name.str(), source.cell);
      }
      for (const Output& output : outputs_of(source)) {
        if (std::error_code absent;
            fs::equivalent(output.path, m_request.bundle.value_or(""), absent)) {
          throw Error(Exit::bad_input,
                      fmt::format("{} is the bundle itself", fs::path(output.path).string()),
                      "choose another with -o");
        }
        m_options.outputs.push_back(output.path);
        if (output.format == Output::Format::tar) {
          claim(output.path, source.cell);
        }
      }
    }
  }

  void build(const StackSource& source, Report& report, const Context& context) {
    BuildResult& result = report.result.emplace<BuildResult>();
    const LockFile file = lock_of(source, report, result, context);
    if (!m_options.base_only) {
      note_if_unaudited(source, file, context.findings);
    }
    const std::vector<Lock> locks =
        m_request.platform ? std::vector{file.for_platform(m_request.platform)} : file.platforms;
    const ImageNames names = names_of(source);
    ImageNames all_names = names;
    // The tag stands for the stack as its file has it.
    if (!m_options.base_only && !m_options.base && locks[0].stack.mode == source.stack.mode) {
      std::ranges::copy(release_names(source, m_request.tags, locks[0]),
                        std::back_inserter(all_names));
    }
    const std::vector<Output> outputs = outputs_of(source);
    BuildOptions options = m_options;
    // The SBOM lists what each wheel has inside it.
    options.needs_all_wheels = m_request.attest;
    const Cache& cache = context.cache();
    std::optional<Pusher> pusher;
    if (m_request.push) {
      pusher.emplace(all_names, cache);
    }
    // Under --strict, a warning that is yet to come may forbid the push.
    if (pusher && !report.strict) {
      options.on_layer = [&target = *pusher](const Layer& layer) { target.push_layer(layer); };
    }

    result.name = names[0].str();
    result.has_several_platforms = locks.size() > 1;
    const std::string started = format_time(std::time(nullptr));
    ImageSet set;
    std::vector<BuiltImage> built;
    for (const Lock& lock : locks) {
      options.offers = offers_of(cache_images(source, all_names), lock.stack.platform,
                                 name_of(options.format), cache);
      if (m_bundle) {
        options.parts = m_bundle->parts.at(
            static_cast<std::size_t>(file.find(lock.stack.platform) - file.platforms.data()));
      }
      set.images.push_back(built.emplace_back(build_image(lock, options, context)).image);
      result.images.push_back(describe_image(set.images.back()));
      result.borrowed_layers += borrowed_layers(built.back()).size();
    }
    result.digest = set.digest();
    result.packages = m_options.base_only ? PackageVersions() : locks[0].versions();
    if (all_names.size() > names.size()) {
      result.release_tag = all_names.back().tag;
      result.release_name = m_request.push || m_request.load ? all_names.back().str() : "";
    }
    if (report.strict && report.status() != Exit::yes) {
      result.held = BuildResult::Held::by_strict;
      return;
    }

    result.held = has_destination() ? BuildResult::Held::no : BuildResult::Held::no_destination;
    for (const Output& output : outputs) {
      const PhaseTimer timer(context.timings, "write");
      output.write(set, names, cache);
      result.written.push_back(output.path);
    }
    if (pusher) {
      const PhaseTimer timer(context.timings, "push");
      pusher->finish(set);
      result.pushed_bytes = pusher->bytes_sent();
    }
    if (m_request.attest) {
      result.attached = attest_build(built, all_names, provenance_of(source, locks, built, started),
                                     m_request.key, context);
    }
    if (m_request.load) {
      const PhaseTimer timer(context.timings, "load");
      const Engine engine = Engine::find(context.engine);
      const std::uint64_t bytes = load_image(engine, set.native(), all_names, cache);
      result.loaded = {engine.name(), bytes};
    }
  }

  void save_new_locks() { m_locker.save(); }

 private:
  [[nodiscard]] bool has_destination() const {
    return m_request.push || m_request.load || !m_request.outputs.empty();
  }

  [[nodiscard]] CacheImages cache_images(const StackSource& source, const ImageNames& names) const {
    if (m_request.no_cache_from || m_bundle) {
      return {};
    }
    CacheImages images = {m_request.push ? names : ImageNames()};
    for (const std::string& text : m_request.cache_from) {
      // With no tag, it is what a build of this cell would have pushed.
      const ImageReference given = ImageReference::parse(fill_from_cell(text, source.cell));
      images.named.push_back(given.digest.empty() ? image_names(source, {text}, "latest").at(0)
                                                  : given);
    }
    return images;
  }

  [[nodiscard]] OrderedJson provenance_of(const StackSource& source, const std::vector<Lock>& locks,
                                          const std::vector<BuiltImage>& built,
                                          const std::string& started) const {
    OrderedJson parameters = {{"stack", source.stack.name},
                              {"cell", source.cell.name},
                              {"frozen", m_options.frozen},
                              {"base_only", m_options.base_only},
                              {"bundle", m_bundle.has_value()}};
    std::vector<Lock> installed;
    for (std::size_t i = 0; i < locks.size(); ++i) {
      parameters["locks"][std::string(locks[i].stack.platform.name)] =
          digest_of(format_lock_file(locks[i]));
      installed.push_back(built[i].installed);
      for (const Layer& layer : borrowed_layers(built[i])) {
        parameters["borrowed_layers"].push_back("sha256:" + layer.digest);
      }
    }
    // A shipped stack, or a bundle's own, comes from no checkout.
    const bool is_in_a_folder =
        fs::is_regular_file(source.file_argument()) && source.argument != m_request.bundle;
    const auto revision = is_in_a_folder ? find_revision(source.stack.folder) : std::nullopt;
    if (m_options.commit || revision) {
      parameters["commit"] = m_options.commit.value_or(revision.value_or(Revision()).commit);
      parameters["uncommitted_changes"] = revision && revision->has_uncommitted_changes;
    }
    return describe_build(installed, parameters, started);
  }

  /// In a mode that looks for the newest, only the image records what was found.
  LockFile lock_of(StackSource source, const Report& report, BuildResult& result,
                   const Context& context) {
    if (m_bundle) {
      return m_bundle->lock;
    }
    if (m_options.frozen) {
      return matching_lock(source);
    }
    if (const Mode mode = m_request.mode.value_or(source.stack.mode); mode != Mode::pinned) {
      source.stack = source.in_mode(mode);
      LockUpdate update = m_locker.lock(source, context);
      result.changes = std::move(update.changes);
      return std::move(update.lock);
    }
    LockFile lock = m_locker.lock_if_missing(source, context);
    // With the lock in place, a second try would not see its warnings, and would pass.
    if (report.strict && report.status() != Exit::yes) {
      m_locker.unstage(source);
    }
    // No image leaves with pins that an interrupted run would lose.
    if (source.cell.name.empty() || has_destination()) {
      save_new_locks();
    }
    return lock;
  }

  [[nodiscard]] std::vector<Output> outputs_of(const StackSource& source) const {
    std::vector<Output> outputs;
    for (const std::string& text : m_request.outputs) {
      outputs.push_back(Output::parse(fill_from_cell(text, source.cell)));
    }
    return outputs;
  }

  [[nodiscard]] ImageNames names_of(const StackSource& source) const {
    ImageNames names = image_names(
        source, m_request.tags, m_options.base_only && m_request.tags.empty() ? "base" : "latest");
    for (const ImageReference& name : names) {
      if (m_request.push && name.registry.empty() && !contains(name.repository, "/")) {
        throw Error(
            Exit::bad_input, fmt::format("the name {} does not say where to push", name.str()),
            fmt::format("write -t REGISTRY/{0}, or -t USER/{0} for Docker Hub", name.str()));
      }
    }
    return names;
  }

  const BuildRequest& m_request;
  BuildOptions m_options;
  std::optional<Bundle> m_bundle;
  Locker m_locker{{}};
};

}  // namespace

void build_cells(std::vector<StackSource> cells, const BuildRequest& request, Report& report,
                 const Context& context) {
  Builder builder(request);
  if (request.key) {
    require_signing_key(*request.key);
  }
  if (request.bundle) {
    builder.open_bundle(*request.bundle, cells, context);
  }
  builder.check_destinations(cells);
  static_cast<void>(Engine::candidates(context.engine));
  for_each_cell(cells, report, context,
                [&](const StackSource& source, Report& part, const Context& of_cell) {
                  builder.build(source, part, of_cell);
                });
  builder.save_new_locks();
}

}  // namespace stackpin
