// What the table's rows for the losses do not reach.
#include <cmath>

#include "support/testing.h"

namespace sheaf::test {
namespace {

SHEAF_ON_BOTH_DEVICES(Losses);

TEST_P(Losses, AClassThatIsRuledOutOrARowThatIsIgnoredCostsNothing) {
  const XTensor logits =
      Reshape(Vector({-kInf, 0, 0, -kInf, 1, 1}), {2, 3}).set_requires_grad(true);
  const XTensor soft = Reshape(Vector({0, 0.5, 0.5, 0, 1, 0}), {2, 3});
  EXPECT_THAT(nn::CrossEntropyWithLogits(logits, soft), Holds({std::log(2)}, 1e-6));
  const XTensor loss =
      nn::CrossEntropyWithLogits(logits, Vector<int32_t>({-100, 1}), {.ignored_label = -100});
  Backward(loss);
  EXPECT_THAT(loss, Holds({std::log(2)}, 1e-6));
  EXPECT_THAT(logits.grad(), Holds({0, 0, 0, 0, -0.5, 0.5}, 1e-6));
}

TEST_P(Losses, CrossEntropyRefusesWhatItCannotHonour) {
  const XTensor logits = Zeros({2, 3}, device());
  const XTensor labels = Vector<int64_t>({0, -1});
  EXPECT_REFUSED(nn::CrossEntropyWithLogits(logits, labels, {.ignored_label = -100}),
                 "label -1 at position 1");
  EXPECT_REFUSED(nn::CrossEntropyWithLogits(logits, labels, {.label_smoothing = 2}),
                 "label_smoothing is 2");
  EXPECT_REFUSED(nn::CrossEntropyWithLogits(logits, logits, {.ignored_label = 0}),
                 "needs integer labels");
  EXPECT_REFUSED(nn::CrossEntropiesWithLogits(logits, Zeros({2, 1}, device())),
                 "probabilities of shape [2, 1]");
}

TEST_P(Losses, AFusedMeanScalesItsGradientAndKeepsItForAnotherPass) {
  const XTensor x = Leaf({1, 3});
  const XTensor loss = nn::MeanSquaredError(x, Vector({0, 0}));
  Backward(loss, {.keep_graph = true});
  x.grad() *= 10;
  Backward(loss * 2 + loss);
  EXPECT_THAT(x.grad(), Holds({13, 39}));
}

TEST_P(Losses, CoxHasWorkedValuesAndSurvivesExtremes) {
  const XTensor times = Vector<int64_t>({5, 5, 9, 2});
  const XTensor events = Vector<bool>({true, true, false, false});
  const XTensor risks = Log(Vector({1, 2, 3, 4}));
  EXPECT_THAT(nn::CoxLoss(risks, times, events), Holds({std::log(6 * 4.5 / 2) / 2}, 1e-6));
  EXPECT_THAT(nn::CoxLoss(risks, times, events, {nn::CoxTies::Breslow}),
              Holds({std::log(6.0 * 6 / 2) / 2}, 1e-6));
  EXPECT_THAT(nn::CoxLoss(Vector({-1e4, -1e4, -1e4, 1e4}), times, events),
              Holds({std::log(6) / 2}, 1e-6));

  const XTensor leaf = Leaf({1, 2, 3, 4});
  const XTensor none = nn::CoxLoss(leaf, times, Less(times, 0));
  Backward(none);
  EXPECT_THAT(none, Holds({0}));
  EXPECT_THAT(leaf.grad(), Holds({0, 0, 0, 0}));
  EXPECT_THAT(nn::CoxLoss(risks, Vector({1, kNaN, 2, 3}), events), Holds({kNaN}));
  EXPECT_REFUSED(nn::CoxLoss(risks, times, times), "events must be Bool");
  EXPECT_REFUSED(nn::CoxLoss(Unsqueeze(risks, 1), times, events), "not vectors of one length");
}

}  // namespace
}  // namespace sheaf::test
