// Times Sheaf, CUB and the memory's read bandwidth with Google Benchmark. compare.py runs this,
// then the other peers, and prints the table.
#include <benchmark/benchmark.h>
#include <hwy/targets.h>

#include <CLI/CLI.hpp>
#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>

#include "sheaf/tensor/cpu/parallel.h"
#include "timer.h"
#include "workload.h"

namespace bench {
namespace {

using namespace sheaf;

/// Times one batch. Google Benchmark repeats that, and takes the median.
void Time(benchmark::State& state, Device device, const std::function<void()>& run) {
  for ([[maybe_unused]] auto iteration : state)
    state.SetIterationTime(SecondsPerCall(run, device, {.least_calls = device.is_cuda() ? 10 : 1}));
}

void Register(const std::string& name, int repetitions,
              const std::function<void(benchmark::State&)>& body) {
  benchmark::RegisterBenchmark(name.c_str(), body)
      ->UseManualTime()
      ->Iterations(1)
      ->Repetitions(repetitions)
      ->ReportAggregatesOnly()
      ->Unit(benchmark::kMillisecond);
}

/// Touches each cache line once. Four streams, prefetched to the second-level cache, are quicker
/// than one.
void ReadOnCpu(const XTensor& x) {
  constexpr int64_t kLine = 16;
  constexpr int64_t kStream = 1024;
  constexpr int64_t kBlock = 4 * kStream;
  detail::ParallelRanges(x.size() / kBlock, kBlock,
                         [data = x.data<float>()](int64_t begin, int64_t end) {
                           for (const float* block = data + begin * kBlock;
                                block < data + end * kBlock; block += kBlock) {
                             for (int64_t line = 0; line < kStream; line += kLine) {
                               for (int64_t at = line; at < kBlock; at += kStream) {
                                 __builtin_prefetch(block + kBlock + at, 0, 2);
                                 benchmark::DoNotOptimize(block[at] + 1);
                               }
                             }
                           }
                         });
}

void RegisterBandwidth(const std::string& name, Device device, int repetitions) {
  Register(name, repetitions, [device](benchmark::State& state) {
    const XTensor x = InputOf({"", "", "", {device.is_cuda() ? 1 << 28 : 1 << 25}}, device);
    std::function<void()> read = [x] { ReadOnCpu(x); };
    if constexpr (SHEAF_CUDA_BUILT) {
      if (device.is_cuda()) read = CudaReader(x);
    }
    Time(state, device, read);
    state.counters["least_bytes"] = 4 * static_cast<double>(x.size());
  });
}

/// The job of the row that is running; its inputs are freed when the next row starts.
const Job& JobOf(const Spec& spec, Device device) {
  static const Spec* current = nullptr;
  static Job job;
  if (current != &spec) {
    job = {};
    job = Prepare(spec, device);
    job.run();
    current = &spec;
  }
  return job;
}

void RegisterRow(const Spec& spec, Device device, int repetitions) {
  Register(NameOf(spec), repetitions, [&spec, device](benchmark::State& state) {
    const Job& job = JobOf(spec, device);
    ResetPeakMemory(device);
    const MemoryUsage before = MemoryUsageOf(device);
    Time(state, device, job.run);
    const MemoryUsage after = MemoryUsageOf(device);
    state.counters["input_bytes"] = static_cast<double>(job.input_bytes);
    state.counters["least_bytes"] = static_cast<double>(job.least_bytes);
    state.counters["scratch_bytes"] =
        static_cast<double>(after.peak - before.in_use - job.kept_bytes);
    state.counters["allocations"] =
        static_cast<double>(after.system_allocations - before.system_allocations);
  });
  if (spec.job == "offsets" || spec.job == "keys") {
    Register("kept/" + NameOf(spec), repetitions, [&spec, device](benchmark::State& state) {
      Time(state, device, JobOf(spec, device).run_kept);
    });
  }
  if (spec.family == "skip-nan") {
    Register("plain/" + NameOf(spec), repetitions, [&spec, device](benchmark::State& state) {
      Time(state, device, JobOf(spec, device).run_plain);
    });
  }
  if (!device.is_cuda() || !spec.job.empty()) return;
  Register("cub/" + NameOf(spec), repetitions, [&spec, device](benchmark::State& state) {
    const Job& job = JobOf(spec, device);
    job.run_cub ? Time(state, device, job.run_cub)
                : state.SkipWithError("CUB has no such operation");
  });
}

/// Writes the spec as JSON and its bags' lengths as raw Int64.
void Describe(const Spec& spec, const std::string& stem) {
  std::ofstream(stem + ".json") << nlohmann::json{
      {"name", NameOf(spec)},    {"family", spec.family},     {"operation", spec.operation},
      {"layout", spec.layout},   {"shape", spec.shape},       {"dim", spec.dim},
      {"by_keys", spec.by_keys}, {"gradient", spec.gradient}, {"offset", spec.offset},
      {"values", spec.values},   {"limit", spec.limit},       {"layers", spec.layers},
      {"job", spec.job},         {"count", spec.count}};
  std::ofstream(stem + ".lengths", std::ios::binary)
      .write(reinterpret_cast<const char*>(spec.lengths.data()), std::ssize(spec.lengths) * 8);
}

int Main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  std::string device_name = "cpu";
  std::string filter;
  std::string folder;
  double scale = 1;
  int repetitions = 7;
  bool sweep = false;
  bool profile = false;
  CLI::App app("Times Sheaf on its workloads; Google Benchmark's flags work too.");
  app.add_option("--device", device_name)->check(CLI::IsMember({"cpu", "cuda"}));
  app.add_option("--filter", filter, "A regular expression for the rows to run");
  app.add_option("--scale", scale, "Times the usual sizes")->check(CLI::PositiveNumber);
  app.add_option("--repetitions", repetitions)->check(CLI::Range(2, 1000));
  app.add_flag("--sweep", sweep, "Random shapes in place of the workloads");
  app.add_flag_callback(
      "--narrow", [] { hwy::DisableTargets(HWY_AVX2 - 1); }, "Without AVX-512");
  app.add_flag("--profile", profile, "Run each GPU row once, for ncu --profile-from-start off");
  app.add_option("--describe", folder, "A folder for what the peers need to know of each row");
  CLI11_PARSE(app, argc, argv);

  const Device device = device_name == "cuda" ? Device::Cuda() : Device::Cpu();
  if (scale > 1)
    SetCacheLimit(device, MemoryUsageOf(device).cache_limit * static_cast<int64_t>(scale));
  benchmark::AddCustomContext("sheaf", About());
  const std::vector<Spec> specs = sweep ? RandomSweep(device) : Workloads(device, scale);
  const std::regex wanted(filter);
  RegisterBandwidth("read/before", device, repetitions);
  for (size_t i = 0; i < specs.size(); ++i) {
    if (!std::regex_search(NameOf(specs[i]), wanted)) continue;
    if constexpr (SHEAF_CUDA_BUILT) {
      if (profile) ProfileOnCuda(JobOf(specs[i], device).run);
    }
    RegisterRow(specs[i], device, repetitions);
    if (!folder.empty()) Describe(specs[i], folder + "/" + std::to_string(1000 + i));
  }
  RegisterBandwidth("read/after", device, repetitions);
  if (!profile) benchmark::RunSpecifiedBenchmarks();
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  try {
    return bench::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "sheaf-bench: " << error.what() << '\n';
    return 1;
  }
}
