// The traversal of cells.cuh for overlapping bags. A thread has a vector of one row, and adds up
// the body's values for the bags that the row is in. A row that is in many is cut into pieces.
#pragma once

#include "sheaf/core/map/cuda/cells.cuh"
#include "sheaf/core/segment/plan.h"
#include "sheaf/tensor/storage.h"

namespace sheaf::detail::cuda {

template <class T>
struct EdgeSums {
  static constexpr int kLoads = 16;

  /// Adds up the pieces of the rows that were cut.
  __device__ void operator()(int64_t i) const {
    if (i >= plan.exactly().cuts * back.inner) return;
    const CutBag cut = plan.CutAt(back, i / back.inner);
    const double* const from = partials + cut.slot * back.inner + i % back.inner;
    double sum = 0;
    for (int64_t done = 0; done < cut.pieces; done += kLoads) {
      double terms[kLoads];
#pragma unroll
      for (int k = 0; k < kLoads; ++k)
        terms[k] = from[Least(done + k, cut.pieces - 1) * back.inner];
#pragma unroll
      for (int k = 0; k < kLoads; ++k) sum += done + k < cut.pieces ? terms[k] : 0;
    }
    out[cut.bag * back.inner + i % back.inner] = sum;
  }

  Layout back;
  Plan plan;
  /// All the rows take a few vectors of columns before any takes the next, so that what they read
  /// of the bags stays in the cache.
  Divider round_threads, round_vectors;
  Divider by_width;
  double* partials;
  T* out;
};

/// A body that asks whether the bag `repeats`, as it has the row more than once. CUDA 12.0 needs
/// the test to have a name.
template <class Body, int kCount, class Inputs>
concept AsksForRepeats = requires(const Body& body, const Inputs& inputs, const Cell& cell) {
  body.template Compute<kCount>(inputs, cell, true);
};

/// The pieces come first, and then the rows.
template <int kCount, class T, class Body>
struct SumEdges {
  static constexpr int kLoads = sizeof(typename Body::template Inputs<kCount>) > 48 ? 2 : 4;

  template <class Inputs>
  __device__ auto TermsOf(const Inputs& inputs, const Cell& cell, bool repeats) const {
    if constexpr (AsksForRepeats<Body, kCount, Inputs>) {
      return body.template Compute<kCount>(inputs, cell, repeats);
    } else {
      return body.template Compute<kCount>(inputs, cell);
    }
  }

  __device__ void operator()(int64_t i) const {
    const Layout& back = sums.back;
    const int64_t round = i / sums.round_threads, thread = i - round * sums.round_threads.divisor();
    const int64_t unit = thread / sums.round_vectors;
    const int64_t column = (thread + (round - unit) * sums.round_vectors.divisor()) * kCount;
    const int64_t row = unit - sums.plan.most.slots;
    if (row < 0 && unit >= sums.plan.exactly().slots) return;
    const Piece piece = row < 0 ? sums.plan.PieceAt(back, unit)
                                : Piece{row, back.offsets[row], back.offsets[row + 1], -1};
    if (piece.end - piece.begin > MapPolicy::kSummedEdges) return;
    int64_t last =
        row < 0 && piece.begin > back.offsets[piece.bag] ? back.members[piece.begin - 1] : -1;
    Vector<double, kCount> total = {};
    for (int64_t m = piece.begin; m < piece.end; m += kLoads) {
      Cell cells[kLoads];
      typename Body::template Inputs<kCount> inputs[kLoads];
#pragma unroll
      for (int k = 0; k < kLoads; ++k)
        cells[k] = {back.members[Least(m + k, piece.end - 1)], piece.bag, column / sums.by_width,
                    column};
#pragma unroll
      for (int k = 0; k < kLoads; ++k) inputs[k] = body.template Read<kCount>(cells[k]);
#pragma unroll
      for (int k = 0; k < kLoads; ++k) {
        if (m + k >= piece.end) continue;
        const auto terms = TermsOf(inputs[k], cells[k], cells[k].bag == last);
        last = cells[k].bag;
#pragma unroll
        for (int c = 0; c < kCount; ++c) total.at[c] += terms.at[c];
      }
    }
    if (row < 0) return total.Store(sums.partials + unit * back.inner + column);
    Vector<T, kCount> rounded;
#pragma unroll
    for (int c = 0; c < kCount; ++c) rounded.at[c] = total.at[c];
    rounded.Store(sums.out + row * back.inner + column);
  }

  EdgeSums<T> sums;
  Body body;
};

/// Its arguments are ForEachCell's.
template <class T, class Body>
void SumCells(const Stream& stream, const Layout& layout, int64_t width, bool aligned, T* out,
              const Body& body) {
  constexpr int kCount = kPerVector<T>;
  const Layout back = TransposedLayout(layout, stream.device());
  const Plan plan =
      PlanFor(back, stream.device(), {MapPolicy::kSummedEdges, 0, MapPolicy::kSummedEdges});
  const Scratch<double> partials(stream.device(), plan.most.slots * back.inner);
  const bool wide = aligned && width % kCount == 0 && IsAligned(out, 16);
  const int64_t vectors = wide ? back.inner / kCount : back.inner;
  const int64_t across =
      vectors % MapPolicy::kRoundVectors == 0 && wide ? MapPolicy::kRoundVectors : vectors;
  const int64_t units = plan.most.slots + back.bags, threads = units * vectors;
  const EdgeSums<T> sums{
      back, plan, Divider(units * across), Divider(across), Divider(width), partials.data(), out};
  const auto queue = [&]<class Sum>(const Sum& sum) {
    Queue(stream, LoopKernel<Sum>, CeilDiv(threads, MapPolicy::kSummingThreads),
          MapPolicy::kSummingThreads, threads, sum);
  };
  wide ? queue(SumEdges<kCount, T, Body>{sums, body}) : queue(SumEdges<1, T, Body>{sums, body});
  Loop(stream, plan.most.cuts * back.inner, sums);
}

}  // namespace sheaf::detail::cuda
