#pragma once

#include <functional>
#include <string_view>

namespace stackpin::cluster {

/// Gives each line that is not blank, as its process wrote it, without a launcher's prefixes.
/// `mpirun --tag-output` tags every piece that it reads, even in the middle of a line, and another
/// process's output can land between two.
void for_each_log_line(std::string_view text, const std::function<void(std::string_view)>& take);

}  // namespace stackpin::cluster
