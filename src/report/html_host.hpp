#pragma once

#include <string>
#include <vector>

#include "report/report.hpp"

namespace stackpin::html {

/// As text for people. The first of each table's rows has its headings.
struct HostDescription {
  Settings facts;
  std::vector<std::vector<Strings>> tables;
};

HostDescription describe_host(const Host& host);

}  // namespace stackpin::html
