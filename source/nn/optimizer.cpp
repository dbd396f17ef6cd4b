#include "sheaf/nn/optimizer.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <unordered_map>

#include "sheaf/core/copy/copy.h"
#include "sheaf/core/index/sparse.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/core/update/kernels.h"
#include "sheaf/nn/checks.h"
#include "sheaf/tensor/shapes.h"
#include "sheaf/tensor/state.h"
#include "sheaf/tensor/xlink.h"

namespace sheaf {
namespace detail {

struct Optimization {
  struct Entry {
    /// Follows a parameter that its module has moved or cast.
    void Follow() {
      for (XTensor& moment : moments)
        moment = Cast(To(moment, parameter.device()), parameter.dtype());
    }

    XTensor parameter;
    std::vector<XTensor> moments;  ///< One for each of the method's names.
    int64_t steps;
    int group;
  };

  struct Group {
    double RateFor(double rate) const { return own_rate * (rate / base_rate); }

    double decay;
    double own_rate = 1, base_rate = 1;  ///< It has the first while the optimiser has the second.
  };

  Optimization(const char* method, const std::vector<XTensor>& parameters, const auto& options,
               std::vector<std::string> kept)
      : name(method),
        learning_rate(Below(method, "learning_rate", options.learning_rate)),
        moment_names(std::move(kept)) {
    Add(parameters, {options.weight_decay});
    if (std::none_of(parameters.begin(), parameters.end(), std::mem_fn(&XTensor::requires_grad)))
      Fail(name, "no parameter requires a gradient");
  }

  void Add(const std::vector<XTensor>& parameters, const Group& group) {
    Below(name, "weight_decay", group.decay);
    if (parameters.empty()) Fail(name, "there are no parameters");
    std::unordered_map<const TensorState*, int> seen;
    for (const Entry& entry : entries) seen[&TensorState::Of(entry.parameter)] = entry.group;
    const auto number = static_cast<int>(groups.size());
    std::vector<Entry> added;
    for (const XTensor& x : parameters) {
      CheckFloat(name, x);
      if (x.link() != nullptr) Fail(name, "parameter ", added.size(), " is not a leaf");
      const auto [known, is_new] = seen.try_emplace(&TensorState::Of(x), number);
      if (known->second != number)
        Fail(name, "parameter ", added.size(), " is in group ", known->second, " already");
      if (!is_new) Fail(name, "parameter ", added.size(), " is in the list twice");
      std::vector<XTensor> moments(moment_names.size());
      for (XTensor& moment : moments) moment = Zeros(x.shape(), x.device(), x.dtype());
      added.push_back({x, std::move(moments), 0, number});
    }
    entries.insert(entries.end(), added.begin(), added.end());
    groups.push_back(group);
  }

  Group WithRate(Group group, double rate) const {
    if (learning_rate == 0)
      Fail(name, "a group's rate is kept as a ratio to the optimiser's, which is 0 now");
    group.own_rate = Below(name, "a group's learning_rate", rate);
    group.base_rate = learning_rate;
    return group;
  }

  Group& GroupAt(int group, int first) {
    if (group < first || group >= std::ssize(groups))
      Fail(name, "group ", group, " is not in [", first, ", ", groups.size(), ")");
    return groups[group];
  }

  const char* name;
  double learning_rate;
  std::vector<std::string> moment_names;
  nn::CustomOptimizer::Rule own_rule;  ///< If there is one, it takes the place of the kernel.
  bool is_decoupled = false;
  double epsilon = 0;
  UpdateRule<double> rule = {};
  std::vector<Group> groups;
  std::vector<Entry> entries;
};

}  // namespace detail

namespace nn {

using namespace detail;

namespace {

std::shared_ptr<Optimization> MakeAdam(const char* name, const std::vector<XTensor>& parameters,
                                       const auto& options, bool decoupled) {
  auto adam = std::make_shared<Optimization>(name, parameters, options,
                                             std::vector<std::string>{"mean", "square"});
  UpdateRule<double>& rule = adam->rule;
  adam->is_decoupled = decoupled;
  rule.beta1 = Below(name, "beta1", options.beta1, 1);
  rule.beta2 = Below(name, "beta2", options.beta2, 1);
  rule.rest1 = 1 - rule.beta1;
  rule.rest2 = 1 - rule.beta2;
  adam->epsilon = Below(name, "epsilon", options.epsilon);
  return adam;
}

std::shared_ptr<Optimization> MakeSgd(const std::vector<XTensor>& parameters,
                                      const SgdOptions& options) {
  const double momentum = Below("Sgd", "momentum", options.momentum, 1);
  if (options.nesterov && momentum == 0) Fail("Sgd", "nesterov needs a momentum above 0");
  auto sgd = std::make_shared<Optimization>("Sgd", parameters, options,
                                            std::vector<std::string>(momentum > 0 ? 1 : 0, "mean"));
  UpdateRule<double>& rule = sgd->rule;
  rule.beta1 = momentum;
  rule.rest1 = 1;
  rule.of_grad = options.nesterov ? 1 : 0;
  rule.of_mean = options.nesterov ? momentum : 1;
  return sgd;
}

std::shared_ptr<Optimization> MakeCustom(const std::vector<XTensor>& parameters,
                                         CustomOptimizer::Rule rule,
                                         const CustomOptimizerOptions& options) {
  constexpr const char* kName = "CustomOptimizer";
  if (!rule) Fail(kName, "it has no rule");
  for (const std::string& name : options.state) {
    if (name.empty() || std::ranges::count(options.state, name) > 1)
      Fail(kName, "the name `", name, "` of its state is empty, or is there twice");
  }
  auto custom = std::make_shared<Optimization>(kName, parameters, options, options.state);
  custom->own_rule = std::move(rule);
  return custom;
}

/// What a user's rule changes: a parameter and its moments or, for a sparse gradient, copies of
/// their rows.
struct Stepped {
  explicit Stepped(const Optimization::Entry& whole)
      : entry(whole),
        rows(TensorState::Of(whole.parameter.grad()).sparse_rows),
        parameter(whole.parameter),
        moments(whole.moments) {
    if (!rows.defined()) return;
    parameter = TakeRows(parameter, rows);
    for (XTensor& moment : moments) moment = TakeRows(moment, rows);
  }

