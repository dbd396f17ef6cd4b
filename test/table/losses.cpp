// The table's losses with options, and those that give each term.
#include <cmath>

#include "table/reference.h"

namespace sheaf::test {
namespace {

constexpr double kSmoothing = 0.25;
constexpr int64_t kIgnored = 1;

std::vector<Problem> DistinctOn(const std::vector<Shape>& shapes, int inputs) {
  std::vector<Problem> all;
  all.reserve(shapes.size());
  for (const Shape& shape : shapes)
    all.push_back({.inputs = std::vector(inputs, Array{shape}), .over = -1, .is_distinct = true});
  return all;
}

/// Rows of 1/2, 1/4, ... and the last again, each turned by one more place; every type holds them.
Array ProbabilitiesFor(const Shape& shape) {
  Array all{.shape = shape, .is_given = true};
  const int64_t used = std::min<int64_t>(shape[1], 12);
  for (int64_t i = 0; i < shape.size(); ++i) {
    const int64_t place = (i + i / shape[1]) % shape[1];
    all.values.push_back(
        place < used ? std::ldexp(1, -static_cast<int>(std::min(place + 1, used - 1))) : 0);
  }
  return all;
}

/// Class c has the weight c + 1, and row r the label r modulo 3, unless probabilities are given.
Case Classified(const std::string& name, bool is_soft, bool takes_mean) {
  const auto run = [=](const Call& call) {
    const XTensor& x = call.in[0];
    nn::CrossEntropyOptions options{Range(x.dim(1), x.device(), x.dtype()) + 1, kSmoothing};
    if (!is_soft) options.ignored_label = kIgnored;
    const XTensor labels = is_soft ? call.in[1] : Mod(Range(x.dim(0), x.device()), 3);
    return (takes_mean ? nn::CrossEntropyWithLogits : nn::CrossEntropiesWithLogits)(x, labels,
                                                                                    options);
  };
  const auto plain = [=](const Problem& problem) {
    const int64_t classes = problem.inputs[0].shape[1];
    Array each{{problem.inputs[0].shape[0]}};
    double total = 0;
    double weight = 0;
    for (const Slice& slice : SlicesOf(problem).all) {
      const std::vector<double> logarithms = reference::LogSoftmax(SampleOf(problem, slice));
      const int64_t label = std::ssize(each.values) % 3;
      double& loss = each.values.emplace_back(0);
      if (!is_soft && label == kIgnored) continue;
      for (int64_t c = 0; c < classes; ++c) {
        const double target = is_soft ? problem.inputs[1].values[slice.positions[c]] : c == label;
        loss -= (target * (1 - kSmoothing) + kSmoothing / static_cast<double>(classes)) *
                static_cast<double>(c + 1) * logarithms[c];
      }
      total += loss;
      weight += is_soft ? 1 : static_cast<double>(label + 1);
    }
    return takes_mean ? Array{Shape(), {total / weight}} : each;
  };
  return {name,
          [=] {
            std::vector<Problem> all = DistinctOn({{1, 3}, {7, 5}, {0, 4}, {3000, 30}}, 1);
            for (Problem& problem : all) {
              if (is_soft) problem.inputs.push_back(ProbabilitiesFor(problem.inputs[0].shape));
            }
            return all;
          },
          run, plain};
}

Case Survived(const std::string& name, nn::CoxTies ties, bool takes_mean) {
  const auto time = [](int64_t i) { return i * 7 % 11; };
  const auto died = [](int64_t i) { return i % 3 != 1; };
  const auto run = [=](const Call& call) {
    const XTensor subjects = Range(call.in[0].size(), call.in[0].device());
    return (takes_mean ? nn::CoxLoss : nn::CoxLosses)(call.in[0], Mod(subjects * 7, 11),
                                                      NotEqual(Mod(subjects, 3), 1), {ties});
  };
  const auto plain = [=](const Problem& problem) {
    const std::vector<double>& risks = problem.inputs[0].values;
    Array each{problem.inputs[0].shape, std::vector<double>(risks.size())};
    long double total = 0;
    double events = 0;
    for (int64_t now = 0; now < 11; ++now) {
      long double at_risk = 0;
      long double dying = 0;
      std::vector<int64_t> dead;
      for (int64_t i = 0; i < std::ssize(risks); ++i) {
        if (time(i) >= now) at_risk += std::exp(risks[i]);
        if (time(i) != now || !died(i)) continue;
        dying += std::exp(risks[i]);
        dead.push_back(i);
      }
      long double sum = 0;
      for (size_t l = 0; l < dead.size(); ++l)
        sum += std::log(at_risk - (ties == nn::CoxTies::Efron ? dying * l / dead.size() : 0));
      for (const int64_t i : dead)
        total += each.values[i] = static_cast<double>(sum / dead.size() - risks[i]);
      events += static_cast<double>(dead.size());
    }
    return takes_mean ? Array{Shape(), {static_cast<double>(total / std::max(events, 1.0))}} : each;
  };
  return Case{name,
              [] {
                return DistinctOn({{0}, {1}, {2}, {9}, {60}, {5000}}, 1);
              },
              run, plain}
      .WithoutThreads()
      .NearZeroAsNearOne();
}

Case OfEachElement(const std::string& name, XTensor (*run)(const XTensor&, const XTensor&),
                   double (*plain)(double, double)) {
  Case row = Binary(name, run, plain).NearZeroAsNearOne();
  row.problems = [] { return DistinctOn({Shape(), {0}, {5, 3}, {70000}}, 2); };
  return row;
}

/// Only the predictions have a gradient, so few of them take one kernel.
Case WithFixedTargets(Case row) {
  row.name += "OfFixedTargets";
  row.problems = [problems = row.problems] {
    std::vector<Problem> all = problems();
    for (const int64_t size : {4096, 4097}) all.push_back(DistinctOn({{size}}, 2)[0]);
    for (Problem& problem : all) problem.inputs[1].has_gradient = false;
    return all;
  };
  return row;
}

}  // namespace

std::vector<Case> MoreLosses(const std::vector<Case>& earlier) {
  std::vector<Case> all = {
      Classified("SmoothedCrossEntropy", false, true),
      Classified("SmoothedCrossEntropies", false, false),
      Classified("SoftCrossEntropy", true, true),
      Classified("SoftCrossEntropies", true, false),
      Survived("CoxLoss", nn::CoxTies::Efron, true),
      Survived("CoxLosses", nn::CoxTies::Efron, false),
      Survived("BreslowCoxLoss", nn::CoxTies::Breslow, true),
      {"UnweightedCrossEntropy",
       [] {
         return DistinctOn({{1, 2}, {7, 5}, {0, 4}, {3000, 30}}, 1);
       },
       [](const Call& call) {
         return nn::CrossEntropyWithLogits(
             call.in[0], Zeros({call.in[0].dim(0)}, call.in[0].device(), DataType::Int64));
       },
       [](const Problem& problem) {
         Sample losses;
         for (const Slice& slice : SlicesOf(problem).all)
           losses.x.push_back(-reference::LogSoftmax(SampleOf(problem, slice))[0]);
         losses.weights.resize(losses.x.size(), 1);
         return Array{Shape(), {reference::Mean(losses)}};
       }},
      OfEachElement("SquaredErrors", nn::SquaredErrors,
                    [](double a, double b) { return (a - b) * (a - b); }),
      OfEachElement(
          "HuberLosses", [](auto& a, auto& b) { return nn::HuberLosses(a, b, reference::kDelta); },
          [](double a, double b) { return reference::Huber(a - b); }),
      OfEachElement(
          "BinaryCrossEntropies",
          [](auto& a, auto& b) { return nn::BinaryCrossEntropiesWithLogits(a, b, {.weights = b}); },
          [](double x, double y) { return y * (std::log1p(std::exp(x)) - x * y); })};
  for (const Case& row : earlier) {
    if (row.name == "MeanSquaredError" || row.name == "HuberLoss" ||
        row.name == "BinaryCrossEntropy")
      all.push_back(WithFixedTargets(row));
  }
  return all;
}

}  // namespace sheaf::test
