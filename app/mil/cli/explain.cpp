#include "mil/cli/explain.h"

#include <algorithm>
#include <iostream>

#include "mil/cli/csv.h"
#include "mil/cli/heat_map.h"
#include "mil/cli/interrupt.h"
#include "mil/cli/output.h"
#include "mil/cli/terminal.h"
#include "mil/progress.h"

namespace mil {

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

void WriteExplanations(const Arguments& arguments, const Dataset& data,
                       const std::vector<Explained>& jobs, OptionalOutputs& outputs,
                       const Show& show) {
  bool draws = !arguments.heatmaps.empty(), has_run = false;
  if (arguments.instances.empty() && !draws && !show) return;
  const auto explain_all = [&](const InstanceWriter* writer) {
    has_run = true;
    size_t bags = 0;
    for (const Explained& job : jobs) bags += job.bags.size();
    Progress progress(std::cerr, "scoring instances", static_cast<double>(bags));
    std::vector<bool> is_shown(data.size());
    // It waits until the other outputs have all their bags.
    std::exception_ptr unwritten;
    for (const Explained& job : jobs) {
      const Model& model = *job.model;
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
        draws = draws && outputs.Try([&] {
          SaveHeatMaps(arguments.heatmaps, model.tasks, HeatMapsOf(data, model, explanation));
        });
      };
      Predict(model, data, job.bags, {arguments.recipe.limits.rows, explain, [&](double done) {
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

}  // namespace mil
