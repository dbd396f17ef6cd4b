// A row of the benchmark. Its `spec` tells the peers what to run, so both get the same shapes and
// bags.
#pragma once

#include <sheaf/sheaf.h>

#include <array>
#include <functional>
#include <random>
#include <string>
#include <vector>

namespace bench {

struct Spec {
  std::string family;
  std::string operation;
  std::string layout;
  std::vector<int64_t> shape = {};
  int dim = -1;                       ///< -1 for all the elements.
  std::vector<int64_t> lengths = {};  ///< Of bags, which take the place of `dim`.
  bool by_keys = false;               ///< The bags' rows are shuffled.
  bool gradient = false;
  int64_t offset = 0;                ///< Elements by which the input is off its alignment.
  std::string values = "normal";     ///< Or labels, fractions, equal, two, sorted or tails.
  int64_t limit = 0;                 ///< Of keys.
  std::vector<int64_t> layers = {};  ///< The widths of a network, and last of its attention.
  sheaf::DataType dtype = sheaf::DataType::Float32;
  std::string job = {};  ///< For a whole job: offsets, keys, edges, around, network or everyday.
  int64_t count = 0;     ///< Of rows gathered, values taken or columns in a product.
};

std::string NameOf(const Spec& spec);

/// The workloads, with `scale` times their usual size.
std::vector<Spec> Workloads(sheaf::Device device, double scale);

/// Seeded random shapes and bag distributions: 200 for the kernels, and 80 whole jobs.
std::vector<Spec> RandomSweep(sheaf::Device device);

using Lengths = std::vector<int64_t>;

/// The distributions of bags, each with its width.
inline constexpr std::array<std::pair<const char*, int64_t>, 5> kSegmentShapes = {
    {{"tiny", 64}, {"lognormal", 128}, {"slides", 512}, {"skewed", 32}, {"scalars", 1}}};

/// Bags of the named distribution that hold exactly `rows` rows.
Lengths DrawBags(const std::string& kind, int64_t rows);
int64_t LogUniform(double low, double high, std::mt19937_64& random);

void AddWholeJobs(double scale, std::vector<Spec>& all);
/// Attention, grouping by ids, convolution, and reductions that skip NaN.
void AddNetworkParts(double scale, std::vector<Spec>& all);
void AddEveryday(double scale, std::vector<Spec>& all);
/// The families take turns.
Spec RandomWholeJob(int turn, int64_t elements, int64_t width, std::mt19937_64& random);

/// A workload whose inputs are made and whose result has been checked.
struct Job {
  std::function<void()> run;
  int64_t input_bytes = 0;
  int64_t least_bytes = 0;  ///< What must be read and written.
  int64_t kept_bytes = 0;   ///< Results, gradients and saved indices, which are not scratch.
  std::function<void()> run_cub = {};
  std::function<void()> run_kept = {};   ///< A whole job without its grouping.
  std::function<void()> run_plain = {};  ///< A reduction that skips NaN, on data without any.
};

/// Throws if Sheaf's result is wrong.
Job Prepare(const Spec& spec, sheaf::Device device);
Job PrepareWholeJob(const Spec& spec, sheaf::Device device);
Job PrepareTraining(const Spec& spec, sheaf::Device device);
/// Times steps of AdamW, once the loss has been seen to fall.
Job StepsFor(const Spec& spec, const std::vector<sheaf::XTensor>& parameters,
             const std::function<sheaf::XTensor()>& loss_of);
Job PrepareNetworkPart(const Spec& spec, sheaf::Device device);
Job PrepareEveryday(const Spec& spec, sheaf::Device device);

using Tensors = std::vector<sheaf::XTensor>;
using Forward = std::function<sheaf::XTensor(const Tensors&)>;

/// Times `forward`, once its results have agreed with those in a wider type. Then also `kept`, if
/// given.
Job JobFor(const Spec& spec, Tensors inputs, int64_t index_bytes, const Forward& forward,
           const Forward& kept = {});

/// The input of `spec`. Normal values are views of one pool for each device.
sheaf::XTensor InputOf(const Spec& spec, sheaf::Device device);

/// Keys in random order, as many of each as `spec` has for its length.
sheaf::XTensor KeysOf(const Spec& spec, sheaf::Device device);

/// Compares some slices of `result` with plain loops in double, and throws if one differs.
void Check(const Spec& spec, const sheaf::XTensor& x, const sheaf::XTensor& weights,
           const sheaf::Segments* bags, const sheaf::XTensor& result);

// These are in cub.cu.

/// CUB's way to do `spec`, if it has one.
std::function<void()> CubPeer(const Spec& spec, const sheaf::XTensor& x);
/// Calls `run` between the marks at which `ncu --profile-from-start off` starts and stops.
void ProfileOnCuda(const std::function<void()>& run);
/// A kernel that only reads `x`.
std::function<void()> CudaReader(const sheaf::XTensor& x);

}  // namespace bench
