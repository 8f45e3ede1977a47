#pragma once

#include <span>
#include <string>
#include <string_view>

// The entries of a stack's `indexes`.

namespace stackpin {

/// Whether it is one page that lists wheels, as pip's --find-links takes.
bool is_page_of_links(std::string_view index);

/// Whether it serves packages of all kinds, by its address, and not one framework's builds.
bool is_general_index(std::string_view index);

/// Whether it is there for a framework's builds, by its address: below /whl, as PyTorch's are, or
/// named for PyTorch and a build. Any other may be a private one.
bool is_framework_index(std::string_view index);

/// pip weighs all indexes together, so that +cu128 wins. Here the first that has a fitting version
/// does, so this puts the more special ones first.
void order_indexes(std::span<std::string> indexes);

/// The line of a requirements file that adds it.
std::string pip_option_for(const std::string& index);

/// "cu128", "rocm6.4" or "cpu" for the index of that build of a framework. Otherwise empty.
std::string build_of_index(std::string_view index);

}  // namespace stackpin
