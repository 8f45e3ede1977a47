#pragma once

#include <functional>
#include <string>
#include <vector>

#include "util/process.hpp"

namespace stackpin {

/// Docker or Podman, driven through its command line so that the user's contexts and remote
/// engines work as they do at the prompt.
class Engine {
 public:
  /// The engine named by `wanted` or STACKPIN_ENGINE, or else the first that answers.
  static Engine find(const std::string& wanted);

  /// The engines that find() would try. Throws if `wanted` names none.
  static Strings candidates(const std::string& wanted);

  /// Those candidates that are installed, whether or not they answer.
  static std::vector<Engine> installed(const std::string& wanted);

  [[nodiscard]] const std::string& name() const { return m_name; }

  /// Loads the image archive that `write_archive` streams.
  void load(const std::function<void(const File&)>& write_archive) const;

  /// Gives the image's ID, and throws unless the engine has it. Nothing is ever pulled.
  std::string require_image(const std::string& image) const;  // NOLINT(modernize-use-nodiscard)

  [[nodiscard]] bool has_image(const std::string& image) const;

  /// `pulled` is from a registry under that very name. containerd's store gives every image a
  /// digest under its own name, so there the origin is `untold`, and shows only in what it saves.
  enum class Origin : std::uint8_t { absent, built, pulled, untold };

  [[nodiscard]] Origin origin_of(const std::string& image) const;

  /// Takes an image from its registry, with the engine's own logins.
  void pull(const std::string& image, bool may_use_plain_http) const;

  /// Its names in registries, each with a digest.
  [[nodiscard]] Strings digests_of(const std::string& image) const;

  /// The name of the machine that runs its containers, and that machine's kernel.
  [[nodiscard]] Strings host() const;

  /// Its diff IDs. Empty if there is no such image.
  [[nodiscard]] Strings layers_of(const std::string& image) const;

  /// Empty if the image has no such label.
  [[nodiscard]] std::string label_of(const std::string& image, const std::string& name) const;

  /// The diff IDs of each image that it has. Empty for an engine whose load needs every layer.
  [[nodiscard]] std::vector<Strings> layer_chains() const;

  /// Removes a name, and the image if that was its last. It runs after Ctrl-C too.
  void remove_image(const std::string& image) const;

  /// For a container that runs as root, with the network and our proxies.
  static Strings flags_for_apt();

  /// Runs `command` with those, and saves the container as `result` if it succeeds.
  [[nodiscard]] ProcessResult run_and_commit(const std::string& image, const Strings& command,
                                             const std::function<void(const File&)>& feed,
                                             const std::string& result) const;

  /// Passes the image's archive to `sink`.
  void save(const std::string& image, const ByteSink& sink) const;

  /// Runs `command` in a new container, which is gone when this returns. It has no network unless
  /// `flags` give it one.
  [[nodiscard]] ProcessResult run_in(const std::string& image, const Strings& flags,
                                     Command command) const;

 private:
  explicit Engine(std::string name) : m_name(std::move(name)) {}

  std::string m_name;
};

}  // namespace stackpin
