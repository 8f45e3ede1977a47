#include "bisect/bisect.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "bisect/bisect_journal.hpp"
#include "bisect/intermediate_locks.hpp"
#include "formats/lock_format.hpp"
#include "sources/fetch_sources.hpp"
#include "util/console.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

using Clock = std::chrono::steady_clock;

class Search {
 public:
  Search(const IntermediateLocks& between, Testbed& testbed, BisectJournal& journal,
         const TrialOptions& options, Bisection& result, Timings& timings)
      : m_between(between),
        m_testbed(testbed),
        m_journal(journal),
        m_options(options),
        m_result(result),
        m_timings(timings),
        m_good(between.whole(Side::good)),
        m_smallest(between.whole(Side::bad)) {}

  void run(std::vector<Finding>& findings) {
    confirm(m_good, "GOOD", CheckStatus::pass);
    confirm(m_smallest, "BAD", CheckStatus::fail);
    const auto moving = [&](Side side) {
      return [this, side](const Names& part, const Names& current) {
        return reduce(part, side, current);
      };
    };
    const Names culprits = minimize(m_smallest.changes, {moving(Side::bad), moving(Side::good)});
    if (m_skipped_since_failure) {
      findings.push_back({"bisect-inexact", Severity::warning, "",
                          "some smaller sets were skipped, so fewer changes may be enough"});
    }
    const auto rest = mix(culprits, Side::good, m_between.changes());
    m_result.rest = rest ? try_set(*rest).status : CheckStatus::skip;
    require_that_good_still_passes();
    m_result.culprits = compare_pins(m_good.lock, m_smallest.lock);
    m_result.failure = try_set(m_smallest).detail;
    m_journal.clear();
  }

 private:
  void confirm(const IntermediateLock& mix, const char* name, CheckStatus expected) {
    const Trial trial = try_set(mix);
    if (trial.status == expected) {
      m_suspects = trial.failed_checks;
      return;
    }
    m_journal.clear();
    if (trial.status == CheckStatus::skip) {
      throw Error(Exit::undetermined, fmt::format("{} was skipped: {}", name, trial.detail),
                  "the command must pass on GOOD and fail on BAD");
    }
    const std::string elsewhere = m_result.testbed == "env" ? ", or try --in image" : "";
    if (expected == CheckStatus::pass) {
      throw Error(Exit::no, "GOOD fails too: " + trial.detail,
                  "check the order of the locks, the command, and any base-drift" + elsewhere);
    }
    throw Error(Exit::no, "BAD passes, so there is no break to find",
                "give a command that shows the failure after --" + elsewhere);
  }

  /// A command that has failed ever since its first run may fail with any packages.
  void require_that_good_still_passes() {
    const std::vector<BisectStep>& steps = m_result.steps;
    if (std::ranges::count(steps, CheckStatus::pass, &BisectStep::status) > 1) {
      return;
    }
    say("no set has passed since GOOD, so running GOOD again");
    m_testbed.install(m_good.lock);
    const Trial trial = run_trial(m_testbed, m_good.lock, m_options, m_suspects, m_timings);
    if (trial.status == CheckStatus::fail) {
      m_journal.clear();
      throw Error(
          Exit::undetermined, "GOOD passed at first, and fails now: " + trial.detail,
          "make the command independent of its earlier runs, such as of files that they left");
    }
  }

  /// Takes `part` from `side`, the rest of `current` from the other, and all else from GOOD.
  std::optional<IntermediateLock> mix(const Names& part, Side side, const Names& current) {
    std::map<std::string, Side> fixed;
    for (const std::string& change : m_between.changes()) {
      if (part.contains(change) || !current.contains(change)) {
        fixed[change] = part.contains(change) ? side : Side::good;
      }
    }
    const PhaseTimer timer(m_timings, "resolve");
    auto mixed = m_between.mix(fixed, side == Side::good ? Side::bad : Side::good);
    if (!mixed && m_unresolved.insert(fixed).second) {
      m_result.unresolved = m_unresolved.size();
      say("skipping a set that does not resolve");
    }
    return mixed;
  }

  std::optional<Names> reduce(const Names& part, Side side, const Names& current) {
    const auto smaller = mix(part, side, current);
    if (!smaller || smaller->changes.size() >= current.size()) {
      return std::nullopt;
    }
    const CheckStatus status = try_set(*smaller).status;
    if (status != CheckStatus::fail) {
      m_skipped_since_failure |= status == CheckStatus::skip;
      return std::nullopt;
    }
    m_skipped_since_failure = false;
    m_smallest = *smaller;
    return m_smallest.changes;
  }

