// The table's pooling layers, embeddings, normalisation and losses.
#include <algorithm>
#include <cmath>

#include "table/reference.h"

namespace sheaf::test {
namespace {

namespace ref = reference;

/// `layer`, moved to where `x` is and in its type.
template <class M>
M Like(const XTensor& x, M layer) {
  layer.MoveTo(x.device());
  layer.CastTo(x.dtype());
  return layer;
}

/// These are composed of other operations, which the other rows try on awkward data.
Problems OnDistinctData(const Problems& problems) {
  return [=] {
    std::vector<Problem> all = problems();
    for (Problem& problem : all) problem.is_distinct = true;
    return all;
  };
}

Case Pooled(const char* name, nn::Pooling (*make)(), double (*plain)(Sample&)) {
  const auto run = [=](const Call& call) {
    return Like(call.in[0], make())(call.in[0], std::get<Segments>(call.over));
  };
  return Reduction(
             name, run, [=](Sample s) { return s.x.empty() ? 0 : plain(s); },
             OnDistinctData(PoolingProblems))
      .NearZeroAsNearOne();
}

/// The input is the table, of which the indices name the rows from last to first.
Case Embedded(const char* name, sheaf::Reduction reduction, bool sparse, double (*plain)(Sample&)) {
  const auto run = [=](const Call& call) {
    const XTensor& x = call.in[0];
    const int64_t spare = 2, count = x.dim(0) + spare;
    Generator generator(0);
    const nn::EmbeddingBag layer = Like(
        x,
        nn::EmbeddingBag(count, x.dim(1), generator, {.reduction = reduction, .sparse = sparse}));
    const XTensor indices = x.dim(0) - 1 - Range(x.dim(0), x.device());
    const XTensor unused = Ones({spare, x.dim(1)}, x.device(), x.dtype());
    layer.set_state({{"weight", Concatenate({Gather(Detach(x), indices), unused})}});
    return layer(indices, std::get<Segments>(call.over));
  };
  return Reduction(
             name, run, [=](Sample s) { return s.x.empty() ? 0 : plain(s); }, PoolingProblems)
      .WithoutGradient()
      .WithoutThreads();
}

Case Loss(const char* name, XTensor (*run)(const XTensor&, const XTensor&),
          double (*plain)(double)) {
  const auto reference = [=](const Problem& problem) {
    Sample s{problem.inputs[0].values, {}, {}};
    for (size_t i = 0; i < s.x.size(); ++i) s.x[i] = plain(s.x[i] - problem.inputs[1].values[i]);
    s.weights.resize(s.x.size(), 1);
    return Array{Shape(), {ref::Mean(s)}};
  };
  return {name, OnDistinctData(SameShapeProblems),
          [=](const Call& call) { return run(call.in[0], call.in[1]); }, reference};
}

std::vector<Problem> RowProblems() {
  std::vector<Problem> all = BlockProblems();
  std::erase_if(all, [](const Problem& problem) { return problem.inputs[0].shape[2] < 3; });
  for (Problem& problem : all) problem.over = -1;
  return all;
}

}  // namespace

std::vector<Case> Layers() {
  const auto cross_entropy = [](const Call& call) {
    const XTensor& x = call.in[0];
    const XTensor labels =
        BroadcastTo(Minimum(Range(x.dim(1), x.device()), 2), {x.dim(0), x.dim(1)});
    return nn::CrossEntropyWithLogits(
        x, labels, {.class_weights = Range(x.dim(2), x.device(), x.dtype()) + 1});
  };
  const auto plain_cross_entropy = [](const Problem& problem) {
    Sample losses;
    for (const Slice& slice : SlicesOf(problem).all) {
      const int64_t label = std::min<int64_t>(std::ssize(losses.x) % problem.inputs[0].shape[1], 2);
      losses.x.push_back(-ref::LogSoftmax(SampleOf(problem, slice))[label]);
      losses.weights.push_back(static_cast<double>(label + 1));
    }
    return Array{Shape(), {ref::Mean(losses)}};
  };
  static constexpr double kStart = 0.69314718055994531;  // Softplus of 0, which every type holds.
  return {
      Pooled(
          "SumPooling", []() -> nn::Pooling { return nn::SumPooling(); },
          [](Sample& s) { return ref::Sum(s); }),
      Pooled(
          "MeanPooling", []() -> nn::Pooling { return nn::MeanPooling(); },
          [](Sample& s) { return ref::Mean(s); }),
      Pooled(
          "MaxPooling", []() -> nn::Pooling { return nn::MaxPooling(); },
          [](Sample& s) { return ref::Extreme(s, false); }),
      Pooled(
          "QuantilePooling", []() -> nn::Pooling { return nn::QuantilePooling(0.8); },
          [](Sample& s) { return ref::Quantile(s, 0.8, QuantileMethod::Linear); }),
      Pooled(
          "TopKPooling", []() -> nn::Pooling { return nn::TopKPooling(3); },
          [](Sample& s) {
            std::sort(s.x.rbegin(), s.x.rend());
            s.x.resize(std::min<size_t>(s.x.size(), 3));
            return ref::Mean(s);
          }),
      Pooled(
          "LogSumExpPooling", []() -> nn::Pooling { return nn::LogSumExpPooling(3, kStart); },
          [](Sample& s) {
            for (double& x : s.x) x = std::exp(kStart * x);
            return std::log(ref::Mean(s)) / kStart;
          })
          .Within(64),
      Pooled(
          "NormPooling", []() -> nn::Pooling { return nn::NormPooling(3, 1 + kStart); },
          [](Sample& s) {
            for (double& x : s.x) x = std::pow(std::abs(x), 1 + kStart);
            return std::pow(ref::Mean(s), 1 / (1 + kStart));
          }),
      Embedded("EmbeddingBagOfSums", sheaf::Reduction::Sum, false,
               [](Sample& s) { return ref::Sum(s); }),
      Embedded("SparseEmbeddingBagOfMeans", sheaf::Reduction::Mean, true,
               [](Sample& s) { return ref::Mean(s); }),
      Embedded("EmbeddingBagOfMaxima", sheaf::Reduction::Max, false,
               [](Sample& s) { return ref::Extreme(s, false); }),
      Transform(
          "LayerNorm",
          [](const Call& call) {
            const nn::LayerNorm layer = Like(call.in[0], nn::LayerNorm(call.in[0].dim(2)));
            const XTensor turns =
                Cos(Range(call.in[0].dim(2), call.in[0].device(), DataType::Float64));
            const XTensor whole = Cast(Round(turns), call.in[0].dtype());
            layer.set_state({{"weight", whole + 2}, {"bias", whole}});
            return layer(call.in[0]);
          },
          [](const Sample& s) {
            const double mean = ref::Mean(s);
            const double deviation = std::sqrt(ref::Variance(s, 0) + 1e-5);
            std::vector<double> y = s.x;
            for (size_t i = 0; i < y.size(); ++i) {
              const double whole = std::round(std::cos(i));
              y[i] = (y[i] - mean) / deviation * (whole + 2) + whole;
            }
            return y;
          },
          OnDistinctData(RowProblems))
          .NearZeroAsNearOne(),
      Transform(
          "RmsNorm",
          [](const Call& call) {
            const nn::RmsNorm layer = Like(call.in[0], nn::RmsNorm(call.in[0].dim(2), 0.01));
            const XTensor places = Range(call.in[0].dim(2), call.in[0].device());
            layer.set_state({{"weight", Cast(Mod(places, 4) - 1, call.in[0].dtype())}});
            return layer(call.in[0]);
          },
          [](const Sample& s) {
            long double squares = 0;
            for (const long double x : s.x) squares += x * x;
            const auto root = static_cast<double>(std::sqrt(squares / s.x.size() + 0.01));
            std::vector<double> y = s.x;
            for (size_t i = 0; i < y.size(); ++i)
              y[i] = y[i] / root * (static_cast<double>(i % 4) - 1);
            return y;
          },
          RowProblems),
      Case{"CrossEntropy", OnDistinctData(RowProblems), cross_entropy, plain_cross_entropy},
      Loss("MeanSquaredError", nn::MeanSquaredError, [](double d) { return d * d; }),
      Loss(
          "HuberLoss", [](auto& a, auto& b) { return nn::HuberLoss(a, b, reference::kDelta); },
          [](double d) { return reference::Huber(d); }),
  };
}

}  // namespace sheaf::test