  /// Puts copies back, once the step has been launched.
  void Finish() const {
    MarkChanged(entry.parameter);
    if (!rows.defined()) return;
    PutRows(entry.parameter, rows, parameter);
    for (size_t k = 0; k < moments.size(); ++k) PutRows(entry.moments[k], rows, moments[k]);
  }

  const Optimization::Entry& entry;
  XTensor rows, parameter;
  std::vector<XTensor> moments;
};

void StepByOwnRule(Optimization& custom) {
  const NoGrad no_grad;
  for (Optimization::Entry& entry : custom.entries) {
    const XTensor grad = entry.parameter.grad();
    if (!grad.defined()) continue;
    const Optimization::Group& group = custom.groups[entry.group];
    const Stepped stepped(entry);
    custom.own_rule({stepped.parameter, Detach(grad), stepped.moments,
                     group.RateFor(custom.learning_rate), group.decay, entry.steps + 1});
    stepped.Finish();
    ++entry.steps;
  }
}

/// Whether the root of a second moment whose terms are all below kLeastMoment is lost in the
/// rounding of its sum with epsilon.
bool HidesSmallSquares(const Optimization& adam, DataType dtype) {
  const bool is_float = dtype == DataType::Float32;
  const double rounding = adam.epsilon * (is_float ? 0x1p-22 : 0x1p-51);
  return rounding * rounding * adam.rule.rest2 >=
         (is_float ? kLeastMoment<float> : kLeastMoment<double>);
}

}  // namespace

Sgd::Sgd(const std::vector<XTensor>& parameters, const SgdOptions& options)
    : Optimizer(MakeSgd(parameters, options)) {}

Adam::Adam(const std::vector<XTensor>& parameters, const AdamOptions& options)
    : Optimizer(MakeAdam("Adam", parameters, options, false)) {}

AdamW::AdamW(const std::vector<XTensor>& parameters, const AdamWOptions& options)
    : Optimizer(MakeAdam("AdamW", parameters, options, true)) {}

CustomOptimizer::CustomOptimizer(const std::vector<XTensor>& parameters, Rule rule,
                                 const CustomOptimizerOptions& options)
    : Optimizer(MakeCustom(parameters, std::move(rule), options)) {}

int Optimizer::AddGroup(const std::vector<XTensor>& parameters, const GroupOptions& options) {
  const Optimization::Group group{options.weight_decay.value_or(shared_->groups[0].decay)};
  shared_->Add(parameters,
               options.learning_rate ? shared_->WithRate(group, *options.learning_rate) : group);
  return static_cast<int>(shared_->groups.size()) - 1;
}

void Optimizer::Step() {
  const Profiled profiled(shared_->name, " step");
  for (Optimization::Entry& entry : shared_->entries) {
    const DataType dtype = entry.parameter.dtype();
    if (IsHalf(dtype))
      Fail(shared_->name, "small steps would be lost in ", dtype, "; keep parameters in Float32");
    RefuseCapture(shared_->name, entry.parameter.device(), "count steps or follow the rate");
    if (entry.parameter.grad().defined()) CheckWritable(shared_->name, entry.parameter);
    entry.Follow();
  }
  if (shared_->own_rule) return StepByOwnRule(*shared_);
  UpdateKernel kernel{shared_->rule};
  int number = 0;
  Device device = Device::Cpu();
  const auto flush = [&] {
    if (kernel.count > 0) Launch(device, kernel);
    kernel.count = 0;
  };
  for (Optimization::Entry& entry : shared_->entries) {
    const XTensor& x = entry.parameter;
    const XTensor grad = x.grad();
    if (!grad.defined()) continue;
    if (entry.group != number || x.device() != device || x.dtype() != kernel.dtype ||
        kernel.count == UpdateKernel::kMostParameters) {
      flush();
    }
    number = entry.group;
    const Optimization::Group& group = shared_->groups[number];
    const double rate = group.RateFor(shared_->learning_rate);
    kernel.rule.decay = shared_->is_decoupled ? 0 : group.decay;
    kernel.rule.shrink = shared_->is_decoupled ? 1 - rate * group.decay : 1;
    device = x.device();
    kernel.dtype = x.dtype();
    kernel.rule.hides = HidesSmallSquares(*shared_, x.dtype()) ? 1 : 0;
    ++entry.steps;
    const auto reached = [&](double beta) {
      return entry.moments.size() == 2 ? 1 - std::pow(beta, entry.steps) : 1;
    };
    const double root_bias = std::sqrt(reached(kernel.rule.beta2));
    const auto moment = [&](size_t k) {
      return k < entry.moments.size() ? DataToChange(entry.moments[k]) : nullptr;
    };
    const XTensor& rows = TensorState::Of(grad).sparse_rows;
    kernel.parameters[kernel.count++] = {DataToChange(x),
                                         DataOf(grad),
                                         moment(0),
                                         moment(1),
                                         grad.size(),
                                         rate * root_bias / reached(kernel.rule.beta1),
                                         shared_->epsilon * root_bias,
                                         static_cast<const int64_t*>(DataOrNull(rows)),
                                         rows.defined() ? SizeBetween(x.shape(), 1, x.order()) : 1};
    MarkChanged(x);
  }
  flush();
}

void Optimizer::ClearGrad() {
  for (const Optimization::Entry& entry : shared_->entries) entry.parameter.ClearGrad();
}

std::vector<XTensor> Optimizer::parameters() const {
  std::vector<XTensor> list;
  list.reserve(shared_->entries.size());
  for (const Optimization::Entry& entry : shared_->entries) list.push_back(entry.parameter);
  return list;
}

double Optimizer::learning_rate() const { return shared_->learning_rate; }

void Optimizer::set_learning_rate(double rate) {
  shared_->learning_rate = Below(shared_->name, "learning_rate", rate);
}

double Optimizer::group_learning_rate(int group) const {
  return shared_->GroupAt(group, 0).RateFor(learning_rate());
}

void Optimizer::set_group_learning_rate(int group, double rate) {
  Optimization::Group& found = shared_->GroupAt(group, 1);
  found = shared_->WithRate(found, rate);
}

NamedTensors Optimizer::state() const {
  NamedTensors named;
  std::vector<int64_t> steps;
  for (Optimization::Entry entry : shared_->entries) {
    entry.Follow();
    const std::string position = std::to_string(steps.size());
    for (size_t k = 0; k < entry.moments.size(); ++k)
      named[position + '.' + shared_->moment_names[k]] = entry.moments[k];
    steps.push_back(entry.steps);
  }
  named["steps"] = FromVector(steps, {std::ssize(steps)});
  named["learning_rate"] = FromVector<double>({learning_rate()}, {});
  std::vector<double> rates;
  for (const Optimization::Group& group : std::span(shared_->groups).subspan(1))
    rates.insert(rates.end(), {group.own_rate, group.base_rate});
  if (!rates.empty()) named["group_rates"] = FromVector(rates, {std::ssize(rates) / 2, 2});
  return named;
}

void Optimizer::set_state(const NamedTensors& state) {
  CheckSameState(shared_->name, this->state(), state);
  const std::vector<int64_t> steps = state.at("steps").ToVector<int64_t>();
  std::vector<Optimization::Entry> entries = shared_->entries;
  for (size_t i = 0; i < entries.size(); ++i) {
    Optimization::Entry& entry = entries[i];
    for (size_t k = 0; k < entry.moments.size(); ++k) {
      entry.moments[k] = CopyTo(state.at(std::to_string(i) + '.' + shared_->moment_names[k]),
                                entry.parameter.device());
    }
    Below(shared_->name, "a count of steps", static_cast<double>(steps[i]), 0x1p62);
    entry.steps = steps[i];
  }
  std::vector<Optimization::Group> groups = shared_->groups;
  const auto rates =
      groups.size() > 1 ? state.at("group_rates").ToVector<double>() : std::vector<double>();
  for (size_t i = 1; i < groups.size(); ++i) {
    groups[i].own_rate = Below(shared_->name, "a group's learning_rate", rates[2 * i - 2]);
    groups[i].base_rate = Positive(shared_->name, "the rate that it goes with", rates[2 * i - 1]);
  }
  set_learning_rate(state.at("learning_rate").Item<double>());
  shared_->entries = std::move(entries);
  shared_->groups = std::move(groups);
}

}  // namespace nn
}  // namespace sheaf
