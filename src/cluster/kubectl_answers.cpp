#include "cluster/kubectl_answers.hpp"

#include <functional>

#include "formats/json.hpp"
#include "util/error.hpp"
#include "util/json_reader.hpp"

namespace stackpin::cluster {
namespace {

nlohmann::json field(const nlohmann::json& object, const char* pointer) {
  return object.value(nlohmann::json::json_pointer(pointer), nlohmann::json());
}

std::string text_at_pointer(const nlohmann::json& object, const char* pointer) {
  const nlohmann::json value = field(object, pointer);
  return value.is_string() ? value.get<std::string>() : "";
}

std::string reason_of(const nlohmann::json& object) {
  if (!object.is_object()) {
    return "";
  }
  const std::string message = text_at_pointer(object, "/message");
  return text_at_pointer(object, "/reason") + (message.empty() ? "" : ": " + message);
}

nlohmann::json condition(const nlohmann::json& object, const char* type, const char* status) {
  for (const nlohmann::json& each : field(object, "/status/conditions")) {
    if (text_at_pointer(each, "/type") == type && text_at_pointer(each, "/status") == status) {
      return each;
    }
  }
  return {};
}

std::string trouble_of(const nlohmann::json& pod) {
  for (const nlohmann::json& cause :
       {field(pod, "/status"), field(pod, "/status/containerStatuses/0/state/waiting"),
        field(pod, "/status/containerStatuses/0/state/terminated"),
        condition(pod, "PodScheduled", "False")}) {
    if (std::string reason = reason_of(cause); !reason.empty()) {
      return reason;
    }
  }
  return "";
}

/// A DaemonSet's pod names its node in an affinity, before it is scheduled.
std::string node_of(const nlohmann::json& pod) {
  const std::string node = text_at_pointer(pod, "/spec/nodeName");
  return !node.empty() ? node
                       : text_at_pointer(pod,
                                         "/spec/affinity/nodeAffinity/"
                                         "requiredDuringSchedulingIgnoredDuringExecution/"
                                         "nodeSelectorTerms/0/matchFields/0/values/0");
}

/// A pod's name goes into a command line, and names the file of its log.
std::string name_of(const nlohmann::json& object) {
  const std::string name = text_at_pointer(object, "/metadata/name");
  require_valid(is_word(name, "-.") && is_alphanumeric(name.front()),
                "'" + name + "' cannot name an object");
  return name;
}

Pod pod_of(const nlohmann::json& item, bool is_probe) {
  const std::string phase = text_at_pointer(item, "/status/phase");
  const nlohmann::json status = field(item, "/status/containerStatuses/0");
  const auto of_status = [&](const char* pointer) {
    return status.is_object() ? field(status, pointer) : nlohmann::json();
  };
  Pod pod = {.name = name_of(item)};
  pod.node = node_of(item);
  pod.gives_result = text_at_pointer(item, "/spec/containers/0/name") == "test";
  pod.has_started =
      !of_status("/state/running").is_null() || !of_status("/state/terminated").is_null();
  pod.has_failed = phase == "Failed";
  pod.is_done =
      phase == "Succeeded" || pod.has_failed || (is_probe && of_status("/started") == true);
  pod.is_unschedulable =
      reason_of(condition(item, "PodScheduled", "False")).starts_with("Unschedulable");
  pod.trouble = trouble_of(item);
  return pod;
}

Controller controller_of(const nlohmann::json& item) {
  return {.has_failed = !condition(item, "Failed", "True").is_null(),
          .is_observed = !field(item, "/status/observedGeneration").is_null(),
          .wanted_pods =
              item.value(nlohmann::json::json_pointer("/status/desiredNumberScheduled"), 0U)};
}

void for_each_item(std::string_view answer,
                   const std::function<void(const nlohmann::json&)>& visit) {
  try {
    const auto list = parse_json<nlohmann::json>(answer);
    for (const nlohmann::json& item : list.at("items")) {
      visit(item);
    }
  } catch (const std::exception& error) {
    throw Error(Exit::undetermined, "kubectl's answer cannot be read: " + cause_of(error),
                "check that `kubectl get pods --output=json` prints JSON and nothing else");
  }
}

}  // namespace

JobState read_job_state(std::string_view answer, bool is_probe) {
  JobState state;
  for_each_item(answer, [&](const nlohmann::json& item) {
    if (item.at("kind") == "Pod") {
      state.pods.push_back(pod_of(item, is_probe));
    } else {
      state.controller = controller_of(item);
    }
  });
  return state;
}

NodeTaints read_node_taints(std::string_view answer) {
  NodeTaints nodes;
  for_each_item(answer, [&](const nlohmann::json& node) {
    Strings& taints = nodes[name_of(node)];
    for (const nlohmann::json& taint : field(node, "/spec/taints")) {
      taints.push_back(text_at_pointer(taint, "/key"));
    }
  });
  return nodes;
}

}  // namespace stackpin::cluster
