#include "mil/score/validation.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "mil/progress.h"
#include "mil/score/folds.h"

namespace mil {

using namespace sheaf;

namespace {

/// Each fold in flight holds a batch, so folds with bags of more values than this take turns.
constexpr int64_t kSmallBag = 1 << 23;

/// Calls `work(0)` to `work(count - 1)` on all the threads, each of whose operations gets one.
void SideBySide(size_t count, const std::function<void(size_t)>& work) {
  const int threads = ThreadCount();
  SetThreadCount(1);
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(threads);
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      try {
        for (size_t job = next++; job < count; job = next++) work(job);
      } catch (...) {
        next = count;
        throw;
      }
    });
  }
  for (const std::future<void>& worker : workers) worker.wait();
  SetThreadCount(threads);
  for (std::future<void>& worker : workers) worker.get();
}

void RunFold(const Problem& problem, const Indices& order, const Recipe& recipe, bool trace,
             Device device, Progress& progress, FoldResult& fold) {
  std::vector<bool> is_held_out(order.size());
  for (const int64_t bag : fold.bags) is_held_out[bag] = true;
  Indices training = order;
  std::erase_if(training, [&](int64_t bag) { return is_held_out[bag]; });
  Trainer trainer(problem, training, recipe, device);
  while (!trainer.done()) {
    fold.training_losses.push_back(
        trainer.RunEpoch([&](double share) { progress.Advance(share); }));
    if (trace) fold.held_out_losses.push_back(trainer.LossOn(fold.bags));
  }
  PredictOptions options{.batch_rows = recipe.limits.rows};
  if (trace && fold.repeat == 0) {
    options.explain = [&](const std::vector<InstanceScore>& instances) {
      fold.top_instances.push_back(*std::ranges::max_element(instances, {}, &InstanceScore::score));
    };
  }
  fold.outcomes.predictions = Predict(trainer.model(), problem.data, fold.bags, options);
  for (const int64_t bag : fold.bags) fold.outcomes.targets.push_back(problem.targets[bag]);
}

}  // namespace

std::vector<FoldResult> CrossValidate(const Problem& problem, const Recipe& recipe,
                                      const ValidationOptions& options, Device device,
                                      std::ostream& notes) {
  const Dataset& data = problem.data;
  const Indices order = data.CanonicalOrder();
  Generator generator(recipe.seed);
  std::vector<FoldResult> results;
  std::vector<Recipe> recipes;
  for (int64_t repeat = 0; repeat < options.repeats; ++repeat) {
    const Folds folds = MakeFolds(problem, options.folds, generator);
    const size_t first = results.size();
    for (const std::string& name : folds.names) {
      results.emplace_back().name = name;
      results.back().repeat = repeat;
      recipes.emplace_back(recipe).seed = generator();
    }
    for (const int64_t bag : order) {
      if (folds.of_bag[bag] != Folds::kNeverHeldOut)
        results[first + folds.of_bag[bag]].bags.push_back(bag);
    }
  }

  Progress progress(notes, "cross-validating", static_cast<double>(results.size()));
  const auto run = [&](size_t i) {
    RunFold(problem, order, recipes[i], options.trace, device, progress, results[i]);
  };
  const int64_t largest = std::ranges::max_element(data.bags, {}, &Bag::size)->size;
  if (!device.is_cuda() && data.in_memory() &&
      largest * (data.width() + recipe.architecture.hidden[0]) <= kSmallBag) {
    SideBySide(results.size(), run);
  } else {
    for (size_t i = 0; i < results.size(); ++i) run(i);
  }
  return results;
}

Outcomes Pooled(std::span<const FoldResult> folds) {
  Outcomes all;
  for (const FoldResult& fold : folds) {
    for (size_t i = 0; i < fold.bags.size(); ++i)
      all.Add(fold.outcomes.predictions[i], fold.outcomes.targets[i]);
  }
  return all;
}

std::vector<Estimate> Estimates(const Task& task, const std::vector<FoldResult>& folds) {
  const size_t per_repeat = folds.size() / (folds.back().repeat + 1);
  std::vector<std::vector<Metric>> by_fold, by_repeat;
  for (size_t i = 0; i < folds.size(); ++i) {
    by_fold.push_back(Measure(task, folds[i].outcomes));
    if (i % per_repeat == 0)
      by_repeat.push_back(Measure(task, Pooled(std::span(folds).subspan(i, per_repeat))));
  }
  std::vector<Estimate> estimates;
  for (size_t m = 0; m < by_fold[0].size(); ++m) {
    const auto values = [m](const std::vector<std::vector<Metric>>& runs) {
      std::vector<double> found(runs.size());
      std::ranges::transform(runs, found.begin(),
                             [m](const std::vector<Metric>& run) { return run[m].value; });
      return found;
    };
    estimates.push_back({by_fold[0][m].name, Mean(values(by_repeat)), Deviation(values(by_fold)),
                         Deviation(values(by_repeat))});
  }
  return estimates;
}

}  // namespace mil
