#pragma once

#include <map>
#include <string>

namespace stackpin {

/// What `pip install` would take from its files and PIP_ variables, by option name ("index-url").
/// Read here, since pip need not be installed.
std::map<std::string, std::string> read_pip_config();

}  // namespace stackpin
