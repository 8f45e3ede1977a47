#include "probe/result.hpp"

#include <algorithm>
#include <bit>

#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

std::string encode(double value) {
  return cat(std::bit_cast<std::uint64_t>(value));
}

double decode(const std::string& field) {
  return std::bit_cast<double>(leading_number(field).value_or(0));
}

Trouble trouble_of(const ChildResult& child) {
  if (child.timed_out) {
    return {"gpu-hang",
            "if other work keeps the GPU busy, raise --timeout; otherwise reset it with "
            "`nvidia-smi --gpu-reset`, and look for an Xid in `dmesg`"};
  }
  return {"probe-crash", "look in `dmesg` for an Xid, or for a process killed for its memory"};
}

}  // namespace

void Result::pass(const std::string& detail) {
  check.status = CheckStatus::pass;
  check.detail = detail;
}

void Result::skip(const std::string& reason) {
  check.status = CheckStatus::skip;
  check.detail = reason;
}

void Result::fail(const Trouble& trouble, const std::string& detail) {
  check.status = CheckStatus::fail;
  check.detail = detail;
  remark(Severity::error, trouble, detail);
}

void Result::remark(Severity severity, const Trouble& trouble, const std::string& message) {
  const std::string place = check.device.empty() ? check.name : check.device + " " + check.name;
  findings.push_back({trouble.code, severity, "", cat(place, ": ", message), trouble.hint});
}

void Result::report(Severity severity, const Trouble& trouble, const std::string& message) {
  if (severity == Severity::error) {
    fail(trouble, message);
  } else {
    remark(severity, trouble, message);
  }
}

const Result* find_result(const Results& results, const std::string& name,
                          const std::string& device) {
  const auto found = std::ranges::find_if(results, [&](const Result& result) {
    return result.check.name == name && result.check.device == device;
  });
  return found == results.end() ? nullptr : &*found;
}

bool has_passed(const Results& results, const std::string& name, const std::string& device) {
  const Result* result = find_result(results, name, device);
  return result != nullptr && result->check.status == CheckStatus::pass;
}

Result perform(const Channel& channel, const std::string& name, const std::string& device,
               const std::function<void(Result&)>& body) {
  const double start = now();
  channel.send({"begin", name, device, encode(start)});
  Result result = {{.name = name, .device = device}};
  body(result);
  for (const auto& [key, value] : result.check.measurements) {
    channel.send({"measurement", key, encode(value)});
  }
  for (const Finding& finding : result.findings) {
    channel.send({"finding", finding.code, cat(static_cast<int>(finding.severity)), finding.message,
                  finding.hint});
  }
  channel.send({"end", cat(static_cast<int>(result.check.status)), encode(now() - start),
                result.check.detail});
  return result;
}

Results receive(const ChildResult& child, const std::string& device) {
  Results results;
  bool under_way = false;
  double start = 0;
  for (const Strings& record : child.records) {
    if (record[0] == "begin") {
      results.push_back({{.name = record.at(1), .device = record.at(2)}});
      start = decode(record.at(3));
      under_way = true;
    } else if (record[0] == "measurement") {
      results.back().check.measurements[record.at(1)] = decode(record.at(2));
    } else if (record[0] == "finding") {
      const auto severity = static_cast<Severity>(leading_number(record.at(2)).value_or(0));
      results.back().findings.push_back({record.at(1), severity, "", record.at(3), record.at(4)});
    } else if (record[0] == "end") {
      Check& check = results.back().check;
      check.status = static_cast<CheckStatus>(leading_number(record.at(1)).value_or(1));
      check.seconds = decode(record.at(2));
      check.detail = record.at(3);
      under_way = false;
    }
  }
  if (under_way) {
    results.back().check.seconds = now() - start;
    results.back().fail(trouble_of(child), child.mishap.empty() ? "exited early" : child.mishap);
  } else if (!child.mishap.empty()) {
    results.push_back({{.name = "process", .device = device}});
    results.back().fail(trouble_of(child), child.mishap);
  }
  return results;
}

}  // namespace stackpin::probe
