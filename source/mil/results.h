// What the jobs of Sheaf::mil give back, and what they throw.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sheaf/tensor/error.h"

namespace sheaf::mil {

/// The Error for a fault in the data or in a model's file, or for an option that does not fit them.
class InputError : public Error {
 public:
  explicit InputError(const std::string& message);

  /// What `what` says, with marks for the options that it names; a front end spells those.
  const char* message() const { return message_.what(); }

 private:
  std::runtime_error message_;  ///< Unlike a string, it is copied without throwing.
};

/// The Error with which a job ends once RunOptions::stop asks it to.
class Cancelled : public Error {
 public:
  Cancelled() : Error("the job was cancelled") {}
};

/// Something that was assumed, skipped or corrected.
struct Notice {
  std::string kind;         ///< A name that programs can rely on, such as `groups`.
  std::string message;      ///< A sentence for the user.
  bool is_warning = false;  ///< Whether the data is probably not as the user meant it.
};

/// What one label asks for: one of some classes, a number, or who survives longer.
struct Task {
  bool has_classes() const { return !classes.empty(); }
  bool is_binary() const { return classes.size() == 2; }
  bool is_regression() const { return !has_classes() && !is_survival; }
  /// How many columns of a prediction are this task's.
  int64_t outputs() const { return has_classes() ? std::ssize(classes) : 1; }

  std::vector<std::string> classes = {};  ///< Of two, the second is the positive one.
  bool is_survival = false;               ///< Such a task is the only one.
  std::string name = {};                  ///< Its label's, if there are several tasks.
  /// The probability from which a bag is called positive, if not where that is the likelier class.
  std::optional<double> threshold = {};
};

/// A score on held-out bags. What is not defined is NaN.
struct Estimate {
  std::string name;               ///< Such as `auc`, `r2` or `c_index`.
  std::string task = {};          ///< Of several; empty for the mean of them all.
  double mean = 0;                ///< Over the repeats, each of which is measured on all its bags.
  double fold_deviation = NAN;    ///< The standard deviation among all the folds.
  double repeat_deviation = NAN;  ///< The same among the repeats.
  double low = NAN, high = NAN;   ///< The mean's 95% confidence interval.
};

/// A simpler model's score on the same folds, beside the whole model's.
struct Comparison {
  std::string name;              ///< `accuracy`, `auc`, `r2` or `c_index`.
  std::string task = {};         ///< As in Estimate.
  double score = 0;              ///< The simpler model's.
  double gain = 0;               ///< The whole model's score less that.
  double low = NAN, high = NAN;  ///< The gain's 95% confidence interval.
};

/// How much a field moves a model's predictions.
struct Importance {
  /// Such as `age`, `events[].value` or `events[name=pH].value`. A list's own path stands for its
  /// length, and a bag's matrix is the list `instances`.
  std::string field;
  /// In proportion to the standard deviation of its effect among the samples. The shares add up
  /// to 1.
  double share = 0;
};

/// One value of a sample that has moved its prediction.
struct Reason {
  std::string path = {};   ///< Such as `events[17].value`. Positions count from 0.
  std::string value = {};  ///< What is there. It is empty if that is missing.
  /// What it adds to the log-odds of the positive or the predicted class, the value or the risk.
  double effect = 0;
  std::string task = {};  ///< Of several.
};

}  // namespace sheaf::mil
