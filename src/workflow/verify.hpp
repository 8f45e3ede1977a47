#pragma once

#include <optional>
#include <string>

#include "context/context.hpp"
#include "proof/verdict.hpp"
#include "report/report.hpp"

namespace stackpin {

struct VerifyRequest {
  std::string image;
  /// With no platform, each of the image's needs proof.
  Demand demand;
  std::optional<std::string> key;
};

void verify_image(const VerifyRequest& request, Report& report);

/// Verifies it, copies it with its records, and gives the copy its tag last.
void promote_image(const VerifyRequest& request, const std::string& new_name, Report& report,
                   const Context& context);

}  // namespace stackpin
