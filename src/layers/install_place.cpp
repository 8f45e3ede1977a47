#include "layers/install_place.hpp"

#include <fmt/core.h>

namespace stackpin {

InstallPlace InstallPlace::of(const Lock& lock) {
  const ImageEnvironment* environment = lock.parent_environment();
  if (environment == nullptr || !lock.base) {
    return {};
  }
  InstallPlace place = {environment->python, environment->site_packages};
  const Folders& known = lock.base->folders;
  for (const auto& [path, folder] : known) {
    if (path.starts_with(place.prefix() + "/")) {
      place.folders[path] = folder;
    }
  }
  // The lock has only the top levels. A deeper folder is taken to be like the one above it.
  for (const std::string& leaf : {place.site_packages, place.scripts()}) {
    std::string path;
    Folder folder;
    for (const std::string& step : split_words(leaf, "/")) {
      path += "/" + step;
      folder = place.folders[path] =
          known.contains(path) ? known.at(path) : Folder{.owner = folder.owner};
    }
  }
  // Our own link from lib64 to lib is no reason for another layer.
  std::erase_if(place.folders, [](const auto& entry) {
    return entry.second == Folder() || entry.first == paths::venv + "/lib64";
  });
  return place;
}

std::string InstallPlace::prefix() const {
  return fs::path(site_packages).parent_path().parent_path().parent_path();
}

std::string InstallPlace::headers() const {
  return site_packages == paths::site_packages
             ? paths::headers
             : fmt::format("{}/include/{}", prefix(),
                           fs::path(site_packages).parent_path().filename().string());
}

std::string InstallPlace::identity() const {
  std::string text =
      *this == InstallPlace() ? "" : fmt::format("\nin {} for {}", site_packages, python);
  for (const auto& [path, folder] : folders) {
    text += fmt::format("\n{} {:o} {} {}", path, folder.mode, folder.owner.str(), folder.link);
  }
  return text;
}

}  // namespace stackpin
