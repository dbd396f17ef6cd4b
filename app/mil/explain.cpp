#include "mil/explain.h"

#include <algorithm>
#include <iostream>
#include <sstream>

#include "mil/csv.h"
#include "mil/interrupt.h"
#include "mil/output.h"
#include "mil/pictures.h"
#include "mil/terminal.h"
#include "sheaf/mil/base/progress.h"
#include "sheaf/mil/model/reasons.h"

namespace sheaf::mil {
namespace {

void WriteAllReasons(const Arguments& arguments, const Cohort& data, const Workplace& workplace,
                     const std::vector<Explained>& jobs) {
  constexpr int64_t kReasons = 10;
  std::ostringstream rows;
  rows << (jobs[0].fold ? "bag,repeat,fold" : "bag")
       << (jobs[0].model->tasks.size() > 1 ? ",task" : "") << ",path,value,effect\n";
  for (const auto& [model, bags, repeat, fold] : jobs)
    WriteReasons(rows, data, bags, ReasonsFor(*model, data, bags, workplace, kReasons).reasons,
                 repeat, fold);
  if (arguments.ranks->is_first())
    WriteFile(arguments.explanations, [&](std::ostream& out) { out << rows.str(); });
}

}  // namespace

bool OptionalOutputs::Try(const std::function<void()>& write) {
  try {
    write();
    return true;
  } catch (const std::exception& error) {
    if (failure_) std::cerr << Text("sheaf-mil: ", MessageOf(error), '\n');
    if (!failure_) failure_ = std::current_exception();
    return false;
  }
}

void OptionalOutputs::Finish() const {
  if (failure_) std::rethrow_exception(failure_);
}

void WriteExplanations(const Arguments& arguments, const Cohort& data, const Workplace& workplace,
                       const Notices& notices, const std::vector<Explained>& jobs,
                       OptionalOutputs& outputs, const Show& show) {
  bool draws = !arguments.heatmaps.empty(), outlines = !arguments.geojson.empty(), has_run = false;
  if (!arguments.explanations.empty())
    outputs.Try([&] { WriteAllReasons(arguments, data, workplace, jobs); });
  if (arguments.instances.empty() && !draws && !outlines &&
      !(show && ScoresInstances(*jobs[0].model)))
    return;
  if (draws && arguments.ranks->is_first())
    outputs.Try([&] { SaveColourBars(arguments.heatmaps, jobs[0].model->tasks); });
  const auto explain_all = [&](const InstanceWriter* writer) {
    has_run = true;
    size_t bags = 0;
    for (const Explained& job : jobs) bags += job.bags.size();
    Progress progress(notices, "scoring instances", static_cast<double>(bags));
    std::vector<bool> is_shown(data.size());
    // It waits until the other outputs have all their bags.
    std::exception_ptr unwritten;
    for (const Explained& job : jobs) {
      const Pipeline& model = *job.model;
      const auto explain = [&](const Explanation& explanation) {
        try {
          if (writer != nullptr && !unwritten)
            writer->Write(explanation, job.repeat, job.fold.value_or(""));
        } catch (const std::exception&) {
          unwritten = std::current_exception();
        }
        if (is_shown[explanation.bag]) return;
        is_shown[explanation.bag] = true;
        if (show) show(model, explanation);
        draws = draws &&
                outputs.Try([&] { SaveHeatMaps(arguments.heatmaps, data, model, explanation); });
        outlines = outlines &&
                   outputs.Try([&] { SaveGeoJson(arguments.geojson, data, model, explanation); });
      };
      Predict(model, data, job.bags, workplace,
              {arguments.training.batch_rows, explain, [&](double done) {
                 HeldInterrupt::Check();
                 progress.Advance(done);
               }});
    }
    if (unwritten) std::rethrow_exception(unwritten);
  };
  const bool has_attention = std::ranges::any_of(
      jobs, [](const Explained& job) { return job.model->architecture.Pools("attention"); });
  outputs.Try([&] {
    WriteFile(arguments.ranks->is_first() ? arguments.instances : "", [&](std::ostream& out) {
      const InstanceWriter writer(out, data, jobs[0].model->tasks, has_attention,
                                  jobs[0].fold.has_value());
      explain_all(&writer);
    });
  });
  if (!has_run) outputs.Try([&] { explain_all(nullptr); });
}

}  // namespace sheaf::mil
