#include "model/wheel_choice.hpp"
#include "testing.hpp"

using namespace stackpin;

namespace {

std::optional<WheelRank> rank(const std::string& build_and_tags) {
  return rank_wheel("a-1-" + build_and_tags + ".whl", {{3, 13}, linux_amd64, {2, 28}});
}

}  // namespace

TEST_CASE("wheels are ranked as installers rank them") {
  const Strings best_first = {"2-cp313-cp313-manylinux_2_28_x86_64",
                              "cp313-cp313-manylinux_2_28_x86_64",
                              "cp313-cp313-manylinux2014_x86_64",
                              "cp313-cp313-linux_x86_64",
                              "cp313-abi3-manylinux1_x86_64",
                              "cp313-none-manylinux1_x86_64",
                              "cp39-abi3-manylinux_2_28_x86_64",
                              "py3-none-manylinux1_x86_64",
                              "cp313-none-any",
                              "py2.py3-none-any",
                              "py39-none-any"};
  for (std::size_t i = 1; i < best_first.size(); ++i) {
    INFO(best_first[i]);
    CHECK(rank(best_first[i]).has_value());
    CHECK((rank(best_first[i - 1]) > rank(best_first[i])));
  }
}

TEST_CASE("a wheel for another interpreter does not fit") {
  for (const char* tags :
       {"cp312-cp312-manylinux1_x86_64", "cp313-cp313t-manylinux1_x86_64",
        "cp314-abi3-manylinux1_x86_64", "py3-none-manylinux_2_34_x86_64",
        "py3-none-musllinux_1_2_x86_64", "py3-none-manylinux2014_aarch64", "py2-none-any"}) {
    INFO(tags);
    CHECK_FALSE(rank(tags).has_value());
  }
}
