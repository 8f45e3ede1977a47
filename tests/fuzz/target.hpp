#pragma once

#include <functional>
#include <map>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

namespace stackpin::fuzz {

/// Gives bytes to one of our parsers. It refuses them by throwing an Error, and anything else that
/// it throws is a bug.
using Parser = std::function<void(const std::string&)>;

/// Related parsers by name, which share a corpus. An input's first line names the parser, and the
/// rest is for that parser.
using Parsers = std::map<std::string, Parser>;

const std::map<std::string, Parsers>& targets();

/// Gives the name of the parser that accepted the input, or nothing if it was refused.
std::string feed(const Parsers& target, std::string_view input);

/// Ends the process unless what must be true of any input is.
void require(bool holds, std::source_location place = std::source_location::current());

/// Refuses the input, for a parser that does not throw.
void refuse_unless(bool accepted);

/// Runs what must not refuse its input, such as a parser on our own output.
void must_accept(const std::function<void()>& work);

/// An input as `count` texts, which form feeds divide.
std::vector<std::string> parts_of(std::string_view input, std::size_t count);

Parsers archive_parsers();
Parsers cluster_parsers();
Parsers command_parsers();
Parsers elf_parsers();
Parsers gpu_code_parsers();
Parsers image_parsers();
Parsers lock_parsers();
Parsers probe_parsers();
Parsers project_parsers();
Parsers registry_parsers();
Parsers requirement_parsers();
Parsers server_parsers();
Parsers settings_parsers();
Parsers stack_parsers();
Parsers tool_parsers();
Parsers wheel_parsers();
Parsers word_parsers();

}  // namespace stackpin::fuzz
