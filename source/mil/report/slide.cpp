#include "sheaf/mil/report/slide.h"

#include <algorithm>
#include <cmath>

namespace sheaf::mil {

std::vector<Slide> SlidesOf(const Cohort& data, const Explanation& explanation) {
  const Bag& bag = data.bags[explanation.bag];
  std::vector<Slide> slides;
  if (data.coordinates == 0) return slides;
  for (const Source& source : bag.sources) slides.push_back({&source});
  for (int64_t i = 0; i < bag.size; ++i) {
    const auto [row, source, at] = LocationOf(data, explanation, i);
    if (at.empty() || !std::isfinite(at[0]) || !std::isfinite(at[1])) continue;
    Slide& slide = slides[source - bag.sources.data()];
    slide.points.push_back({at[0] / Slide::kShrink, at[1] / Slide::kShrink});
    slide.instances.push_back(i);
  }
  std::erase_if(slides, [](const Slide& slide) { return slide.points.empty(); });
  for (Slide& slide : slides) {
    slide.step = StepOf(slide.points, 1 / Slide::kShrink);
    if (slide.source->patch > 0)
      slide.step = std::min(slide.step, slide.source->patch / Slide::kShrink);
  }
  return slides;
}

}  // namespace sheaf::mil
