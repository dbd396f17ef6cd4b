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

TEST_P(Losses, ImpossibleTargetsAreRefused) {
  const XTensor logits = Vector({-30, 20});
  const char* const range = "targets must be between 0 and 1";
  for (const float bad : {-1.0F, 2.0F, kNaN}) {
    EXPECT_REFUSED(nn::BinaryCrossEntropyWithLogits(logits, Vector({bad, 1})), range);
    EXPECT_REFUSED(nn::BinaryCrossEntropiesWithLogits(Cast(logits, DataType::Float16),
                                                      Cast(Vector({1, bad}), DataType::Float16)),
                   range);
    EXPECT_REFUSED(nn::CrossEntropyWithLogits(logits, Vector({bad, 1 - bad})), range);
  }
  for (const float each : {0.25F, 1.0F})
    EXPECT_REFUSED(nn::CrossEntropyWithLogits(logits, Vector({each, each})), "must add up to 1");
  const XTensor column = Unsqueeze(logits, 1);
  EXPECT_REFUSED(nn::CrossEntropyWithLogits(column, Unsqueeze(Vector({0, 1}), 1)), "for one class");
  EXPECT_REFUSED(nn::CrossEntropyWithLogits(column, Vector<int64_t>({0, 0})), "for one class");
  const XTensor labels = Vector({0, 1});
  EXPECT_REFUSED(nn::BinaryCrossEntropyWithLogits(logits, labels, {Vector({1, -2})}),
                 "not negative");
  EXPECT_REFUSED(nn::CrossEntropyWithLogits(logits, labels, {Vector({1, -2})}), "not negative");
}

TEST_P(Losses, RoundedTargetsAndThoseWithoutWeightAreTaken) {
  const XTensor logits = Zeros({2}, device());
  EXPECT_THAT(nn::BinaryCrossEntropyWithLogits(logits, Vector({-1, 1.000001F}), {Vector({0, 1})}),
              Holds({std::log(2)}, 1e-6));
  EXPECT_THAT(nn::CrossEntropiesWithLogits(Zeros({2, 3}, device()),
                                           Reshape(Vector({0.33F, 0.33F, 0.33F, 0, 0, 0}), {2, 3})),
              Holds({0.99 * std::log(3), 0}, 1e-6));
}

TEST_P(Losses, AnIgnoredRowMayHoldAnything) {
  for (const double smoothing : {0.0, 0.5}) {
    const XTensor logits = Reshape(Vector({kNaN, kInf, 0, 0}), {2, 2}).set_requires_grad(true);
    const XTensor loss = nn::CrossEntropyWithLogits(
        logits, Vector<int64_t>({-1, 0}), {.label_smoothing = smoothing, .ignored_label = -1});
    const XTensor slope = Gradients(loss, {logits}, {.create_graph = true})[0];
    EXPECT_THAT(slope, Holds({0, 0, (smoothing - 1) / 2, (1 - smoothing) / 2}, 1e-6));
    EXPECT_THAT(Gradients(slope, {logits}, {.seed = Reshape(Vector({1, 1, 1, 0}), {2, 2})})[0],
                Holds({0, 0, 0.25, -0.25}, 1e-6));
  }
}

}  // namespace
}  // namespace sheaf::test
