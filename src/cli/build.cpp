#include "workflow/build.hpp"
#include "cli/cells.hpp"
#include "cli/command.hpp"
#include "model/base_reference.hpp"
#include "util/environment.hpp"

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
    options.optional_argument("STACK", m_stack, "A stack file, or the name of a shipped stack");
    m_cells.declare(options);
    options.repeatable("-t,--tag", "REF", m_request.tags,
                       "The image's name (default: NAME:latest)");
    options.flag("--load", m_request.load, "Load the image into Docker or Podman");
    options.flag("--push", m_request.push, "Send it to the registry that each name has");
    options.flag("--attest", m_request.attest,
                 "Attach the SBOM and the provenance to what is pushed");
    options.option("--key", "K", m_request.key, "Sign those with this key of cosign's");
    options.repeatable("-o,--output", "OUT", m_request.outputs, "Write it to oci:DIR or tar:FILE");
    options.option("--bundle", "FILE", m_request.bundle,
                   "Take every input from this bundle; STACK may be left out");
    options.option("--base", "REF", m_request.options.base,
                   "Build on this, in place of the lock's base");
    options.option("--platform", "P", m_platform, "Build one of the lock's platforms alone");
    options.engine();
    options.option("--mode", "M", m_mode,
                   "pinned (the lock alone), or stable or nightly (the newest that fits)");
    options.option("--commit", "ID", m_request.options.commit,
                   "Record this commit in the image's manifest");
    options.flag("--frozen", m_request.options.frozen,
                 "Refuse a missing lock, or anything that differs from it");
    options.flag("--base-only", m_request.options.base_only, "Build the base alone, as NAME:base");
    options.repeatable("--cache-from", "REF", m_request.cache_from,
                       "Also take unchanged layers from this image");
    options.flag("--no-cache-from", m_request.no_cache_from,
                 "Take no layer from a registry, not even from the tag");
    options.option("--compression", "C", m_format,
                   "gzip (the default), zstd, or estargz for lazy pulls");
    options.flag("--single-member", m_single_member, "Write each layer as one gzip member (slow)");
    options.positive_number("-j,--jobs", "N", m_request.options.jobs, "Layers to build at once");
  }

  void run(Report& report, const Context& context) override {
    check_options();
    const std::vector<StackSource> cells =
        m_stack ? m_cells.open(*m_stack) : std::vector<StackSource>();
    BuildOptions& options = m_request.options;
    options.compression = m_single_member ? Compression::single_member : Compression::splice;
    options.format = parse_if_given(m_format, parse_layer_format).value_or(LayerFormat::gzip);
    options.base = parse_if_given(options.base, parse_base_option);
    m_request.platform = parse_if_given(m_platform, Platform::parse);
    m_request.mode = parse_if_given(m_mode, parse_mode);
    if (options.frozen && m_request.mode.value_or(Mode::pinned) != Mode::pinned) {
      throw Error(Exit::bad_input,
                  "--frozen takes the lock alone, and so cannot look for the newest",
                  "leave out one of --frozen and --mode");
    }
    options.frozen = options.frozen || m_request.mode == Mode::pinned || m_request.bundle;
    build_cells(cells, m_request, report, context);
  }

 private:
  void check_options() const {
    const auto refuse_if = [](bool holds, const char* message, const char* hint) {
      if (holds) {
        throw Error(Exit::bad_input, message, hint);
      }
    };
    refuse_if(!m_stack && !m_request.bundle, "STACK is required", "see `stackpin build --help`");
    refuse_if(m_request.attest && !m_request.push,
              "--attest attaches records to an image in a registry", "add --push");
    refuse_if(m_request.key && !m_request.attest, "--key signs the records of --attest",
              "add --attest");
    refuse_if(m_request.bundle &&
                  (m_request.options.base || (m_mode && parse_mode(*m_mode) != Mode::pinned)),
              "a bundle holds one base and one set of versions", "leave out --base and --mode");
    refuse_if(m_single_member && m_format && parse_layer_format(*m_format) != LayerFormat::gzip,
              "--single-member is a form of gzip",
              "leave out one of --single-member and --compression");
    refuse_if(!m_request.cache_from.empty() && (m_request.no_cache_from || m_request.bundle),
              "with --no-cache-from or --bundle, no layer is taken from a registry",
              "leave out --cache-from");
    if (!m_stack) {
      m_cells.refuse("a bundle");
    }
  }

  std::optional<std::string> m_stack;
  CellOptions m_cells;
  std::optional<std::string> m_platform;
  std::optional<std::string> m_mode;
  std::optional<std::string> m_format;
  bool m_single_member = false;
  BuildRequest m_request;
};

}  // namespace

std::unique_ptr<Subcommand> make_build_command() {
  return std::make_unique<BuildCommand>();
}

}  // namespace stackpin
