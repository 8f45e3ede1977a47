#include "workflow/build_image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "cli/cells.hpp"
#include "cli/command.hpp"
#include "engine/engine.hpp"
#include "model/base_reference.hpp"
#include "oci/layer_list.hpp"
#include "registry/output.hpp"
#include "registry/push.hpp"
#include "util/console.hpp"
#include "util/environment.hpp"
#include "workflow/image_names.hpp"
#include "workflow/locking.hpp"

namespace stackpin {
namespace {

/// A path on the command line starts at the current folder, not the stack file's.
std::string parse_base_option(const std::string& text) {
  const BaseReference base = BaseReference::parse(text);
  return base.kind == BaseReference::Kind::archive
             ? text.substr(0, 4) + fs::absolute(expand_home(base.name)).string()
             : text;
}

class BuildCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.stack_argument(m_stack);
    m_cells.declare(options);
    options.repeatable("-t,--tag", "REF", m_tags, "The image's name (default: NAME:latest)");
    options.flag("--load", m_load, "Load the image into Docker or Podman");
    options.flag("--push", m_push, "Send it to the registry that each name has");
    options.repeatable("-o,--output", "OUT", m_outputs, "Write it to oci:DIR or tar:FILE");
    options.option("--base", "REF", m_options.base, "Build on this, in place of the lock's base");
    options.option("--platform", "P", m_platform, "Build one of the lock's platforms alone");
    options.engine();
    options.option("--mode", "M", m_mode,
                   "pinned (the lock alone), or stable or nightly (the newest that fits)");
    options.option("--commit", "ID", m_options.commit,
                   "Record this commit in the image's manifest");
    options.flag("--frozen", m_options.frozen,
                 "Refuse a missing lock, or anything that differs from it");
    options.flag("--base-only", m_options.base_only, "Build the base alone, as NAME:base");
    options.flag("--single-member", m_single_member, "Write each layer as one gzip member (slow)");
    options.positive_number("-j,--jobs", "N", m_options.jobs, "Layers to build at once");
  }

  void run(Report& report, const Context& context) override {
    const std::vector<StackSource> cells = m_cells.open(m_stack);
    check_destinations(cells);
    static_cast<void>(Engine::candidates(context.engine));
    m_options.compression = m_single_member ? Compression::single_member : Compression::splice;
    if (m_options.base) {
      m_options.base = parse_base_option(*m_options.base);
    }
    const auto platform = m_platform ? std::optional(Platform::parse(*m_platform)) : std::nullopt;
    const auto mode = m_mode ? std::optional(parse_mode(*m_mode)) : std::nullopt;
    if (m_options.frozen && mode.value_or(Mode::pinned) != Mode::pinned) {
      throw Error(Exit::bad_input,
                  "--frozen takes the lock alone, and so cannot look for the newest",
                  "leave out one of --frozen and --mode");
    }
    m_options.frozen = m_options.frozen || mode == Mode::pinned;
    Locker locker({});
    for_each_cell(cells, report, context,
                  [&](const StackSource& source, Report& part, const Context& of_cell) {
                    const LockFile file =
                        lock_of(source, mode.value_or(source.stack.mode), locker, part, of_cell);
                    build(source,
                          platform ? std::vector{file.for_platform(platform)} : file.platforms,
                          part, of_cell);
                  });
    locker.save();
  }

 private:
  /// In a mode that looks for the newest, only the image records what was found.
  LockFile lock_of(StackSource source, Mode mode, Locker& locker, Report& report,
                   const Context& context) const {
    if (m_options.frozen) {
      return matching_lock(source);
    }
    if (mode == Mode::pinned) {
      LockFile lock = locker.lock_if_missing(source, context);
      // No image leaves with pins that an interrupted run would lose.
      if (source.cell.name.empty() || m_push || m_load || !m_outputs.empty()) {
        locker.save();
      }
      return lock;
    }
    source.stack = source.in_mode(mode);
    const LockUpdate update = locker.lock(source, context);
    for (const std::string& change : update.changes) {
      report.summary += fmt::format("against the lock: {}\n", change);
    }
    return update.lock;
  }

