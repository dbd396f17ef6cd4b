#include "sheaf/mil/ridge/ridge.h"

#include <algorithm>
#include <cmath>

#include "sheaf/mil/ridge/descent.h"

namespace sheaf::mil {
namespace {

/// One task's model of all the training bags, and what its like said of the held-out ones.
struct Candidate {
  void Mix(const Candidate& other, double share) {
    weights = Mixed(std::move(weights), other.weights, share);
    held_out = Mixed(std::move(held_out), other.held_out, share);
  }

  std::vector<double> weights;  ///< `[regressors, outputs]`.
  TaskAnswers held_out;
};

/// The mean of a task's candidates, each by its likelihood.
struct Posterior {
  /// Returns whether it is about the best so far.
  bool Add(Candidate candidate, double likelihood) {
    constexpr double kNearly = 0.25;
    const double before = std::exchange(best, std::max(best, likelihood));
    mass = mass * std::exp(before - best) + std::exp(likelihood - best);
    if (mean.weights.empty()) {
      mean = std::move(candidate);
    } else {
      mean.Mix(candidate, std::exp(likelihood - best) / mass);
    }
    return likelihood > best - kNearly;
  }

  Candidate mean = {};
  double best = -HUGE_VAL, mass = 0;
};

/// Fits every task to each inner fold's training bags, and last to all.
class PenaltySearch {
 public:
  PenaltySearch(const Problem& problem, const Indices& bags, const RidgeOptions& options,
                const DesignMatrix& design)
      : options_(options), design_(design) {
    Indices row_of(problem.data.size());
    for (int64_t row = 0; row < std::ssize(bags); ++row) row_of[bags[row]] = row;
    for (const Indices& part : options.held_out) {
      for (Indices& rows = held_out_.emplace_back(); const int64_t bag : part)
        rows.push_back(row_of[bag]);
    }
    for (size_t task = 0; task < problem.tasks.size(); ++task) {
      judges_.emplace_back(problem, task, options.held_out, options.balance);
      for (size_t part = 0; part <= held_out_.size(); ++part) {
        std::vector<bool> is_held(bags.size());
        for (const int64_t row : part < held_out_.size() ? held_out_[part] : Indices())
          is_held[row] = true;
        Indices rows = Count(std::ssize(bags)), own;
        std::erase_if(rows, [&](int64_t row) { return is_held[row]; });
        for (const int64_t row : rows) own.push_back(bags[row]);
        fits_.push_back({Likelihood(problem, task, own, options.balance), rows});
        fit_of_column_.insert(fit_of_column_.end(), fits_.back().outputs(), std::ssize(fits_) - 1);
      }
    }
  }

  /// First all regressors are penalised as their `priors` say, which suits many weak ones. Each
  /// further round favours those that got large weights in the one before, which suits a few strong
  /// ones. Every fold does that by its own weights, so the held-out bags judge it fairly.
  std::vector<Candidate> Run(const std::vector<float>& priors) {
    constexpr int kRounds = 3;
    constexpr double kClearlyWorse = 1;
    XTensor variances = BroadcastTo(Unsqueeze(FromVector(priors, design_.device()), 1),
                                    {std::ssize(priors), std::ssize(fit_of_column_)});
    std::vector<Candidate> mixed;
    std::vector<double> best(judges_.size(), -HUGE_VAL);
    for (int round = 0; round < (held_out_.empty() ? 1 : kRounds); ++round) {
      XTensor weights;
      std::vector<Posterior> found = FollowPath(Deviations(variances), weights);
      bool is_promising = false;
      for (size_t task = 0; task < found.size(); ++task) {
        is_promising = is_promising || found[task].best > best[task] - kClearlyWorse;
        best[task] = std::max(best[task], found[task].best);
        Candidate& candidate = found[task].mean;
        if (round == 0) {
          mixed.push_back(std::move(candidate));
        } else {
          const double share = judges_[task].ShareOf(mixed[task].held_out, candidate.held_out, 1);
          mixed[task].Mix(candidate, share);
        }
      }
      if (!is_promising) break;
      variances = Power(SumsByFit(weights * weights), round == 0 ? 0.5 : 1);
    }
    return mixed;
  }

 private:
  /// Gives each column the sum of its fit's columns.
  XTensor SumsByFit(const XTensor& x) const {
    const XTensor keys = FromVector(fit_of_column_, design_.device());
    return Transpose(Gather(ReduceSum(Transpose(x), KeySplit(keys, std::ssize(fits_))), keys));
  }

  /// In proportion to the roots of the `variances`, and such that an answer's deviation is 1.
  XTensor Deviations(const XTensor& variances) const {
    const XTensor total = ReduceSum(variances * Unsqueeze(design_.variances(), 1), 0);
    return Sqrt(variances / Maximum(total, 1e-20));
  }

