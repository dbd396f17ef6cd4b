#include "sheaf/mil/ridge/likelihood.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace sheaf::mil {

Likelihood::Likelihood(const Problem& problem, size_t task, const Indices& bags, bool balance) {
  FeatureSummary values;
  for (const int64_t bag : bags) {
    targets_.push_back(problem.targets[task][bag]);
    values.Merge({.count = 1, .mean = targets_.back()});
  }
  if (problem.tasks[task].is_survival) {
    usual_ = {0};
    for (const int64_t bag : bags) events_.push_back(problem.events[bag]);
    SortBy(latest_first_ = Count(std::ssize(bags)),
           [&](int64_t a, int64_t b) { return targets_[a] > targets_[b]; });
  } else if (problem.tasks[task].is_regression()) {
    usual_ = {values.mean};
    if (values.squares > 0) unit_ = std::sqrt(values.squares / values.count);
  }
  const Indices sizes = problem.ClassSizes(task, bags);
  const double even = values.count / static_cast<double>(std::max<size_t>(sizes.size(), 1));
  for (const int64_t size : sizes) {
    weights_.push_back(balance && size > 0 ? even / static_cast<double>(size) : 1);
    usual_.push_back(std::log((weights_.back() * static_cast<double>(size) + 0.5) / even));
  }
}

double Likelihood::OfClasses(std::span<const double> answers, Slopes& slopes) const {
  const size_t classes = weights_.size();
  double loss = 0;
  for (size_t i = 0; i < targets_.size(); ++i) {
    const std::span logits = answers.subspan(i * classes, classes);
    double* const said = &slopes.second[i * classes];
    const auto label = static_cast<size_t>(targets_[i]);
    const double top = std::ranges::max(logits);
    double total = 0;
    for (size_t c = 0; c < classes; ++c)
      total += said[c] = logits[c] == top ? 1 : std::exp(static_cast<float>(logits[c] - top));
    for (size_t c = 0; c < classes; ++c)
      slopes.first[i * classes + c] = said[c] *= weights_[label] / total;
    slopes.first[i * classes + label] -= weights_[label];
    loss += weights_[label] * (std::log(total) + top - logits[label]);
  }
  return loss;
}

double Likelihood::OfSurvival(std::span<const double> answers, Slopes& slopes) const {
  constexpr double kLeast = -300;
  const size_t count = targets_.size();
  const double top = std::ranges::max(answers);
  const auto risk = [&](size_t at) { return std::max(answers[latest_first_[at]] - top, kLeast); };
  // What each time adds to the baseline hazard, at the place of the first bag that has it.
  std::vector<double> hazards(count);
  double loss = 0, at_risk = 0;
  for (size_t begin = 0, end = 0; begin < count; begin = end) {
    for (; end < count && targets_[latest_first_[end]] == targets_[latest_first_[begin]]; ++end)
      at_risk += slopes.second[latest_first_[end]] = std::exp(risk(end));
    for (size_t at = begin; at < end; ++at) {
      if (!events_[latest_first_[at]]) continue;
      loss += std::log(at_risk) - risk(at);
      hazards[end - 1] += 1 / at_risk;
    }
  }
  double cumulative = 0;
  for (size_t at = count; at-- > 0;) {
    const int64_t i = latest_first_[at];
    slopes.second[i] *= cumulative += hazards[at];
    slopes.first[i] = slopes.second[i] - (events_[i] ? 1 : 0);
  }
  return loss;
}

double Likelihood::Loss(std::span<const double> answers, Slopes& slopes) const {
  slopes.first.resize(answers.size());
  slopes.second.resize(answers.size());
  if (!weights_.empty()) return OfClasses(answers, slopes);
  if (!events_.empty()) return OfSurvival(answers, slopes);
  double loss = 0;
  for (size_t i = 0; i < answers.size(); ++i) {
    const double error = (answers[i] - targets_[i]) / unit_;
    loss += error * error / 2;
    slopes.first[i] = error / unit_;
  }
  return loss;
}

double Likelihood::Curvature(const Slopes& slopes, std::span<const double> change) const {
  double curvature = 0;
  if (weights_.empty() && events_.empty()) {
    for (const double step : change) curvature += (step / unit_) * (step / unit_);
    return curvature;
  }
  // A change of all of a bag's logits alike, or of all the risks, changes nothing.
  const size_t alike = weights_.empty() ? change.size() : weights_.size();
  for (size_t first = 0; first < change.size(); first += alike) {
    double mass = DBL_MIN, sum = 0;
    for (size_t i = first; i < first + alike; ++i) {
      mass += slopes.second[i];
      sum += slopes.second[i] * change[i];
      curvature += slopes.second[i] * change[i] * change[i];
    }
    curvature -= sum * sum / mass;
  }
  return std::max(curvature, 0.0);
}

HeldOutLikelihood::HeldOutLikelihood(const Problem& problem, size_t task,
                                     const std::vector<Indices>& parts, bool balance)
    : is_regression_(problem.tasks[task].is_regression()) {
  Indices all;
  for (const Indices& bags : parts) {
    all.insert(all.end(), bags.begin(), bags.end());
    parts_.emplace_back(problem, task, bags, balance);
    sizes_.push_back(std::ssize(bags) * problem.tasks[task].outputs());
  }
  // As if the errors within a group had a correlation of a third.
  const auto groups = static_cast<double>(problem.data.GroupsOf(all).size());
  if (groups > 0) weight_ /= 1 + (static_cast<double>(all.size()) / groups - 1) / 3;
}

double HeldOutLikelihood::operator()(const TaskAnswers& answers, double scale) const {
  double loss = DBL_MIN;
  Likelihood::Slopes unused;
  auto next = answers.begin();
  for (size_t p = 0; p < parts_.size(); next += sizes_[p++]) {
    const std::vector<double>& usual = parts_[p].usual();
    TaskAnswers scaled(next, next + sizes_[p]);
    for (size_t first = 0; scale != 1 && first < scaled.size(); first += usual.size()) {
      for (size_t c = 0; c < usual.size(); ++c)
        scaled[first + c] = usual[c] + scale * (scaled[first + c] - usual[c]);
    }
    loss += parts_[p].Loss(scaled, unused) * std::pow(parts_[p].unit() / parts_[0].unit(), 2);
  }
  // A regression's errors have the variance that suits them best.
  return (is_regression_ ? std::log(loss) * static_cast<double>(answers.size()) / 2 : loss) *
         -weight_;
}

double HeldOutLikelihood::ShareOf(const TaskAnswers& first, const TaskAnswers& second,
                                  double doubt) const {
  constexpr int kSteps = 8;
  std::vector<double> likelihoods;
  for (int step = 0; step <= kSteps; ++step) {
    const TaskAnswers mix = Mixed(first, second, static_cast<double>(step) / kSteps);
    double best = -HUGE_VAL;
    for (const double scale : {0.8, 1.0, 1.25, 1.6}) best = std::max(best, (*this)(mix, scale));
    likelihoods.push_back(best + doubt * std::log(kSteps + 1 - step));
  }
  const double top = std::ranges::max(likelihoods);
  double mass = 0, moment = 0;
  for (int step = 0; step <= kSteps; ++step) {
    mass += std::exp(likelihoods[step] - top);
    moment += std::exp(likelihoods[step] - top) * step / kSteps;
  }
  return moment / mass;
}

std::vector<double> Mixed(std::vector<double> first, const std::vector<double>& second,
                          double share) {
  for (size_t i = 0; i < first.size(); ++i) first[i] += share * (second[i] - first[i]);
  return first;
}

}  // namespace sheaf::mil
