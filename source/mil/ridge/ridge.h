// A linear model on a bag's aggregates, with a penalty that inner folds choose.
#pragma once

#include "sheaf/mil/ridge/likelihood.h"
#include "sheaf/mil/ridge/regressors.h"

namespace sheaf::mil {

struct Ridge {
  /// The logits, values or risk of each bag of a design: Float64 `[bags, outputs]`.
  XTensor Answer(const Design& design) const;

  /// Turns each answer `x` of the outputs from `first` on into `scale * x + shift`.
  void Rescale(int64_t first, double scale, std::span<const double> shifts);

  Regressors regressors;
  int64_t outputs = 0;
  std::vector<double> weights;  ///< `[regressors, outputs]`.
  std::vector<double> usual;    ///< The best answer that is the same for all the training bags.
};

struct RidgeOptions {
  /// Some of the training bags each. A model of the others predicts them.
  std::vector<Indices> held_out = {};
  bool lists = true;  ///< Whether it sees more than a bag's own fields.
  bool balance = false;
  Device device = Device::Cpu();
  const Ranks* team = &Alone();      ///< Among which the bags are dealt. Each gets the same model.
  std::function<void()> check = {};  ///< Called now and then, and may throw.
};

struct FittedRidge {
  Ridge model;
  std::vector<TaskAnswers> held_out;  ///< For each task, the answers for those bags in turn.
};

/// The `coding` is that of the training `bags`.
FittedRidge FitRidge(const Problem& problem, const Coding& coding, const Indices& bags,
                     const RidgeOptions& options);

}  // namespace sheaf::mil
