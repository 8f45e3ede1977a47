#pragma once

#include "cluster/job.hpp"
#include "formats/json.hpp"

// The parts that the Kubernetes manifests share.

namespace stackpin::cluster {

inline constexpr const char* run_label = "stackpin-run";

/// The labels that the job's nodes have.
OrderedJson selectors_of(const Job& job);

/// On every object and pod of the job.
OrderedJson labels_of(const Job& job);

OrderedJson new_object(const Job& job, const char* api_version, const char* kind,
                       const std::string& name);

/// The Python package, as a ConfigMap.
OrderedJson package_object(const Job& job);

/// A container of the job's image, with the user's variables. No command leaves the image's own.
OrderedJson plain_container(const Job& job, const char* name, const Strings& command);

/// One that also has a node's GPUs, EFA devices, huge pages and shared memory.
OrderedJson gpu_container(const Job& job, const char* name, const Strings& command);

/// A pod's spec, placed on the job's nodes.
OrderedJson pod_spec(const Job& job, const OrderedJson& container);

/// The same with labels, and with the package mounted.
OrderedJson pod_template(const Job& job, const OrderedJson& container);

/// Keeps a template's pods on different nodes.
void spread_out(OrderedJson& pod);

}  // namespace stackpin::cluster
