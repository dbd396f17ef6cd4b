#include "sheaf/mil/model/loss.h"

#include <algorithm>
#include <cmath>

namespace sheaf::mil {

namespace {

/// This part of a bag's target is spread over the classes by their shares. It keeps the network
/// from growing ever surer of its few bags, and leaves a rare class as rare as it is.
constexpr float kSmoothing = 0.1;

/// Cox's loss compares bags, of which a batch may hold only one.
constexpr int64_t kMostRecent = 128;

}  // namespace

Loss::Loss(const Problem& problem, const Indices& bags, const Scaling& scaling, bool balance)
    : problem_(problem), scales_(scaling.targets), classes_(problem.tasks.size()) {
  if (balance && std::ranges::none_of(problem.tasks, &Task::has_classes))
    throw InputError(Text(Setting{"balance"}, " needs classes, but this is ",
                          problem.tasks[0].is_survival ? "survival" : "a regression"));
  for (size_t task = 0; task < classes_.size(); ++task) {
    const std::vector<int64_t> counts = problem.ClassSizes(task, bags);
    auto& [weights, shares] = classes_[task];
    for (const int64_t count : counts) {
      const float share = static_cast<float>(count) / static_cast<float>(bags.size());
      weights.push_back(balance && count > 0 ? 1 / (share * static_cast<float>(counts.size())) : 1);
      shares.push_back(share * weights.back());
    }
  }
}

XTensor Loss::OfTask(size_t task, const XTensor& outputs, std::span<const int64_t> bags) const {
  const bool is_regression = problem_.tasks[task].is_regression();
  const auto& [weights, shares] = classes_[task];
  const auto heads = static_cast<float>(outputs.dim(0));
  std::vector<float> wanted;
  for (const int64_t bag : bags) {
    const double target = problem_.targets[task][bag];
    if (is_regression)
      wanted.push_back(static_cast<float>((target - scales_[task].mean) / scales_[task].deviation));
    for (int64_t c = 0, label = std::llround(target); c < std::ssize(shares); ++c)
      wanted.push_back(weights[label] * std::lerp(c == label ? 1.0F : 0.0F, shares[c], kSmoothing) /
                       -heads);
  }
  const XTensor targets = FromVector(wanted, {std::ssize(bags), outputs.dim(2)}, outputs.device());
  if (is_regression)
    return nn::MeanSquaredError(outputs, BroadcastTo(targets, outputs.shape())) * std::ssize(bags);
  return ReduceSum(LogSoftmax(outputs, -1) * targets);
}

XTensor Loss::Cox(const XTensor& outputs, std::span<const int64_t> bags) {
  const int64_t heads = outputs.dim(0), known = std::ssize(recent_),
                count = known + std::ssize(bags);
  const XTensor hazards =
      known == 0 ? Squeeze(outputs, 2) : Concatenate({recent_hazards_, Squeeze(outputs, 2)}, 1);
  recent_.insert(recent_.end(), bags.begin(), bags.end());
  std::vector<double> times;
  std::vector<bool> events;
  for (const int64_t bag : recent_) {
    times.push_back(problem_.targets[0][bag]);
    events.push_back(problem_.events[bag]);
  }
  const XTensor at = FromVector(times, {count}, outputs.device()),
                seen = FromVector(events, {count}, outputs.device());
  std::vector<XTensor> of_heads;
  of_heads.reserve(heads);
  for (int64_t head = 0; head < heads; ++head)
    of_heads.push_back(nn::CoxLosses(Squeeze(Slice(hazards, head, head + 1), 0), at, seen));
  const int64_t dropped = std::max<int64_t>(0, count - kMostRecent);
  recent_.erase(recent_.begin(), recent_.begin() + dropped);
  recent_hazards_ = Slice(Detach(hazards), dropped, count, 1);
  // A bag is in the terms of earlier events too. Those count in the gradient, but not again in the
  // value.
  const XTensor terms = ReduceMean(Stack(of_heads), 0), all = ReduceSum(terms);
  return all - Detach(all) + ReduceSum(Slice(Detach(terms), known, count));
}

XTensor Loss::operator()(const XTensor& outputs, std::span<const int64_t> bags) {
  const Tasks& tasks = problem_.tasks;
  if (tasks[0].is_survival) return Cox(outputs, bags);
  if (tasks.size() == 1) return OfTask(0, outputs, bags);
  std::vector<XTensor> losses;
  for (size_t task = 0; task < tasks.size(); ++task) {
    const int64_t first = FirstOutput(tasks, task);
    losses.push_back(OfTask(task, Slice(outputs, first, first + tasks[task].outputs(), 2), bags));
  }
  return ReduceMean(Stack(losses));
}

}  // namespace sheaf::mil