  void build(const StackSource& source, const std::vector<Lock>& locks, Report& report,
             const Context& context) const {
    const ImageNames names = names_of(source);
    ImageNames all_names = names;
    // The tag stands for the stack as its file has it.
    if (!m_options.base_only && !m_options.base && locks[0].stack.mode == source.stack.mode) {
      std::ranges::copy(release_names(source, m_tags, locks[0]), std::back_inserter(all_names));
    }
    const std::vector<Output> outputs = outputs_of(source);
    BuildOptions options = m_options;
    const Cache& cache = context.cache();
    std::optional<Pusher> pusher;
    if (m_push) {
      pusher.emplace(all_names, cache);
    }
    // Under --strict, a warning that is yet to come may keep the image at home.
    if (pusher && !report.strict) {
      options.on_layer = [&target = *pusher](const Layer& layer) { target.push_layer(layer); };
    }
    ImageSet set;
    for (const Lock& lock : locks) {
      const Image& image = set.images.emplace_back(build_image(lock, options, context));
      report.summary +=
          fmt::format("built {} ({}{}, {})\n", names[0].str(),
                      locks.size() > 1 ? fmt::format("{}, ", image.platform.name) : "",
                      count_of(image.layers.size(), "layer"), human_size(image.size()));
    }
    report.packages = m_options.base_only ? PackageVersions() : locks[0].versions();
    report.values = {{"digest", set.digest()}, {"image", names[0].str()}};
    report.json_members["layers"] = layers_as_json(set);
    if (all_names.size() > names.size()) {
      report.values["tag"] = all_names.back().tag;
      report.summary +=
          m_push || m_load ? fmt::format("also named {}\n", all_names.back().str()) : "";
    }
    report.summary += set.digest() + "\n";
    if (report.strict && report.status() != Exit::yes) {
      report.summary += "--strict: it has warnings, so it is only in the cache\n";
      return;
    }

    for (const Output& output : outputs) {
      const PhaseTimer timer(report.timings, "write");
      output.write(set, names, cache);
      report.summary += fmt::format("wrote {}\n", output.path.string());
    }
    if (pusher) {
      const PhaseTimer timer(report.timings, "push");
      pusher->finish(set);
      report.counts["pushed_bytes"] = pusher->bytes_sent();
      report.summary +=
          fmt::format("pushed, sending {} of layers\n", human_size(pusher->bytes_sent()));
    }
    if (m_load) {
      const PhaseTimer timer(report.timings, "load");
      const Engine engine = Engine::find(context.engine);
      const std::uint64_t sent = report.counts["loaded_bytes"] =
          load_image(engine, set.native(), all_names, cache);
      report.summary +=
          fmt::format("loaded into {}, sending {} of layers\n", engine.name(), human_size(sent));
    } else if (outputs.empty() && !m_push) {
      report.summary += "it is only in the cache: add --load, --push, -o tar:FILE or -o oci:DIR\n";
    }
  }

  [[nodiscard]] std::vector<Output> outputs_of(const StackSource& source) const {
    std::vector<Output> outputs;
    for (const std::string& text : m_outputs) {
      outputs.push_back(Output::parse(fill_from_cell(text, source.cell)));
    }
    return outputs;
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
      for (const ImageReference& name : names_of(source)) {
        claim(name.str(), source.cell);
      }
      for (const Output& output : outputs_of(source)) {
        m_options.outputs.push_back(output.path);
        if (output.format == Output::Format::tar) {
          claim(output.path, source.cell);
        }
      }
    }
  }

  [[nodiscard]] ImageNames names_of(const StackSource& source) const {
    ImageNames names =
        image_names(source, m_tags, m_options.base_only && m_tags.empty() ? "base" : "latest");
    for (const ImageReference& name : names) {
      if (m_push && name.registry.empty() && !contains(name.repository, "/")) {
        throw Error(
            Exit::bad_input, fmt::format("the name {} does not say where to push", name.str()),
            fmt::format("write -t REGISTRY/{0}, or -t USER/{0} for Docker Hub", name.str()));
      }
    }
    return names;
  }

  std::string m_stack;
  Strings m_tags;
  Strings m_outputs;
  std::optional<std::string> m_platform;
  std::optional<std::string> m_mode;
  CellOptions m_cells;
  bool m_load = false;
  bool m_push = false;
  bool m_single_member = false;
  BuildOptions m_options;
};

}  // namespace

std::unique_ptr<Subcommand> make_build_command() {
  return std::make_unique<BuildCommand>();
}

}  // namespace stackpin
