#include "cluster/kubectl_answers.hpp"

#include "testing.hpp"

namespace stackpin::cluster {

TEST_CASE("an answer that is not kubectl's JSON is named as such") {
  CHECK_ERROR(read_job_state("Please log in\n{\"items\": []}", false), "kubectl's answer cannot");
  CHECK_ERROR(read_job_state(R"({"items": [{}]})", false), "key 'kind' not found");
  CHECK_ERROR(read_node_taints("{}"), "key 'items' not found");
}

TEST_CASE("a pod's name cannot be a path or an option") {
  const auto pod_named = [](const std::string& name) {
    return read_job_state(R"({"items": [{"kind": "Pod", "metadata": {"name": ")" + name + "\"}}]}",
                          false)
        .pods.at(0);
  };
  CHECK(pod_named("job-0.a").name == "job-0.a");
  CHECK_ERROR(pod_named("../job"), "cannot name an object");
  CHECK_ERROR(pod_named("--all"), "cannot name an object");
}

}  // namespace stackpin::cluster
