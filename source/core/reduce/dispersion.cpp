#include "sheaf/core/reduce/dispersion.h"

#include "sheaf/core/copy/stash.h"
#include "sheaf/core/fold/fold.h"
#include "sheaf/core/index/take.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/reduce/plain.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"

namespace sheaf::detail {

XTensor DispersionFrom(const XTensor& squares, const XTensor& count, double correction, bool root,
                       double empty) {
  const XTensor is_empty = Equal(count, 0);
  XTensor y = squares / Where(is_empty, 1, Maximum(count - correction, 0));
  if (root) y = Where(Equal(y, 0), 0, Sqrt(NonzeroOr1(y)));
  return Where(is_empty, empty, y);
}

XTensor WeightedDispersion(const Sliced& in, double correction, bool root, double empty) {
  const Stash::Pause pause;
  Sliced wide = in;
  wide.x = Cast(in.x, DataType::Float64);
  wide.weights = Cast(in.weights, DataType::Float64);
  const PlainSlices all(wide);
  const Slicing& s = all.slicing;
  // Values are measured from the heaviest one, so that equal ones have no deviation at all, and
  // scaled by a power of two, so that their squares neither overflow nor underflow.
  const XTensor heaviest =
      FoldSlices({Detach(all.weights), {}, s}, Fold::ArgExtreme, {}, Extra::OnlyIndices).extra;
  const XTensor pivots = all.Spread(ElementsAt(all.x, s, heaviest));
  const XTensor halves = Where(all.kept, all.x * 0.5 - pivots * 0.5, 0);
  const XTensor peak = all.Peak(Abs(Detach(halves)));
  const XTensor scale = Where(Greater(peak, 0x1p400), 0x1p-600,
                              Where(LogicalAnd(Greater(peak, 0), Less(peak, 0x1p-400)), 0x1p600,
                                    Full(peak.shape(), 2, peak.device(), DataType::Float64)));
  const XTensor steps = halves * all.Spread(scale);
  const XTensor count = all.Sum(all.weights);
  const XTensor gaps = steps - all.Spread(all.Sum(steps * all.weights) / NonzeroOr1(count));
  XTensor y = DispersionFrom(all.Sum(gaps * gaps * all.weights), count, correction, root, 0);
  const XTensor unit = 2 / scale;
  y = root ? y * unit : y * unit * unit;
  return Cast(Where(Equal(count, 0), empty, y), in.x.dtype());
}

}  // namespace sheaf::detail