  /// Relaxes the penalty until no task gains by that. `best` gets each task's best weights.
  std::vector<Posterior> FollowPath(const XTensor& deviations, XTensor& best) {
    // The powers of 2 that are an answer's prior deviation.
    constexpr int kLeastPower = -3, kMostPower = 8;
    Descent descent(design_, fits_, deviations);
    std::vector<Posterior> found(judges_.size());
    best = Zeros(deviations.shape(), design_.device());
    std::vector<bool> goes_on(found.size(), true);
    for (int power = held_out_.empty() ? 0 : kLeastPower;
         power <= kMostPower && std::ranges::count(goes_on, true) > 0; ++power) {
      if (options_.check) options_.check();
      descent.Solve(std::exp2(power));
      const XTensor weights = descent.weights(), on_host = To(weights, Device::Cpu()),
                    products = To(design_.Times(weights), Device::Cpu());
      std::vector<bool> is_best;
      for (size_t task = 0; task < found.size(); ++task) {
        const auto first = std::ssize(is_best);
        const double before = found[task].best;
        if (goes_on[task]) {
          Candidate candidate = CandidateOf(task, first, on_host, products);
          const double likelihood = held_out_.empty() ? 0 : judges_[task](candidate.held_out);
          goes_on[task] = found[task].Add(std::move(candidate), likelihood) && !held_out_.empty();
        }
        is_best.resize(first + (held_out_.size() + 1) * FitOf(task, 0).outputs(),
                       found[task].best > before);
      }
      best = Where(FromVector(is_best, design_.device()), weights, best);
    }
    return found;
  }

  const LinearFit& FitOf(size_t task, size_t part) const {
    return fits_[task * (held_out_.size() + 1) + part];
  }

  /// The task's columns start at `first`.
  Candidate CandidateOf(size_t task, int64_t first, const XTensor& weights,
                        const XTensor& products) const {
    const int64_t outputs = FitOf(task, 0).outputs(), columns = weights.dim(1);
    Candidate candidate;
    for (size_t part = 0; part < held_out_.size(); ++part, first += outputs) {
      const Likelihood& own = FitOf(task, part).likelihood;
      for (const int64_t row : held_out_[part]) {
        const float* const said = products.data<float>() + row * columns + first;
        for (int64_t c = 0; c < outputs; ++c)
          candidate.held_out.push_back(own.usual()[c] + own.unit() * said[c]);
      }
    }
    const Likelihood& whole = FitOf(task, held_out_.size()).likelihood;
    candidate.weights =
        Cast(Slice(weights, first, first + outputs, 1), DataType::Float64).ToVector<double>();
    for (double& weight : candidate.weights) weight *= whole.unit();
    for (int64_t c = 0; c < outputs; ++c) candidate.weights[c] += whole.usual()[c];
    return candidate;
  }

  const RidgeOptions& options_;
  const DesignMatrix& design_;
  std::vector<Indices> held_out_;  ///< As rows of the design.
  std::vector<LinearFit> fits_;
  Indices fit_of_column_;
  std::vector<HeldOutLikelihood> judges_;  ///< For each task.
};

}  // namespace

XTensor Ridge::Answer(const Design& design) const {
  const int64_t bags = design.dense.dim(0), width = design.dense.dim(1);
  const XTensor answers = Zeros({bags, outputs}, Device::Cpu(), DataType::Float64);
  // Not a matrix product, whose rounding would depend on the other bags.
  for (int64_t bag = 0; bag < bags; ++bag) {
    double* const out = answers.data<double>() + bag * outputs;
    const auto add = [&](int64_t regressor, double value) {
      for (int64_t c = 0; c < outputs; ++c) out[c] += value * weights[regressor * outputs + c];
    };
    const float* const scores = design.dense.data<float>() + bag * width;
    for (int64_t regressor = 0; regressor < width; ++regressor) add(regressor, scores[regressor]);
    for (const auto& [column, weight] : design.terms[bag]) add(width + column, weight);
  }
  return answers;
}

void Ridge::Rescale(int64_t first, double scale, std::span<const double> shifts) {
  for (size_t c = 0; c < shifts.size(); ++c) {
    for (size_t at = first + c; at < weights.size(); at += outputs) weights[at] *= scale;
    weights[first + c] += shifts[c];
  }
}

FittedRidge FitRidge(const Problem& problem, const Coding& coding, const Indices& bags,
                     const RidgeOptions& options) {
  const NoGrad no_grad;
  const MixedPrecision unmixed(DataType::Float32);
  const Tasks& tasks = problem.tasks;
  FittedRidge fitted;
  Ridge& model = fitted.model;
  model.outputs = FirstOutput(tasks, tasks.size());
  const Coder coder(coding, problem.data);
  model.regressors = RegressorsFor(
      coder, *options.team, bags,
      {options.lists, std::ranges::any_of(tasks, &Task::is_regression), model.outputs});
  const Design design = DesignOf(model.regressors, coder, *options.team, bags);
  const int64_t regressors = model.regressors.size();
  const DesignMatrix matrix(design, regressors, options.device);
  std::vector<Candidate> found =
      PenaltySearch(problem, bags, options, matrix).Run(PriorsOf(model.regressors, design));
  for (int64_t regressor = 0; regressor < regressors; ++regressor) {
    for (size_t task = 0; task < tasks.size(); ++task) {
      const auto first = found[task].weights.begin() + regressor * tasks[task].outputs();
      model.weights.insert(model.weights.end(), first, first + tasks[task].outputs());
    }
  }
  for (size_t task = 0; task < tasks.size(); ++task) {
    fitted.held_out.push_back(std::move(found[task].held_out));
    const Likelihood likelihood(problem, task, bags, options.balance);
    model.usual.insert(model.usual.end(), likelihood.usual().begin(), likelihood.usual().end());
  }
  if (tasks[0].is_survival)  // As for a network, the median risk is 0.
    model.weights[0] -= ReduceMedian(Squeeze(model.Answer(design), 1)).Item<double>();
  return fitted;
}

}  // namespace sheaf::mil
