// Rows of several columns have a thread for each column of a bag or of a piece. Single numbers go
// to scalars.cuh.
#include "sheaf/core/scan/cuda/scalars.cuh"

namespace sheaf::detail {
namespace cuda {
namespace {

template <class T>
struct ScanColumns {
  using Total = typename Scanning<T>::Total;
  enum class Phase { SumPieces, AddUpPieces, Scan };

  __device__ void operator()(int64_t i) const {
    const Layout& layout = scan.layout;
    const int64_t unit = i / inner;
    const int64_t column = i - unit * layout.inner;
    if (phase == Phase::AddUpPieces) {
      if (unit < plan.exactly().cuts) scan.AddUp(plan.CutAt(layout, unit), column, totals);
    } else if (const int64_t bag = unit - plan.most.slots; bag >= 0) {
      const Piece whole{bag, layout.Begin(bag), layout.Begin(bag + 1), -1};
      if (whole.end - whole.begin <= plan.piece_rows) Accumulate(whole, column, {});
    } else if (unit < plan.exactly().slots) {
      totals[i] = Accumulate(plan.PieceAt(layout, unit), column,
                             phase == Phase::Scan ? totals[i] : Total{});
    }
  }

  __device__ Total Accumulate(const Piece& piece, int64_t column, Total total) const {
    const int64_t rows = piece.end - piece.begin;
    for (int64_t done = 0; done < rows; done += ScanPolicy::kLoads) {
      int64_t at[ScanPolicy::kLoads];
      T values[ScanPolicy::kLoads];
#pragma unroll
      for (int k = 0; k < ScanPolicy::kLoads; ++k)
        at[k] = scan.StartOf(piece, Least(done + k, rows - 1)) + column;
#pragma unroll
      for (int k = 0; k < ScanPolicy::kLoads; ++k) values[k] = scan.in[at[k]];
#pragma unroll
      for (int k = 0; k < ScanPolicy::kLoads; ++k) {
        if (done + k >= rows) break;
        total = total + scan.Widen(values[k]);
        if (phase == Phase::Scan) scan.out[at[k]] = static_cast<typename Scanning<T>::Out>(total);
      }
    }
    return total;
  }

  Scanning<T> scan;
  Plan plan;
  Divider inner;
  Total* totals;
  Phase phase;
};

template <class T>
void ScanOnGpu(const Stream& stream, const Scanning<T>& scan) {
  using Body = ScanColumns<T>;
  const Layout& layout = scan.layout;
  if (layout.inner == 1) return ScanScalars(stream, scan);
  // A piece and the list of pieces are each gone through in order, so neither should be far longer.
  const int64_t even =
      Greatest(ScanPolicy::kGpuPieceRows, std::lround(std::sqrt(layout.length_limit())));
  const bool stays_whole = !layout.offsets && layout.bags * layout.inner >= ScanPolicy::kGpuThreads;
  const int64_t rows = stays_whole ? layout.longest : even;
  const Plan plan = PlanFor(layout, stream.device(), {rows, 0, rows});
  const Scratch<typename Body::Total> totals(stream.device(), plan.most.slots * layout.inner);
  const auto run = [&](typename Body::Phase phase, int64_t units) {
    Loop(stream, units * layout.inner,
         Body{scan, plan, Divider(layout.inner), totals.data(), phase});
  };
  run(Body::Phase::SumPieces, plan.most.slots);
  run(Body::Phase::AddUpPieces, plan.most.cuts);
  run(Body::Phase::Scan, plan.most.slots + (plan.has_short_bags ? layout.bags : 0));
}

}  // namespace
}  // namespace cuda

void RunOnCuda(Device device, const ScanKernel& kernel) {
  const cuda::Stream stream(device);
  kernel.Visit([&]<class T>(T) { cuda::ScanOnGpu(stream, Scanning<T>(kernel)); });
}

template void LoopOnCuda(Device, const ExponentialsKernel&);

}  // namespace sheaf::detail
