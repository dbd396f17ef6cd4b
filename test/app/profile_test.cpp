#include "sheaf/mil/model/profile.h"

#include "app/reading.h"

namespace sheaf::mil::test {
namespace {

/// Turns normal noise into some kind of features.
using Kind = std::function<XTensor(const XTensor&)>;

Cohort Drawn(int64_t bags, int64_t rows, int64_t width, const Kind& kind, Generator& generator) {
  Cohort data;
  data.bags.resize(bags);
  Indices keys;
  for (int64_t bag = 0; bag < bags; ++bag) keys.insert(keys.end(), rows, bag);
  SetTable(data, kind(Normal({bags * rows, width}, generator)), keys);
  return data;
}

std::string ShiftRefusal(const Profile& profile, const Cohort& data) {
  Notices notices;
  return RefusalOf([&] { NoveltyOf(profile, data, Alone(), Count(data.size()), false, notices); });
}

XTensor Plain(const XTensor& x) { return x; }

TEST(Profile, NeverRefusesNewBagsOfTheTrainingKind) {
  const std::vector<Kind> kinds = {Plain, [](const XTensor& x) { return Exp(2 * x); },
                                   [](const XTensor& x) { return Clip(x - 2, 0, 9); },
                                   [](const XTensor& x) { return 1 / x; },
                                   [](const XTensor& x) { return Power(Clip(x - 2, 0, 9), 4); }};
  Generator generator(1);
  for (size_t kind = 0; kind < kinds.size(); ++kind) {
    for (const auto& [rows, width] : {std::pair(1, 1), {1, 100}, {20, 2}, {20, 100}}) {
      const Cohort old = Drawn(25, rows, width, kinds[kind], generator);
      const Profile profile = ProfileOf(old, Alone(), Count(25));
      for (const int bags : {1, 1, 1, 1, 2, 3, 5, 30})
        EXPECT_EQ(ShiftRefusal(profile, Drawn(bags, rows, width, kinds[kind], generator)),
                  "accepted")
            << kind << ": " << bags << " of " << rows << " x " << width;
    }
  }
}

TEST(Profile, RefusesGrossShiftsButNotADrift) {
  Generator generator(1);
  const Profile profile = ProfileOf(Drawn(40, 30, 64, Plain, generator), Alone(), Count(40));
  const auto after = [&](int64_t bags, float scale, float shift) {
    return ShiftRefusal(
        profile, Drawn(
                     bags, 30, 64, [&](const XTensor& x) { return x * scale + shift; }, generator));
  };
  EXPECT_EQ(after(10, 1.5, 0.5), "accepted");
  EXPECT_THAT(after(10, 1, 1.5),
              HasSubstr("the features are far from the training bags' in 10 of"));
  EXPECT_THAT(after(1, 100, 0), HasSubstr("feature 1 lies far outside"));
  EXPECT_THAT(after(10, 0.1, 0), HasSubstr("feature 1 is far smaller"));
}

TEST(Profile, RefusesAnotherEncoder) {
  Generator generator(1);
  Cohort data = Drawn(4, 3, 2, Plain, generator);
  data.encoder = "uni";
  const Profile profile = ProfileOf(data, Alone(), Count(4));
  EXPECT_EQ(ShiftRefusal(profile, data), "accepted");
  data.encoder = "";
  EXPECT_EQ(ShiftRefusal(profile, data), "accepted");
  data.encoder = "conch";
  EXPECT_THAT(ShiftRefusal(profile, data), HasSubstr("encoder \"conch\", but"));
}

TEST(Profile, LetsBagsPassThatAreAlikeByChance) {
  Generator generator(1);
  const auto refusal = [](const Profile& profile, const Cohort& data, const Indices& bags) {
    Notices notices;
    return RefusalOf([&] { CheckAreHeldOut(profile, data, Alone(), bags, false, notices); });
  };
  for (const int width : {2, 6, 9, 12}) {
    const Cohort old = Drawn(
                     60, 1, width, [](const XTensor&x) { return Sign(x); }, generator),
                 fresh = Drawn(
                     200, 1, width, [](const XTensor&x) { return Sign(x); }, generator);
    const Profile profile = ProfileOf(old, Alone(), Count(60));
    EXPECT_EQ(refusal(profile, fresh, Count(200)), "accepted") << width;
    EXPECT_THAT(refusal(profile, old, Count(width > 6 ? 10 : 60)), HasSubstr("same rows")) << width;
  }
}

}  // namespace
}  // namespace sheaf::mil::test
