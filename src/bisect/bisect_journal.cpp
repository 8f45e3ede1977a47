#include "bisect/bisect_journal.hpp"

#include <nlohmann/json.hpp>

namespace stackpin {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, status, detail, failed_checks)

BisectJournal::BisectJournal(const Cache& cache, const std::string& inputs)
    : m_cache(cache), m_inputs("bisect 1\n" + inputs) {
  try {
    nlohmann::json::parse(cache.read_record(m_inputs).value_or("{}")).get_to(m_trials);
  } catch (const nlohmann::json::exception&) {
    m_trials.clear();  // A damaged record is only a miss.
  }
}

std::optional<Trial> BisectJournal::find(const std::string& set) const {
  return m_trials.contains(set) ? std::optional(m_trials.at(set)) : std::nullopt;
}

void BisectJournal::add(const std::string& set, const Trial& trial) {
  m_trials[set] = trial;
  save();
}

void BisectJournal::clear() {
  m_trials.clear();
  save();
}

void BisectJournal::save() const {
  m_cache.write_record(m_inputs, nlohmann::json(m_trials).dump(
                                     -1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace stackpin
