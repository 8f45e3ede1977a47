#include "report/metrics.hpp"

#include <fmt/core.h>

#include <ctime>
#include <map>

namespace stackpin {
namespace {

using Labels = std::vector<std::pair<const char*, std::string>>;

class Gauge {
 public:
  Gauge(const char* name, const char* help) : m_name(name), m_help(help) {}

  /// Prometheus refuses a series that comes twice, so their values are added.
  void add(const Labels& labels, double value) {
    std::string text;
    for (const auto& [label, raw] : labels) {
      const std::string escaped =
          replace_all(replace_all(replace_all(raw, "\\", "\\\\"), "\"", "\\\""), "\n", "\\n");
      text += fmt::format(",{}=\"{}\"", label, escaped);
    }
    m_series[text] += value;
  }

  [[nodiscard]] std::string format(const char* mode) const {
    std::string text =
        m_series.empty() ? "" : fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", m_name, m_help);
    for (const auto& [labels, value] : m_series) {
      text += fmt::format("{}{{mode=\"{}\"{}}} {}\n", m_name, mode, labels, value);
    }
    return text;
  }

 private:
  const char* m_name;
  const char* m_help;
  std::map<std::string, double> m_series;
};

}  // namespace

std::string format_metrics(const Report& report, bool is_passive) {
  Gauge ok("stackpin_doctor_ok", "1 if the exit status was 0, and otherwise 0.");
  Gauge time("stackpin_doctor_timestamp_seconds", "When the run ended.");
  Gauge gpus("stackpin_gpu_info", "A GPU that the run listed.");
  Gauge checks("stackpin_check", "1 for the status that a check has, and 0 for the other two.");
  Gauge measurements("stackpin_measurement", "A figure that a check measured.");
  Gauge findings("stackpin_findings", "The number of findings with a code and a severity.");
  ok.add({}, report.status() == Exit::yes ? 1 : 0);
  time.add({}, static_cast<double>(std::time(nullptr)));
  if (const Host* host = report.host()) {
    for (const Host::NvidiaDevice& gpu : host->nvidia_devices) {
      gpus.add({{"device", gpu.device},
                {"name", gpu.name},
                {"uuid", gpu.uuid},
                {"pci_address", gpu.pci_address},
                {"driver", host->driver.value_or("")}},
               1);
    }
  }
  for (const Check& check : report.checks.value_or(std::vector<Check>())) {
    for (const CheckStatus status : {CheckStatus::pass, CheckStatus::fail, CheckStatus::skip}) {
      checks.add({{"check", check.name}, {"device", check.device}, {"status", name_of(status)}},
                 check.status == status ? 1 : 0);
    }
    for (const auto& [name, value] : check.measurements) {
      measurements.add({{"check", check.name}, {"device", check.device}, {"name", name}}, value);
    }
  }
  for (const Finding& finding : report.findings) {
    findings.add({{"code", finding.code}, {"severity", name_of(finding.severity)}}, 1);
  }
  std::string text;
  for (const Gauge* gauge : {&ok, &time, &gpus, &checks, &measurements, &findings}) {
    // The mode keeps a passive run's file and a full run's apart in one collector.
    text += gauge->format(is_passive ? "passive" : "active");
  }
  return text;
}

}  // namespace stackpin
