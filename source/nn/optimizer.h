// Optimisers, whose steps are PyTorch's. They update Float32 and Float64 parameters.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sheaf/tensor/xtensor.h"

namespace sheaf {

namespace detail {
struct Optimization;
}  // namespace detail

namespace nn {

/// The options of Optimizer::AddGroup, given by name. One that is left out is the optimiser's own.
struct GroupOptions {
  /// The group's rate now. It keeps its ratio to the optimiser's, so a schedule scales both.
  std::optional<double> learning_rate = {};
  /// In the sense of the optimiser's own.
  std::optional<double> weight_decay = {};
};

/// Any optimiser. A variable of this type can hold each of those below, and copies share their
/// state.
class Optimizer {
 public:
  /// Takes on more parameters, with a rate and a decay of their own, and returns the group's
  /// number. The constructor's parameters are group 0.
  int AddGroup(const std::vector<XTensor>& parameters, const GroupOptions& options = {});

  /// Updates, in place, each parameter that has a gradient. If that is sparse, only its rows
  /// change, with their moments and their decay.
  void Step();

  /// Forgets the gradients of all the parameters.
  void ClearGrad();

  /// The parameters, in the order in which they were given.
  std::vector<XTensor> parameters() const;

  /// The learning rate of the next step.
  double learning_rate() const;

  /// Changes the learning rate, and those of the other groups in proportion.
  void set_learning_rate(double rate);

  /// One group's learning rate for the next step.
  double group_learning_rate(int group) const;

  /// Changes the ratio of an added group's rate to the optimiser's, so that it is now `rate`.
  void set_group_learning_rate(int group, double rate);

  /// The learning rates, and the moments and step counts under their parameters' positions. A
  /// second moment that is out of its type's range is given as minus its root.
  NamedTensors state() const;

  /// Copies in the state of an optimiser like this one. If it throws, nothing has changed.
  void set_state(const NamedTensors& state);

 private:
  friend struct Sgd;
  friend struct Adam;
  friend struct AdamW;
  friend struct CustomOptimizer;

  explicit Optimizer(std::shared_ptr<detail::Optimization> shared) : shared_(std::move(shared)) {}

  std::shared_ptr<detail::Optimization> shared_;
};

/// The options of Sgd, given by name.
struct SgdOptions {
  double learning_rate = 1e-3;  ///< What the gradient is multiplied by.
  double weight_decay = 0;      ///< This times a parameter is added to its gradient.
  double momentum = 0;          ///< The fraction of its velocity that a parameter keeps.
  bool nesterov = false;        ///< Whether a step looks ahead along the velocity.
};

/// Stochastic gradient descent.
struct Sgd : Optimizer {
  /// Optimises `parameters`, which are distinct leaves.
  explicit Sgd(const std::vector<XTensor>& parameters, const SgdOptions& options = {});
};

/// The options of Adam, given by name.
struct AdamOptions {
  double learning_rate = 1e-3;  ///< About how far a step moves an element.
  double weight_decay = 0;      ///< This times a parameter is added to its gradient.
  double beta1 = 0.9;           ///< The decay of the gradient's running mean.
  double beta2 = 0.999;         ///< The decay of its square's running mean.
  double epsilon = 1e-8;        ///< Added to the denominator.
};

/// Adam (Kingma and Ba).
struct Adam : Optimizer {
  /// Optimises `parameters`, which are distinct leaves.
  explicit Adam(const std::vector<XTensor>& parameters, const AdamOptions& options = {});
};

/// The options of AdamW, given by name.
struct AdamWOptions {
  double learning_rate = 1e-3;  ///< About how far a step moves an element.
  double weight_decay = 1e-2;   ///< Each step shrinks a parameter by this times the learning rate.
  double beta1 = 0.9;           ///< The decay of the gradient's running mean.
  double beta2 = 0.999;         ///< The decay of its square's running mean.
  double epsilon = 1e-8;        ///< Added to the denominator.
};

/// Adam with decoupled weight decay (Loshchilov and Hutter).
struct AdamW : Optimizer {
  /// Optimises `parameters`, which are distinct leaves.
  explicit AdamW(const std::vector<XTensor>& parameters, const AdamWOptions& options = {});
};

/// What the rule of a CustomOptimizer is given for one parameter. With a sparse gradient, the
/// tensors hold only the rows that it has.
struct UpdateCall {
  XTensor parameter;           ///< To be updated in place.
  XTensor grad;                ///< Its gradient.
  std::vector<XTensor> state;  ///< A tensor for each name in the options, to be updated in place.
  double learning_rate = 0;    ///< That of the parameter's group, for this step.
  double weight_decay = 0;     ///< That of its group. Only the rule applies it.
  int64_t step = 0;            ///< Which of this parameter's steps it is, from 1.
};

/// The options of CustomOptimizer, given by name.
struct CustomOptimizerOptions {
  double learning_rate = 1e-3;  ///< Given to the rule.
  double weight_decay = 0;      ///< Given to the rule.
  /// The names of the tensors that are kept for each parameter. They start as zeros of its shape,
  /// follow it to another device or type, and are saved.
  std::vector<std::string> state = {};
};

/// An optimiser with a rule of your own. Groups, schedules, Save and Load work as for the others.
struct CustomOptimizer : Optimizer {
  /// Updates a parameter and its state; nothing inside it is recorded.
  using Rule = std::function<void(const UpdateCall& call)>;

  /// Optimises `parameters`, which are distinct leaves.
  CustomOptimizer(const std::vector<XTensor>& parameters, Rule rule,
                  const CustomOptimizerOptions& options = {});
};

}  // namespace nn
}  // namespace sheaf
