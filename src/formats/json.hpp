#pragma once

#include "model/lock.hpp"
#include "model/test_record.hpp"
#include "util/json_reader.hpp"

// The JSON forms that locks, reports and the shipped facts share.

namespace stackpin {

OrderedJson facts_to_json(const WheelFacts& facts);
WheelFacts facts_from_json(const OrderedJson& json);

OrderedJson audit_to_json(const LockAudit& audit);
LockAudit audit_from_json(const OrderedJson& json);

OrderedJson finding_to_json(const Finding& finding);
Finding finding_from_json(const OrderedJson& json);

OrderedJson package_to_json(const LockedPackage& package);

OrderedJson folders_to_json(const Folders& folders);
Folders folders_from_json(const OrderedJson& json);

OrderedJson base_to_json(const BaseFacts& base);
BaseFacts base_from_json(const OrderedJson& json);

/// As the members `system` and `debs` of an object.
void write_debian_packages(const DebianPackages& packages, OrderedJson& json);
DebianPackages read_debian_packages(const OrderedJson& json);

OrderedJson test_host_to_json(const TestHost& host);
TestHost test_host_from_json(const OrderedJson& json);

OrderedJson parent_to_json(const Parent& parent);
Parent parent_from_json(const OrderedJson& json);

OrderedJson stack_to_json(const Stack& stack);
Stack stack_from_json(const OrderedJson& json);

/// Fills in what package_to_json() wrote of a source's build.
void read_build_inputs(const OrderedJson& json, Source& source);

}  // namespace stackpin
