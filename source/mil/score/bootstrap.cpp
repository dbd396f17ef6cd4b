#include "sheaf/mil/score/bootstrap.h"

#include <cmath>

#include "sheaf/mil/base/threads.h"

namespace sheaf::mil {
namespace {

constexpr int64_t kMostValuesSampled = 1'000'000;

std::vector<bool> AreScored(const Cohort& data, std::span<const Trial> trials) {
  std::vector<bool> is_scored(data.size());
  for (const Trial& trial : trials) {
    for (const int64_t bag : trial.bags) is_scored[bag] = true;
  }
  return is_scored;
}

}  // namespace

int64_t Bootstrap::SamplesFor(std::span<const Trial> trials) const {
  int64_t values = 0;
  for (const Trial& trial : trials)
    values += std::ssize(trial.bags) * std::ssize(trials[0].predictions[0]);
  return samples.value_or(values > kMostValuesSampled ? 0 : kUsualSamples);
}

Resampler::Resampler(const Cohort& data, std::span<const Trial> trials, const Bootstrap& bootstrap)
    : bags_(data.size()),
      samples_(bootstrap.SamplesFor(trials)),
      repeats_(trials.back().repeat + 1),
      seed_(bootstrap.seed),
      reuse_(ReuseOf(data, trials)) {
  const std::vector<bool> is_scored = AreScored(data, trials);
  Indices order = data.CanonicalOrder();
  std::erase_if(order, [&](int64_t bag) { return !is_scored[bag]; });
  groups_ = data.GroupsOf(order);
}

SampleSizes Resampler::SampleSizesOf(double support) const {
  return {static_cast<double>(groups_.size()), support, reuse_, static_cast<double>(repeats_)};
}

std::vector<Resampler::Values> Resampler::Measure(
    const std::function<Values(const Values&)>& measure, const Notices& notices,
    const Ranks& ranks) const {
  // A bag that is not drawn keeps a trace of weight, so that no sample lacks a class.
  constexpr double kTrace = 0x1p-30;
  std::vector<Values> measured(groups_.size() < 2 ? 0 : samples_);
  const std::vector<size_t> turns = ranks.TurnsAmong(measured.size());
  SideBySide(turns.size(), [&](size_t turn) {
    notices.ThrowIfStopped();
    const size_t sample = turns[turn];
    Generator generator(Generator(seed_)() + sample);
    Values weights(bags_, kTrace);
    for (size_t draw = 0; draw < groups_.size(); ++draw) {
      for (const int64_t bag : groups_[generator() % groups_.size()]) ++weights[bag];
    }
    measured[sample] = measure(weights);
  });
  ranks.ShareTurns(measured.size(),
                   [&](size_t sample, Parcel& parcel) { parcel(measured[sample]); });
  return measured;
}

double ReuseOf(const Cohort& data, std::span<const Trial> trials) {
  const std::vector<bool> is_scored = AreScored(data, trials);
  double reused = 0, all = 0;
  for (const Trial& trial : trials) {
    all += static_cast<double>(trial.training.size());
    for (const int64_t bag : trial.training) reused += is_scored[bag] ? 1 : 0;
  }
  return all > 0 ? reused / all : 0;
}

std::vector<double> ColumnOf(const std::vector<std::vector<double>>& rows, size_t column) {
  std::vector<double> values;
  for (const std::vector<double>& row : rows) {
    if (!std::isnan(row[column])) values.push_back(row[column]);
  }
  return values;
}

}  // namespace sheaf::mil
