// Two graph networks on the papers of Cora (Sen and others, 2008), in the split of Yang, Cohen and
// Salakhutdinov (2016): GCN (Kipf and Welling, 2017) and GAT (Velickovic and others, 2018).
// Usage: sheaf-cora FOLDER, which holds features.npy ([papers, words]), labels.npy and edges.npy
// ([2, edges], in both directions).
#include <sheaf/sheaf.h>

#include <cmath>
#include <iostream>

using namespace sheaf;

namespace {

constexpr int64_t kClasses = 7;
constexpr int kSeeds = 5;

/// A paper is a bag of words, and also a bag of the papers that it is linked with.
struct Graph {
  Graph(const XTensor& features, const XTensor& edges, const XTensor& classes)
      : papers(features.dim(0)),
        vocabulary(features.dim(1)),
        links(edges.dim(1)),
        readers(
            BagOfRows(Segments::FromLengths(ReduceSum(NotEqual(features, 0), 1)), edges.device())),
        labels(classes),
        words(Segments::FromEdges(Mod(NonZero(features), vocabulary), readers, vocabulary, papers)),
        neighbours(Segments::FromEdges(Squeeze(Slice(edges, 0, 1), 0),
                                       Squeeze(Slice(edges, 1, 2), 0), papers, papers)) {}

  int64_t papers, vocabulary, links;
  XTensor readers, labels;
  Segments words, neighbours;
};

struct Network : nn::Module {
  Network(const Graph& data, bool attention, Generator& generator)
      : graph(data),
        attends(attention),
        drop(RegisterModule("drop", nn::Dropout(attends ? 0.6 : 0.5, generator))) {
    const auto draw = [&](const std::string& name, int64_t rows, int64_t columns) {
      const double bound = std::sqrt(6.0 / static_cast<double>(rows + columns));
      return RegisterParameter(name, (Uniform({rows, columns}, generator) * 2 - 1) * bound);
    };
    const int64_t hidden = attends ? 64 : 16;
    weights = {draw("weight.0", graph.vocabulary, hidden), draw("weight.1", hidden, kClasses)};
    if (!attends) return;
    as_source = {draw("source.0", 8, 8), draw("source.1", 1, kClasses)};
    as_target = {draw("target.0", 8, 8), draw("target.1", 1, kClasses)};
  }

  /// Each paper's weighted sum of its own row and its neighbours'.
  XTensor Spread(const XTensor& x, int layer) const {
    if (!attends) return Propagate(x, graph.neighbours, {.loops = Loops::Add, .normalize = true});
    const XTensor heads = Reshape(x, {graph.papers, as_source[layer].dim(0), -1});
    const XTensor kept = drop(Ones({graph.links + graph.papers, heads.dim(1)}, x.device()));
    const XTensor sources = ReduceSum(heads * as_source[layer], 2);
    const XTensor targets = ReduceSum(heads * as_target[layer], 2);
    const XTensor sums =
        AttendOverEdges(drop(heads), sources, targets, graph.neighbours,
                        {.score = {.kind = EdgeScore::Gat}, .loops = Loops::Add, .factors = kept});
    return Reshape(sums, x.shape());
  }

  XTensor operator()() const {
    const XTensor lengths = Lengths(graph.words, graph.labels.device(), DataType::Float32);
    const XTensor shares = drop(1 / Gather(lengths, graph.readers));
    XTensor h = Spread(ReduceSum(weights[0], graph.words, {.edge_weights = shares}), 0);
    h = attends ? Rectify(h) + Exp(Minimum(h, 0)) - 1 : Rectify(h);
    return Spread(MatrixMul(drop(h), weights[1]), 1);
  }

  Graph graph;
  bool attends;
  nn::Dropout drop;
  std::vector<XTensor> weights, as_source, as_target;
};

/// The accuracy on the test papers, at the epoch with the least loss on the validation papers.
float Train(const Graph& graph, bool attends, int seed) {
  Generator generator(seed);
  const Network model(graph, attends, generator);
  model.MoveTo(graph.labels.device());
  nn::Adam optimizer(model.parameters(), {.learning_rate = 0.01, .weight_decay = 5e-4});
  const auto loss = [&](const XTensor& logits, int64_t first, int64_t end) {
    return nn::CrossEntropyWithLogits(Slice(logits, first, end), Slice(graph.labels, first, end));
  };
  float least = HUGE_VALF;
  XTensor right;
  for (int epoch = 0; epoch < 300; ++epoch) {
    model.set_training(true);
    Backward(loss(model(), 0, 140));
    optimizer.Step();
    optimizer.ClearGrad();

    model.set_training(false);
    const NoGrad no_grad;
    const XTensor logits = model();
    if (const auto now = loss(logits, 140, 640).Item<float>(); now < least) {
      least = now;
      right = Equal(ArgMax(logits, 1), graph.labels);
    }
  }
  return ReduceMean(Cast(Slice(right, 1708, 2708), DataType::Float32)).Item<float>();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: sheaf-cora FOLDER");
  const Device device = CudaDeviceCount() > 0 ? Device::Cuda() : Device::Cpu();
  const auto read = [&](const char* name) {
    return To(Cast(LoadNpy(std::filesystem::path(argv[1]) / name), DataType::Int64), device);
  };
  const Graph graph(read("features.npy"), read("edges.npy"), read("labels.npy"));
  for (const bool attends : {false, true}) {
    float total = 0;
    for (int seed = 1; seed <= kSeeds; ++seed) total += Train(graph, attends, seed);
    std::cout << (attends ? "GAT" : "GCN") << " on " << device << ": mean test accuracy of "
              << kSeeds << " seeds " << total / kSeeds << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
