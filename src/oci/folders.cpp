#include "oci/folders.hpp"

#include <algorithm>

namespace stackpin {

std::size_t depth_of(std::string_view path) {
  return static_cast<std::size_t>(std::ranges::count(path, '/'));
}

Folder usual_folder(const std::string& path) {
  if (path == "/tmp" || path == "/var/tmp") {
    return {01777};
  }
  return {path == "/root" ? 0700U : 0755U};
}

Folders folders_of(const Lock& lock) {
  if (lock.base) {
    return lock.base->folders;
  }
  Folders folders;
  for (const std::string& path : split_words(
           "/etc /etc/ld.so.conf.d /etc/profile.d /etc/ssl /etc/ssl/certs /home /media /mnt /opt "
           "/root /run /srv /tmp /usr /usr/bin /usr/include /usr/lib /usr/lib64 /usr/local "
           "/usr/local/bin /usr/local/etc /usr/local/include /usr/local/lib /usr/local/sbin "
           "/usr/local/share /usr/local/src /usr/sbin /usr/share /usr/src /var /var/cache /var/lib "
           "/var/log /var/opt /var/tmp")) {
    folders[path] = usual_folder(path);
  }
  for (const std::string link : {"/bin", "/lib", "/lib64", "/sbin"}) {
    folders[link].link = "/usr" + link;
  }
  return folders;
}

std::string follow_links(const Folders& folders, const std::string& path) {
  std::string reached;
  for (const std::string& step : split_words(path, "/")) {
    reached += "/" + step;
    if (const auto found = folders.find(reached);
        found != folders.end() && !found->second.link.empty()) {
      reached = found->second.link;
    }
  }
  return reached;
}

}  // namespace stackpin
