#include "sheaf/nn/optimizer.h"

#include <algorithm>
#include <array>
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
#include "sheaf/tensor/state.h"

namespace sheaf {
namespace detail {

struct Optimization {
  /// A moment that the method does not keep is undefined.
  struct Entry {
    /// Follows a parameter that its module has moved or cast.
    void Follow() {
      for (XTensor* moment : {&mean, &square}) {
        if (moment->defined()) *moment = Cast(To(*moment, parameter.device()), parameter.dtype());
      }
    }

    XTensor parameter, mean, square;
    int64_t steps;
    int group;
  };

  struct Group {
    double RateFor(double rate) const { return own_rate * (rate / base_rate); }

    double decay;
    double own_rate = 1, base_rate = 1;  ///< It has the first while the optimiser has the second.
  };

  Optimization(const char* method, const std::vector<XTensor>& parameters, const auto& options,
               int kept)
      : name(method),
        learning_rate(Below(method, "learning_rate", options.learning_rate)),
        moments(kept) {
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
      const auto moment = [&](int k) {
        return k <= moments ? Zeros(x.shape(), x.device(), x.dtype()) : XTensor();
      };
      added.push_back({x, moment(1), moment(2), 0, number});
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
  int moments;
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
  auto adam = std::make_shared<Optimization>(name, parameters, options, 2);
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
  auto sgd = std::make_shared<Optimization>("Sgd", parameters, options, momentum > 0 ? 1 : 0);
  UpdateRule<double>& rule = sgd->rule;
  rule.beta1 = momentum;
  rule.rest1 = 1;
  rule.of_grad = options.nesterov ? 1 : 0;
  rule.of_mean = options.nesterov ? momentum : 1;
  return sgd;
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

int Optimizer::AddGroup(const std::vector<XTensor>& parameters, const GroupOptions& options) {
  const Optimization::Group group{options.weight_decay.value_or(shared_->groups[0].decay)};
  shared_->Add(parameters,
               options.learning_rate ? shared_->WithRate(group, *options.learning_rate) : group);
  return static_cast<int>(shared_->groups.size()) - 1;
}

void Optimizer::Step() {
  for (Optimization::Entry& entry : shared_->entries) {
    const DataType dtype = entry.parameter.dtype();
    if (IsHalf(dtype))
      Fail(shared_->name, "small steps would be lost in ", dtype, "; keep parameters in Float32");
    RefuseCapture(shared_->name, entry.parameter.device(), "count steps or follow the rate");
    entry.Follow();
  }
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
      return entry.square.defined() ? 1 - std::pow(beta, entry.steps) : 1;
    };
    const double root_bias = std::sqrt(reached(kernel.rule.beta2));
    // For a sparse gradient, the step is taken on copies of its rows.
    const XTensor& rows = TensorState::Of(grad).sparse_rows;
    const std::array whole = {x, entry.mean, entry.square};
    std::array stepped = whole;
    for (XTensor& each : stepped) {
      if (rows.defined() && each.defined()) each = TakeRows(each, rows);
    }
    const auto address = [&](int i) {
      return stepped.at(i).defined() ? DataToChange(stepped.at(i)) : nullptr;
    };
    kernel.parameters[kernel.count++] = {address(0),
                                         DataOf(grad),
                                         address(1),
                                         address(2),
                                         grad.size(),
                                         rate * root_bias / reached(kernel.rule.beta1),
                                         shared_->epsilon * root_bias};
    if (rows.defined()) flush();
    for (size_t i = 0; rows.defined() && i < whole.size(); ++i) {
      if (whole.at(i).defined()) PutRows(whole.at(i), rows, stepped.at(i));
    }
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
    if (entry.mean.defined()) named[position + ".mean"] = entry.mean;
    if (entry.square.defined()) named[position + ".square"] = entry.square;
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
    const auto copy = [&](const char* moment) {
      return CopyTo(state.at(std::to_string(i) + moment), entry.parameter.device());
    };
    if (entry.mean.defined()) entry.mean = copy(".mean");
    if (entry.square.defined()) entry.square = copy(".square");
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
