#include "sheaf/mil/ridge/descent.h"

#include <algorithm>
#include <cmath>

namespace sheaf::mil {

DesignMatrix::DesignMatrix(const Design& design, int64_t regressors, Device device)
    : dense_(To(design.dense, device)), variances_(ReduceVariance(dense_, 0)) {
  const int64_t terms = regressors - dense_.dim(1);
  if (terms == 0) return;
  Indices rows, columns;
  std::vector<float> weights;
  for (int64_t row = 0; row < bags(); ++row) {
    for (const auto& [column, weight] : design.terms[row]) {
      rows.push_back(row);
      columns.push_back(column);
      weights.push_back(static_cast<float>(weight));
    }
  }
  const XTensor of_bags = FromVector(rows, device), of_terms = FromVector(columns, device);
  weights_ = FromVector(weights, device);
  by_bag_ = Segments::FromEdges(of_terms, of_bags, terms, bags());
  by_term_ = Segments::FromEdges(of_bags, of_terms, bags(), terms);
  variances_ = Concatenate({variances_, ReduceSum(Ones({bags()}, device) / bags(), by_term_,
                                                  {.edge_weights = weights_ * weights_})});
}

XTensor DesignMatrix::Times(const XTensor& weights) const {
  XTensor product = MatrixMul(dense_, Slice(weights, 0, dense_.dim(1)));
  if (!weights_.defined()) return product;
  return product + ReduceSum(Slice(weights, dense_.dim(1), weights.dim(0)), by_bag_,
                             {.edge_weights = weights_});
}

XTensor DesignMatrix::TransposedTimes(const XTensor& slopes) const {
  XTensor product = MatrixMul(dense_, slopes, {.transpose_a = true});
  if (!weights_.defined()) return product;
  return Concatenate({product, ReduceSum(slopes, by_term_, {.edge_weights = weights_})});
}

Descent::Descent(const DesignMatrix& design, const std::vector<LinearFit>& fits, XTensor deviations)
    : design_(design),
      fits_(fits),
      deviations_(std::move(deviations)),
      scales_(Ones(deviations_.shape(), design.device())),
      values_(Zeros(deviations_.shape(), design.device())) {
  for (int64_t first = 0; const LinearFit& fit : fits) {
    State state{std::exchange(first, first + fit.outputs()), {}};
    const std::vector<double>& usual = fit.likelihood.usual();
    for (size_t i = 0; i < fit.rows.size(); ++i)
      state.answers.insert(state.answers.end(), usual.begin(), usual.end());
    state.loss = fit.likelihood.Loss(state.answers, state.slopes);
    states_.push_back(std::move(state));
  }
}

XTensor Descent::Gradient() const {
  const int64_t columns = values_.dim(1);
  const XTensor slopes = Zeros({design_.bags(), columns});
  for (size_t f = 0; f < fits_.size(); ++f) {
    const double* next = states_[f].slopes.first.data();
    const double unit = fits_[f].likelihood.unit();
    float* const out = slopes.data<float>() + states_[f].first;
    for (const int64_t outputs = fits_[f].outputs(); const int64_t row : fits_[f].rows) {
      for (int64_t c = 0; c < outputs; ++c)
        out[row * columns + c] = static_cast<float>(unit * *next++);
    }
  }
  return design_.TransposedTimes(To(slopes, design_.device())) * scales_ + values_;
}

std::vector<double> Descent::SumsOf(const XTensor& x) const {
  const std::vector<float> columns = ReduceSum(x, 0).ToVector<float>();
  std::vector<double> sums(fits_.size());
  for (size_t f = 0; f < fits_.size(); ++f) {
    for (int64_t c = 0; c < fits_[f].outputs(); ++c) sums[f] += columns[states_[f].first + c];
  }
  return sums;
}

XTensor Descent::RowOf(const std::vector<double>& values) const {
  std::vector<float> row;
  for (size_t f = 0; f < fits_.size(); ++f)
    row.insert(row.end(), fits_[f].outputs(), static_cast<float>(values[f]));
  return FromVector(row, design_.device());
}

/// The objective's `slope` is along the direction, whose squared `length` and whose product with
/// the values, `across`, give the penalty.
double Descent::Step(size_t f, const XTensor& changes, double slope, double across, double length) {
  constexpr int kMostHalvings = 12;
  const LinearFit& fit = fits_[f];
  State& state = states_[f];
  TaskAnswers change(state.answers.size()), tried(change.size());
  const float* const all = changes.data<float>() + state.first;
  const int64_t outputs = fit.outputs(), columns = changes.dim(1);
  for (size_t i = 0; const int64_t row : fit.rows) {
    for (int64_t c = 0; c < outputs; ++c)
      change[i++] = fit.likelihood.unit() * all[row * columns + c];
  }
  double step = -slope / (fit.likelihood.Curvature(state.slopes, change) + length);
  for (int halvings = 0; halvings < kMostHalvings; ++halvings, step /= 2) {
    for (size_t i = 0; i < tried.size(); ++i) tried[i] = state.answers[i] + step * change[i];
    const double loss = fit.likelihood.Loss(tried, state.slopes);
    if (!(loss + step * (across + step * length / 2) <= state.loss)) continue;
    state.answers = std::move(tried);
    state.loss = loss;
    return step;
  }
  fit.likelihood.Loss(state.answers, state.slopes);
  return 0;
}

void Descent::Solve(double scale) {
  constexpr int kMostSteps = 30;
  // A fit has arrived once two steps in a row gain less than this share of its loss.
  constexpr double kLeastGain = 3e-4;
  const XTensor before = weights();
  // The constant's prior does not change with the scale.
  scales_ = Concatenate({Ones({1, values_.dim(1)}, design_.device()),
                         Slice(deviations_, 1, deviations_.dim(0)) * scale});
  values_ = before / Maximum(scales_, 1e-30);
  XTensor gradient = Gradient(), direction = -gradient;
  std::vector<double> squares = SumsOf(gradient * gradient);
  std::vector<int> idle(fits_.size());
  for (int taken = 0; taken < kMostSteps; ++taken) {
    const XTensor changes = To(design_.Times(direction * scales_), Device::Cpu());
    const std::vector<double> slopes = SumsOf(gradient * direction),
                              across = SumsOf(values_ * direction),
                              lengths = SumsOf(direction * direction);
    std::vector<double> steps(fits_.size());
    for (size_t f = 0; f < fits_.size(); ++f) {
      if (idle[f] < 2 && lengths[f] > 0)
        steps[f] = Step(f, changes, slopes[f], across[f], lengths[f]);
      idle[f] = -slopes[f] * steps[f] / 2 > kLeastGain * states_[f].loss ? 0 : idle[f] + 1;
    }
    values_ += direction * RowOf(steps);
    if (std::ranges::min(idle) >= 2) return;
    // Polak and Ribiere's rule.
    const XTensor next = Gradient();
    std::vector<double> kept = SumsOf(next * (next - gradient));
    for (size_t f = 0; f < fits_.size(); ++f)
      kept[f] = steps[f] == 0 ? 0 : std::max(kept[f] / squares[f], 0.0);
    gradient = next;
    squares = SumsOf(gradient * gradient);
    direction = direction * RowOf(kept) - gradient;
  }
}

}  // namespace sheaf::mil
