#include <algorithm>
#include <cmath>

#include "sheaf/core/index/index.h"
#include "sheaf/core/math/arithmetic.h"
#include "sheaf/core/math/compare.h"
#include "sheaf/core/math/functions.h"
#include "sheaf/core/order/order.h"
#include "sheaf/core/reduce/reduce.h"
#include "sheaf/core/reduce/softmax.h"
#include "sheaf/core/scan/scan.h"
#include "sheaf/core/shape/convert.h"
#include "sheaf/core/shape/create.h"
#include "sheaf/nn/loss.h"
#include "sheaf/tensor/checks.h"
#include "sheaf/tensor/scopes.h"

namespace sheaf::nn {

using namespace detail;

namespace {

/// Each subject's loss, in Float64.
XTensor CoxTerms(const char* name, const XTensor& log_hazards, const XTensor& times,
                 const XTensor& events, CoxTies ties) {
  CheckFloat(name, log_hazards);
  CheckNumeric(name, times);
  CheckSameDevice(name, log_hazards, times);
  CheckSameDevice(name, log_hazards, events);
  if (events.dtype() != DataType::Bool)
    Fail(name, "the events must be Bool, as comparisons give, not ", events.dtype());
  if (log_hazards.order() != 1 || times.shape() != log_hazards.shape() ||
      events.shape() != times.shape()) {
    Fail(name, "log-hazards ", log_hazards.shape(), ", times ", times.shape(), " and events ",
         events.shape(), " are not vectors of one length");
  }
  const int64_t count = times.size();
  const DeferChecks known_good;
  const auto [sorted, order] = Sort(Detach(times));
  const XTensor given = Cast(log_hazards, DataType::Float64);
  const XTensor risks = Gather(given, order);
  const XTensor died = Gather(events, order);

  // A bag for each time, and then empty ones.
  const XTensor places = Range(count, times.device());
  const Segments tied =
      KeySplit(CumulativeSum(NotEqual(sorted, Gather(sorted, Maximum(places - 1, 0))), 0) *
                   Cast(Equal(sorted, sorted), DataType::Int64),
               std::max<int64_t>(count, 1));
  const XTensor firsts = Expand(ReduceMin(places, tied), tied);
  XTensor at_risk = Gather(CumulativeLogSumExp(risks, 0, {.reverse = true}), firsts);
  if (ties == CoxTies::Efron) {
    // Event l of d sees only 1 - l / d of the hazard of those d.
    const XTensor ones = Cast(died, DataType::Float64);
    const XTensor gone =
        (CumulativeSum(ones, tied) - 1) / Expand(Maximum(ReduceSum(ones, tied), 1), tied);
    const XTensor share =
        Exp(Where(died, Expand(ReduceLogSumExp(risks, tied, {.mask = died}), tied) - at_risk, 0));
    at_risk =
        at_risk +
        Expand(ReduceMean(Log1p(-gone * ones * share), tied, {.empty = 0, .mask = died}), tied);
  }
  const XTensor terms = Scatter(Detach(given), order, Where(died, at_risk - risks, 0), 0);
  return terms + Where(IsNan(times), std::nan(""), Zeros({}, times.device(), DataType::Float64));
}

}  // namespace

XTensor CoxLoss(const XTensor& log_hazards, const XTensor& times, const XTensor& events,
                const CoxOptions& options) {
  const XTensor terms = CoxTerms("CoxLoss", log_hazards, times, events, options.ties);
  return Cast(ReduceSum(terms) / Cast(Maximum(ReduceSum(events), 1), DataType::Float64),
              log_hazards.dtype());
}

XTensor CoxLosses(const XTensor& log_hazards, const XTensor& times, const XTensor& events,
                  const CoxOptions& options) {
  const XTensor terms = CoxTerms("CoxLosses", log_hazards, times, events, options.ties);
  return Cast(terms, log_hazards.dtype());
}

}  // namespace sheaf::nn
