// The job of training one model on all the bags.
#pragma once

#include "sheaf/mil/jobs/setup.h"
#include "sheaf/mil/score/fitter.h"

namespace sheaf::mil {

class Fit {
 public:
  /// Unless it is given the `variant` of an unfinished run, it chooses one, which may take tuning.
  Fit(const Setup& setup, Notices& notices, const Variant* variant = nullptr);

  const Fold& fold() const { return fold_; }
  const Variant& variant() const { return variant_; }
  /// With the variant's settings.
  const Recipe& recipe() const { return recipe_; }
  Fitter& fitter() { return fitter_; }
  /// The mean in the latest epoch.
  double loss() const { return loss_; }

  /// Trains from where the fitter is to the end.
  Pipeline Run(const std::function<void()>& before_epoch = {});

 private:
  const Setup& setup_;
  Notices& notices_;
  Fold fold_;
  const Variant& variant_;
  Recipe recipe_;
  Fitter fitter_;
  double loss_ = 0;
};

}  // namespace sheaf::mil
