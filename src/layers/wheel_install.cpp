#include "layers/wheel_install.hpp"

#include <fmt/core.h>

#include "binary/bytes.hpp"

namespace stackpin {
namespace {

constexpr std::string_view shebang_placeholder = "#!python";

bool is_versioned_python(std::string_view name) {
  constexpr std::string_view prefix = "python3.";
  return name.starts_with(prefix) && parse_unsigned(name.substr(prefix.size()));
}

/// lib/python3.X is a link in the image, and a folder of that name in a later layer would hide it.
std::string through_version_link(const std::string& path) {
  for (const std::string& real : {paths::library, paths::headers}) {
    const std::size_t name_start = real.rfind('/') + 1;
    const std::size_t name_end = std::min(path.find('/', name_start), path.size());
    if (path.starts_with(real) &&
        is_versioned_python(path.substr(name_start, name_end - name_start))) {
      return real + path.substr(name_end);
    }
  }
  return path;
}

void refuse_if_reserved(const std::string& path, const InstallPlace& place) {
  if (path.size() > place.site_packages.size() && path.starts_with(place.site_packages)) {
    return;
  }
  const std::string name = fs::path(path).filename();
  const bool is_interpreter = path == place.scripts() + "/" + name &&
                              (name == "python" || name == "python3" || is_versioned_python(name));
  if (is_interpreter || (place.site_packages + "/").starts_with(path + "/") ||
      path == place.prefix() + "/pyvenv.cfg" || path == place.scripts()) {
    throw malformed(fmt::format("it would replace {}, which the environment needs", path));
  }
}

RecordRow record_row(const Sha256& hash, std::uint64_t size) {
  return {"sha256=" + hash.base64url(), std::to_string(size)};
}

class Installation {
 public:
  Installation(const Wheel& wheel, const InstallPlace& place, FileTree& tree)
      : m_wheel(wheel), m_place(place), m_tree(tree), m_declared(wheel.record()) {}

  void run() {
    for (const WheelFile& file : m_wheel.files()) {
      install(file);
    }
    for (const EntryPoint& entry : m_wheel.entry_points()) {
      generate(m_place.scripts() + "/" + entry.name, launcher_script(entry, m_place.python), true);
    }
    const std::string dist_info = m_place.site_packages + "/" + m_wheel.dist_info();
    generate(dist_info + "/INSTALLER", "stackpin\n", false);
    note(dist_info + "/RECORD", {});
    m_tree.add_file(dist_info + "/RECORD", format_record(m_installed));
  }

 private:
  [[nodiscard]] std::string destination(const WheelFile& file) const {
    switch (file.scheme) {
      case Scheme::library:
        return m_place.site_packages + "/" + file.path;
      case Scheme::scripts:
        return m_place.scripts() + "/" + file.path;
      case Scheme::headers:
        return m_place.headers() + "/" + m_wheel.name() + "/" + file.path;
      case Scheme::data:
        break;
    }
    const std::string top = file.path.substr(0, file.path.find('/'));
    // Such as /usr/local/man, which a folder of that name would replace.
    if (const auto link = m_place.folders.find(m_place.prefix() + "/" + top);
        link != m_place.folders.end() && !link->second.link.empty()) {
      return link->second.link + file.path.substr(top.size());
    }
    const std::string path = m_place.prefix() + "/" + file.path;
    return m_place.site_packages == paths::site_packages ? through_version_link(path) : path;
  }

  void install(const WheelFile& file) {
    const std::string path = destination(file);
    const bool is_script = file.scheme == Scheme::scripts;
    if (file.is_folder()) {
      m_tree.add_folder(path);
    } else if (is_script && has_placeholder(*file.member)) {
      const std::string script = m_wheel.zip().read(*file.member);
      const std::size_t line_end = std::min(script.find('\n'), script.size());
      generate(path, "#!" + m_place.python + script.substr(line_end), true);
    } else {
      note(path, declared_row(*file.member));
      m_tree.add_member(path, m_wheel.zip(), *file.member, is_script || file.member->executable);
    }
  }

  /// Scripts can be large programs, so this keeps only the first bytes.
  [[nodiscard]] bool has_placeholder(const ZipMember& member) const {
    std::string start;
    m_wheel.zip().stream(member, [&](std::string_view piece) {
      start += piece.substr(0, shebang_placeholder.size() - start.size());
    });
    return start == shebang_placeholder;
  }

  /// The wheel's own row where it has one, which spares hashing every file a third time.
  [[nodiscard]] RecordRow declared_row(const ZipMember& member) const {
    const auto row = m_declared.find(member.name);
    if (row != m_declared.end() && !row->second.hash.empty() &&
        row->second.size == std::to_string(member.size)) {
      return row->second;
    }
    Sha256 hash;
    m_wheel.zip().stream(member, [&](std::string_view piece) { hash.update(piece); });
    return record_row(hash, member.size);
  }

  void generate(const std::string& path, std::string content, bool executable) {
    Sha256 hash;
    hash.update(content);
    note(path, record_row(hash, content.size()));
    m_tree.add_file(path, std::move(content), executable);
  }

  void note(const std::string& path, RecordRow row) {
    refuse_if_reserved(path, m_place);
    m_installed[fs::path(path).lexically_relative(m_place.site_packages)] = std::move(row);
  }

  const Wheel& m_wheel;
  const InstallPlace& m_place;
  FileTree& m_tree;
  Record m_declared;
  Record m_installed;
};

}  // namespace

void install_wheel(const Wheel& wheel, const InstallPlace& place, FileTree& tree) {
  Installation(wheel, place, tree).run();
}

std::string launcher_script(const EntryPoint& entry, const std::string& python) {
  return fmt::format(R"(#!{}
import sys

from {} import {}

if __name__ == "__main__":
    sys.exit({}())
)",
                     python, entry.module, split(entry.function, '.')[0], entry.function);
}

}  // namespace stackpin
