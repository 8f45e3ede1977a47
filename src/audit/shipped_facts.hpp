#pragma once

#include <map>
#include <string>

#include "model/wheel_facts.hpp"

namespace stackpin {

/// The facts that ship with stackpin, by the wheel's SHA-256.
const std::map<std::string, WheelFacts>& shipped_facts();

}  // namespace stackpin
