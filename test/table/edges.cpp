// The table's operations over edges.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "table/reference.h"

namespace sheaf::test {
namespace {

struct Sizes {
  int64_t rows, bags, edges, heads, width;
};

using Shapes = std::function<std::vector<Shape>(const Sizes&)>;

/// Random graphs with self-loops, repeated edges and empty bags. In the larger ones a bag has a
/// third of the edges, and so does a row.
std::vector<Problem> GraphProblems(bool is_square, const Shapes& shapes) {
  std::vector<Problem> problems;
  for (Sizes sizes : std::vector<Sizes>{{0, 0, 0, 2, 4},
                                        {3, 2, 0, 2, 4},
                                        {1, 1, 1, 1, 1},
                                        {3, 2, 5, 2, 3},
                                        {5, 7, 20, 4, 8},
                                        {9, 4, 30, 11, 1},
                                        {20, 30, 200, 3, 20},
                                        {6, 9, 25, 1, 83},
                                        {9, 6, 150, 2, 72},
                                        {7, 5, 40, 2, 264},
                                        {40, 30, 1700, 2, 16},
                                        {50, 70, 2500, 1, 5},
                                        {1100, 900, 17000, 4, 4},
                                        {700, 900, 66000, 2, 4}}) {
    if (is_square) sizes.bags = sizes.rows;
    std::mt19937_64 random(problems.size());
    const auto draw = [&](int64_t count) {
      return static_cast<int64_t>(random() % 3 == 0 ? count / 2 : random() % count);
    };
    BagLists bags{problems.size() % 3 == 1 ? BagLists::Lists : BagLists::Edges, {}, false};
    bags.lists.resize(sizes.bags);
    for (int64_t edge = 0; edge < sizes.edges; ++edge) {
      const int64_t bag = draw(sizes.bags);
      bags.lists[bag % 5 == 4 ? bag - 1 : bag].push_back(draw(sizes.rows));
    }
    Problem& problem =
        problems.emplace_back(Problem{.inputs = {}, .over = bags, .is_distinct = true});
    for (const Shape& shape : shapes(sizes)) problem.inputs.push_back({shape});
  }
  return problems;
}

/// An edge, and its row among the weights.
struct Edge {
  int64_t bag, row, place;
};

std::vector<Edge> EdgesIn(const Problem& problem, Loops loops = Loops::Keep) {
  const auto& bags = std::get<BagLists>(problem.over);
  std::vector<Edge> edges;
  int64_t place = 0;
  for (const auto& [bag, row] : bags.InOrderGiven()) {
    if (bag != row || loops != Loops::Replace) edges.push_back({bag, row, place});
    ++place;
  }
  for (int64_t bag = 0; loops != Loops::Keep && bag < std::ssize(bags.lists); ++bag)
    edges.push_back({bag, bag, place++});
  return edges;
}

int64_t BagsIn(const Problem& problem) {
  return std::ssize(std::get<BagLists>(problem.over).lists);
}

constexpr double kSlope = 0.3;
constexpr double kScale = 0.5;
/// The targets' rows are taken times this, so that sums fall on both sides of the kink and not on
/// it.
constexpr double kTurn = -0.6953125;

/// The inputs from `first` on are the sources' rows, the targets', and any vector.
std::vector<double> ScoresOf(const Problem& problem, const std::vector<Edge>& edges, EdgeScore kind,
                             size_t first) {
  const Array& sources = problem.inputs[first];
  const int64_t heads = sources.shape[1];
  const int64_t width = kind == EdgeScore::Gat ? 1 : sources.shape[2];
  std::vector<double> scores;
  for (const Edge& edge : edges) {
    for (int64_t head = 0; head < heads; ++head) {
      double score = 0;
      for (int64_t c = head * width; c < (head + 1) * width; ++c) {
        const double s = sources.values[edge.row * heads * width + c];
        const double t = kTurn * problem.inputs[first + 1].values[edge.bag * heads * width + c];
        const double factor = kind == EdgeScore::GatV2 ? problem.inputs[first + 2].values[c] : 1;
        score += kind == EdgeScore::Dot ? s * t : factor * std::max(s + t, kSlope * (s + t));
      }
      scores.push_back(score * kScale);
    }
  }
  return scores;
}

std::vector<Shape> ScoredShapes(const Sizes& s, EdgeScore kind) {
  if (kind == EdgeScore::Gat) return {{s.rows, s.heads}, {s.bags, s.heads}};
  std::vector<Shape> shapes = {{s.rows, s.heads, s.width}, {s.bags, s.heads, s.width}};
  if (kind == EdgeScore::GatV2) shapes.push_back({s.heads, s.width});
  return shapes;
}

EdgeScoreOptions ScoringOf(const Call& call, EdgeScore kind, size_t first) {
  return {kind, kind == EdgeScore::GatV2 ? call.in[first + 2] : XTensor(),
          kind == EdgeScore::Dot ? std::nullopt : std::optional(kSlope), kScale};
}

/// The softmax of each head's `scores` among each bag's edges.
std::vector<double> SharesOf(const std::vector<Edge>& edges, std::vector<double> scores,
                             int64_t bags, int64_t heads) {
  std::vector<Sample> samples(bags * heads);
  for (int64_t i = 0; i < std::ssize(scores); ++i) {
    Sample& sample = samples[edges[i / heads].bag * heads + i % heads];
    sample.x.push_back(scores[i]);
    sample.indices.push_back(i);
  }
  for (const Sample& sample : samples) {
    const std::vector<double> shares = reference::Softmax(sample);
    for (size_t i = 0; i < shares.size(); ++i) scores[sample.indices[i]] = shares[i];
  }
  return scores;
}

/// The sums of the first input, with `heads` weights for each edge.
Array SumsOf(const Problem& problem, const std::vector<Edge>& edges,
             const std::vector<double>& weights, int64_t heads) {
  const Array& x = problem.inputs[0];
  const int64_t inner = x.shape[1] * x.shape[2];
  std::vector<long double> sums(BagsIn(problem) * inner);
  for (int64_t e = 0; e < std::ssize(edges); ++e) {
    for (int64_t c = 0; c < inner; ++c) {
      sums[edges[e].bag * inner + c] +=
          weights[e * heads + c / (inner / heads)] * x.values[edges[e].row * inner + c];
    }
  }
  return {{BagsIn(problem), x.shape[1], x.shape[2]}, {sums.begin(), sums.end()}};
}

Array Plus(Array sums, const Array& bias) {
  for (int64_t i = 0; i < sums.shape.size(); ++i) sums.values[i] += bias.Broadcast(sums.shape, i);
  return sums;
}

const Segments& GraphOf(const Call& call) { return std::get<Segments>(call.over); }

Case Row(const char* name, bool is_square, const Shapes& shapes, const Run& run,
         const std::function<Array(const Problem&)>& reference) {
  return Case{name, [=] { return GraphProblems(is_square, shapes); }, run, reference}
      .Within(128)
      .NearZeroAsNearOne();
}

/// The row with no gradient for its inputs from `first` up to `end`.
Case WithFixedInputs(Case row, size_t first, size_t end) {
  row.problems = [=, plain = row.problems] {
    std::vector<Problem> problems = plain();
    for (Problem& problem : problems) {
      for (size_t i = first; i < std::min(end, problem.inputs.size()); ++i)
        problem.inputs[i].has_gradient = false;
    }
    return problems;
  };
  return row;
}

Case Scores(const char* name, EdgeScore kind) {
  return Row(
      name, false, [=](const Sizes& s) { return ScoredShapes(s, kind); },
      [=](const Call& call) {
        return ScoreEdges(call.in[0], call.in[1] * kTurn, GraphOf(call), ScoringOf(call, kind, 0));
      },
      [=](const Problem& problem) {
        const std::vector<Edge> edges = EdgesIn(problem);
        return Array{{std::ssize(edges), problem.inputs[0].shape[1]},
                     ScoresOf(problem, edges, kind, 0)};
      });
}

Case Pooling() {
  const auto shapes = [](const Sizes& s) {
    return std::vector<Shape>{{s.rows, s.heads, s.width}, {s.edges, s.heads}};
  };
  return Row(
      "SoftmaxSumOverEdges", false, shapes,
      [](const Call& call) { return SoftmaxSum(call.in[0], call.in[1], GraphOf(call)); },
      [](const Problem& problem) {
        const std::vector<Edge> edges = EdgesIn(problem);
        const Array& scores = problem.inputs[1];
        const int64_t heads = scores.shape[1];
        return SumsOf(problem, edges, SharesOf(edges, scores.values, BagsIn(problem), heads),
                      heads);
      });
}

/// With factors, they are the last input.
Case Attending(const char* name, EdgeScore kind, Loops loops, bool has_factors) {
  const auto shapes = [=](const Sizes& s) {
    std::vector<Shape> all = ScoredShapes(s, kind);
    all.insert(all.begin(), {s.rows, s.heads, s.width});
    if (has_factors) all.push_back({s.edges + (loops == Loops::Keep ? 0 : s.bags), s.heads});
    return all;
  };
  const auto run = [=](const Call& call) {
    return AttendOverEdges(
        call.in[0], call.in[1], call.in[2] * kTurn, GraphOf(call),
        {ScoringOf(call, kind, 1), loops, has_factors ? call.in.back() : XTensor()});
  };
  return Row(name, loops != Loops::Keep, shapes, run, [=](const Problem& problem) {
    const std::vector<Edge> edges = EdgesIn(problem, loops);
    const int64_t heads = problem.inputs[0].shape[1];
    std::vector<double> shares =
        SharesOf(edges, ScoresOf(problem, edges, kind, 1), BagsIn(problem), heads);
    for (int64_t i = 0; has_factors && i < std::ssize(shares); ++i)
      shares[i] *= problem.inputs.back().values[edges[i / heads].place * heads + i % heads];
    return SumsOf(problem, edges, shares, heads);
  });
}

/// The inputs are the values, which are also the sources' rows, the targets' rows, any vector, and
/// a bias for a row or for each bag.
Case AttendingToValues(const char* name, EdgeScore kind, Loops loops, bool has_bias_for_each) {
  const auto shapes = [=](const Sizes& s) {
    std::vector<Shape> all = ScoredShapes(s, kind);
    all.push_back(has_bias_for_each ? all[1] : Shape{s.heads, s.width});
    return all;
  };
  const auto run = [=](const Call& call) {
    return AttendOverEdges(call.in[0], call.in[0], call.in[1] * kTurn, GraphOf(call),
                           {ScoringOf(call, kind, 0), loops, {}, call.in.back()});
  };
  return Row(name, loops != Loops::Keep, shapes, run, [=](const Problem& problem) {
    const std::vector<Edge> edges = EdgesIn(problem, loops);
    const int64_t heads = problem.inputs[0].shape[1];
    const std::vector<double> shares =
        SharesOf(edges, ScoresOf(problem, edges, kind, 0), BagsIn(problem), heads);
    return Plus(SumsOf(problem, edges, shares, heads), problem.inputs.back());
  });
}

/// Which options of Propagate are given. The inputs are x, the bias, the loops' and edges' weights.
struct Given {
  Loops loops = Loops::Keep;
  bool normalize = false, loop_weight = false, edge_weights = false, average = false;
  bool has_fixed_weights = false;
};

Array Propagated(const Problem& problem, const Given& given) {
  const std::vector<Edge> plain = EdgesIn(problem);
  const std::vector<Edge> edges = EdgesIn(problem, given.loops);
  const auto weight_of = [&](const Edge& edge) {
    return given.edge_weights ? problem.inputs.back().values[edge.place] : 1;
  };
  std::vector<double> of_loops(BagsIn(problem),
                               given.loop_weight ? problem.inputs[2].values[0] : 1);
  for (const Edge& edge : plain) {
    if (edge.bag == edge.row && given.loops == Loops::Replace) of_loops[edge.bag] = weight_of(edge);
  }
  std::vector<double> weights;
  std::vector<double> degrees(BagsIn(problem));
  for (const Edge& edge : edges) {
    weights.push_back(edge.place < std::ssize(plain) ? weight_of(edge) : of_loops[edge.bag]);
    degrees[edge.bag] += weights.back();
  }
  for (size_t e = 0; given.normalize && e < edges.size(); ++e) {
    const double both = degrees[edges[e].bag] * degrees[edges[e].row];
    weights[e] = both == 0 ? 0 : weights[e] / std::sqrt(both);
  }
  for (size_t e = 0; given.average && e < edges.size(); ++e) weights[e] /= degrees[edges[e].bag];
  return Plus(SumsOf(problem, edges, weights, 1), problem.inputs[1]);
}

Case Propagating(const char* name, const Given& given) {
  const auto shapes = [=](const Sizes& s) {
    std::vector<Shape> all = {{s.rows, s.heads, s.width}, {s.heads, s.width}};
    if (given.loop_weight) all.push_back({1});
    if (given.edge_weights) all.push_back({s.edges});
    return all;
  };
  const auto run = [=](const Call& call) {
    return Propagate(
        call.in[0], GraphOf(call),
        {given.edge_weights ? call.in.back() : XTensor(), given.loops,
         given.loop_weight ? call.in[2] : XTensor(), given.normalize, given.average, call.in[1]});
  };
  const Case row = Row(name, given.normalize || given.loops != Loops::Keep, shapes, run,
                       [=](const Problem& problem) { return Propagated(problem, given); });
  return given.has_fixed_weights ? WithFixedInputs(row, 2, 4) : row;
}

/// The second input is the scores, and the first only tells the number of rows.
Case Shares() {
  const Case row = Row(
      "SoftmaxOverEdges", false,
      [](const Sizes& s) {
        return std::vector<Shape>{{s.rows, s.heads}, {s.edges, s.heads}};
      },
      [](const Call& call) { return SoftmaxOverEdges(call.in[1], GraphOf(call)); },
      [](const Problem& problem) {
        const Array& scores = problem.inputs[1];
        return Array{scores.shape,
                     SharesOf(EdgesIn(problem), scores.values, BagsIn(problem), scores.shape[1])};
      });
  return WithFixedInputs(row, 0, 1);
}

}  // namespace

std::vector<Case> OverEdges() {
  using enum EdgeScore;
  using enum Loops;
  return {
      Scores("DotScores", Dot),
      Scores("GatScores", Gat),
      Scores("GatV2Scores", GatV2),
      Shares(),
      Pooling(),
      Attending("DotAttentionOverEdges", Dot, Keep, true),
      Attending("GatWithNewLoops", Gat, Replace, true),
      Attending("GatV2WithNewLoops", GatV2, Replace, false),
      Attending("DotAttentionWithMoreLoops", Dot, Add, false),
      Attending("GatOverEdges", Gat, Keep, false),
      WithFixedInputs(Attending("GatWithNewLoopsAndDropout", Gat, Replace, true), 3, 4),
      AttendingToValues("GatV2OfValuesOverEdges", GatV2, Replace, false),
      AttendingToValues("DotAttentionOfValuesOverEdges", Dot, Keep, true),
      Propagating("Propagate", {}),
      Propagating("PropagateWeighted", {.edge_weights = true}),
      Propagating("PropagateNormalized", {.normalize = true}),
      Propagating("PropagateAsGin", {.loops = Add, .loop_weight = true}),
      Propagating("PropagateAsGcn", {.loops = Replace, .normalize = true}),
      Propagating("PropagateWithLoopWeight", {.loops = Replace, .loop_weight = true}),
      Propagating("PropagateWithAll", {Replace, true, true, true}),
      Propagating("PropagateAsSage", {.average = true}),
      Propagating("PropagateWeightedMean", {.loops = Add, .edge_weights = true, .average = true}),
      Propagating("PropagateWithFixedWeights", {Replace, true, true, true, false, true})};
}

}  // namespace sheaf::test