  /// Each set is run once, however it was arrived at.
  Trial try_set(const IntermediateLock& mix) {
    std::string identity = differ_beyond_wheels(mix.lock, m_good.lock) ? "bad" : "good";
    for (const LockedPackage& package : mix.lock.packages) {
      identity += package.sha256;
    }
    identity = sha256_hex(identity);
    std::optional<Trial> trial = m_journal.find(identity);
    if (!m_seen.insert(identity).second && trial) {
      return *trial;
    }
    BisectStep step = {.pins = compare_pins(m_good.lock, mix.lock), .resumed = trial.has_value()};
    const std::size_t number = m_result.steps.size() + 1;
    Strings names;
    std::ranges::transform(step.pins, std::back_inserter(names), &PinChange::name);
    say(fmt::format("step {}: GOOD{}{}", number, names.empty() ? "" : " with the changes to ",
                    join_some(names, 6)));
    if (!trial) {
      const auto start = Clock::now();
      std::optional<PhaseTimer> timer(std::in_place, m_timings, "install");
      m_testbed.install(mix.lock);
      timer.reset();
      trial = run_trial(m_testbed, mix.lock, m_options, m_suspects, m_timings);
      m_journal.add(identity, *trial);
      step.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    }
    step.status = trial->status;
    say(fmt::format("step {}: {}{}", number, name_of(step.status),
                    step.resumed ? ", from the interrupted run (--restart forgets it)" : ""));
    m_result.steps.push_back(step);
    return *trial;
  }

  const IntermediateLocks& m_between;
  Testbed& m_testbed;
  BisectJournal& m_journal;
  const TrialOptions& m_options;
  Bisection& m_result;
  Timings& m_timings;
  IntermediateLock m_good;
  /// Of those that fail.
  IntermediateLock m_smallest;
  Strings m_suspects;
  std::set<std::string> m_seen;
  std::set<std::map<std::string, Side>> m_unresolved;
  bool m_skipped_since_failure = false;
};

void require_mixable(const Lock& good, const Lock& bad) {
  if (good.stack.python != bad.stack.python || good.stack.platform != bad.stack.platform) {
    throw Error(Exit::bad_input,
                fmt::format("GOOD is for Python {} on {} and BAD for Python {} on {}, so their "
                            "wheels cannot be mixed",
                            good.stack.python.str(), good.stack.platform.name,
                            bad.stack.python.str(), bad.stack.platform.name),
                "change that alone in GOOD's stack file, lock it, and bisect from there");
  }
  if (compare_pins(good, bad).empty()) {
    throw Error(Exit::bad_input, "GOOD and BAD have the same pins",
                "give the earlier lock first, such as HEAD:stack.lock.json");
  }
}

bool is_more_than_wheels(const Lock& lock) {
  const Stack& stack = lock.stack;
  return !lock.wanted_system().empty() || !stack.conda.empty() || !stack.copies.empty() ||
         !stack.image.env.empty() || stack.fabric || stack.mpi;
}

/// The Python to make environments with, or none if images are to be built.
std::optional<std::string> choose_python(const Lock& good, const Lock& bad, TestbedChoice choice) {
  if (choice == TestbedChoice::image ||
      (choice == TestbedChoice::automatic &&
       (differ_beyond_wheels(good, bad) || is_more_than_wheels(bad)))) {
    return std::nullopt;
  }
  auto python = find_local_python(bad);
  if (!python && choice == TestbedChoice::environment) {
    throw Error(Exit::undetermined,
                fmt::format("this machine has no Python {} for {}", bad.stack.python.str(),
                            bad.stack.platform.name),
                "put one on PATH, or use --in image");
  }
  return python;
}

std::string inputs_of(const Lock& good, const Lock& bad, const TrialOptions& options,
                      const std::string& python) {
  const std::string_view apart("\0", 1);
  return join({format_lock_file(good), format_lock_file(bad), fs::current_path(), python,
               std::to_string(static_cast<int>(options.device)), join(options.only, ","),
               std::to_string(options.time_limit.value_or(std::chrono::seconds()).count()),
               options.assignments(), join(options.command, apart)},
              apart);
}

}  // namespace

void bisect(Lock good, Lock bad, const BisectOptions& options, Bisection& result,
            const Context& context) {
  if (good.parent_environment() != nullptr || bad.parent_environment() != nullptr) {
    throw Error(Exit::bad_input, "the stack extends an image, whose packages have no wheels to mix",
                "bisect a stack that lists those packages, with the image as its `base`");
  }
  require_mixable(good, bad);
  const auto python = choose_python(good, bad, options.testbed);
  result.testbed = python ? "env" : "image";
  if (python && differ_beyond_wheels(good, bad)) {
    context.findings.push_back({"wheels-only", Severity::note, "",
                                "the locks also differ in more than wheels, and that was not tried",
                                "--in image tries it"});
    take_all_but_wheels(good, bad);
    require_mixable(good, bad);
  }
  const Cache& cache = context.cache();
  const auto testbed =
      python ? make_environment_testbed(*python, cache) : make_image_testbed(context);
  for (Lock* lock : {&good, &bad}) {
    fetch_and_verify_wheels(*lock, false, context);
  }
  BisectJournal journal(cache, inputs_of(good, bad, options.trial, python.value_or("")));
  if (options.restart) {
    journal.clear();
  }
  const IntermediateLocks between = [&] {
    const PhaseTimer timer(context.timings, "resolve");
    return IntermediateLocks(good, bad, cache, context.findings);
  }();
  say(fmt::format("bisecting {} in {}", count_of(compare_pins(good, bad).size(), "change"),
                  python ? "environments of " + *python : "images"));
  Search(between, *testbed, journal, options.trial, result, context.timings).run(context.findings);
}

}  // namespace stackpin
