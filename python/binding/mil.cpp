// The module sheaf._mil, which has Sheaf::mil; sheaf/_mil.pyi has its signatures.
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <sheaf/mil.h>

#include <future>
#include <mutex>

#include "errors.h"
#include "mil_documents.h"

namespace {

namespace nb = nanobind;
using namespace sheaf;

/// Of floats. NumPy has no BFloat16, so 16-bit integers stand for that.
using Given = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

XTensor Borrow(const Given& array) {
  const DataType dtype = array.dtype() == nb::dtype<uint16_t>() ? DataType::BFloat16
                         : array.itemsize() == 2                ? DataType::Float16
                         : array.itemsize() == 4                ? DataType::Float32
                                                                : DataType::Float64;
  const Shape shape(std::vector<int64_t>(array.shape_ptr(), array.shape_ptr() + array.ndim()));
  if (shape.size() == 0) return Zeros(shape, Device::Cpu(), dtype);
  return Wrap(const_cast<void*>(array.data()), shape, Device::Cpu(), dtype,
              std::make_shared<Given>(array));
}

std::vector<XTensor> BorrowEach(const std::vector<Given>& arrays) {
  std::vector<XTensor> tensors(arrays.size());
  std::ranges::transform(arrays, tensors.begin(), Borrow);
  return tensors;
}

/// A NumPy array on the memory of a Float32 or Float64 tensor; None for an undefined one.
nb::object Lend(const XTensor& x) {
  if (!x.defined()) return nb::none();
  const std::vector<size_t> shape(x.shape().begin(), x.shape().end());
  const nb::capsule owner(new XTensor(x),
                          [](void* held) noexcept { delete static_cast<XTensor*>(held); });
  return nb::cast(nb::ndarray<nb::numpy>(
      x.data(), shape.size(), shape.data(), owner, nullptr,
      x.dtype() == DataType::Float32 ? nb::dtype<float>() : nb::dtype<double>()));
}

nb::list LendEach(const std::vector<XTensor>& tensors) {
  nb::list arrays;
  for (const XTensor& x : tensors) arrays.append(Lend(x));
  return arrays;
}

Device DeviceAt(int gpu) { return gpu < 0 ? Device::Cpu() : Device::Cuda(gpu); }

/// One job. It runs on a thread of its own, since only Python's main thread hears Ctrl-C, and a job
/// may keep its caller waiting for others.
struct Run {
  template <class Work>
  auto operator()(const Work& work) {
    std::mutex mutex;
    std::pair<std::string, double> latest;
    const std::stop_source stop;
    const mil::RunOptions options{
        .device = gpu ? std::optional(DeviceAt(*gpu)) : std::nullopt,
        .memory = memory,
        .on_notice = [&](const mil::Notice& notice) { notices.push_back(notice); },
        .on_progress =
            [&](std::string_view stage, double share) {
              const std::scoped_lock lock(mutex);
              latest = {std::string(stage), share};
            },
        .stop = stop.get_token()};
    const nb::gil_scoped_release released;
    auto result = std::async(std::launch::async, work, std::cref(options));
    try {
      while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
        std::unique_lock lock(mutex);
        const auto [stage, share] = latest;
        lock.unlock();
        const nb::gil_scoped_acquire held;
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        if (!show.is_none() && !stage.empty()) show(stage, share);
      }
    } catch (...) {
      stop.request_stop();
      throw;
    }
    return result.get();
  }

  std::optional<int> gpu;  ///< -1 for the CPU.
  std::optional<int64_t> memory;
  nb::object show;
  std::vector<mil::Notice> notices = {};
};

mil::Dataset OfMatrices(const std::vector<Given>& bags, std::vector<mil::Label> labels,
                        mil::DatasetOptions options) {
  return mil::Dataset(BorrowEach(bags), std::move(labels), std::move(options));
}

/// There may be no `bags`.
mil::Dataset OfDocuments(const mil::Documents& documents, const std::vector<Given>& bags,
                         std::vector<mil::Label> labels, mil::DatasetOptions options) {
  if (bags.empty()) return mil::Dataset(documents, std::move(labels), std::move(options));
  return {BorrowEach(bags), documents, std::move(labels), std::move(options)};
}

mil::Dataset OfFields(
    const std::vector<std::tuple<std::string, Given, std::vector<std::string>>>& columns,
    const std::vector<int64_t>& lengths, std::vector<mil::Label> labels,
    mil::DatasetOptions options) {
  std::vector<mil::Field> fields;
  fields.reserve(columns.size());
  for (const auto& [name, values, texts] : columns) fields.push_back({name, Borrow(values), texts});
  return {std::move(fields), Segments::FromLengths(lengths), std::move(labels), std::move(options)};
}

void BindOptions(nb::module_& module) {
  using Train = mil::TrainOptions;
  nb::class_<Train>(module, "TrainOptions")
      .def(nb::init<>())
      .def_rw("recipe", &Train::recipe)
      .def_rw("pool", &Train::pool)
      .def_rw("hidden", &Train::hidden)
      .def_rw("dropout", &Train::dropout)
      .def_rw("input_dropout", &Train::input_dropout)
      .def_rw("centring", &Train::centring)
      .def_rw("extremes", &Train::extremes)
      .def_rw("ensemble", &Train::ensemble)
      .def_rw("epochs", &Train::epochs)
      .def_rw("learning_rate", &Train::learning_rate)
      .def_rw("weight_decay", &Train::weight_decay)
      .def_rw("batch_bags", &Train::batch_bags)
      .def_rw("batch_rows", &Train::batch_rows)
      .def_rw("sample_rows", &Train::sample_rows)
      .def_rw("balance", &Train::balance)
      .def_rw("precision", &Train::precision)
      .def_rw("patience", &Train::patience)
      .def_rw("tune", &Train::tune)
      .def_rw("calibration", &Train::calibration)
      .def_rw("early_stopping", &Train::early_stopping)
      .def_rw("seed", &Train::seed)
      .def_rw("threshold", &Train::threshold)
      .def_rw("parts", &Train::parts);
  nb::class_<mil::FoldOptions>(module, "FoldOptions")
      .def(nb::init<>())
      .def_rw("folds", &mil::FoldOptions::folds)
      .def_rw("repeats", &mil::FoldOptions::repeats)
      .def_rw("bootstrap", &mil::FoldOptions::bootstrap);
  using Predict = mil::PredictOptions;
  nb::class_<Predict>(module, "PredictOptions")
      .def(nb::init<>())
      .def_rw("allow_shift", &Predict::allow_shift)
      .def_rw("allow_unseen", &Predict::allow_unseen)
      .def_rw("allow_training_bags", &Predict::allow_training_bags)
      .def_rw("instances", &Predict::instances)
      .def_rw("reasons", &Predict::reasons)
      .def_rw("bootstrap", &Predict::bootstrap);
  using Data = mil::DatasetOptions;
  nb::class_<Data>(module, "DatasetOptions")
      .def(nb::init<>())
      .def_rw("names", &Data::names)
      .def_rw("groups", &Data::groups)
      .def_rw("folds", &Data::folds)
      .def_rw("ignore_column", &Data::ignore_column)
      .def_rw("feature_column", &Data::feature_column)
      .def_rw("category_column", &Data::category_column)
      .def_rw("all_features", &Data::all_features)
      .def_rw("no_groups", &Data::no_groups)
      .def_rw("keep_spellings", &Data::keep_spellings)
      .def_rw("as_of", &Data::as_of);
}

void BindResults(nb::module_& module) {
  nb::class_<mil::Notice>(module, "Notice")
      .def_ro("kind", &mil::Notice::kind)
      .def_ro("message", &mil::Notice::message);
  nb::class_<mil::Task>(module, "Task")
      .def_ro("name", &mil::Task::name)
      .def_ro("classes", &mil::Task::classes)
      .def_ro("is_survival", &mil::Task::is_survival)
      .def_ro("threshold", &mil::Task::threshold);
  nb::class_<mil::Estimate>(module, "Estimate")
      .def_ro("name", &mil::Estimate::name)
      .def_ro("task", &mil::Estimate::task)
      .def_ro("mean", &mil::Estimate::mean)
      .def_ro("low", &mil::Estimate::low)
      .def_ro("high", &mil::Estimate::high)
      .def_ro("fold_deviation", &mil::Estimate::fold_deviation)
      .def_ro("repeat_deviation", &mil::Estimate::repeat_deviation);
  nb::class_<mil::Comparison>(module, "Comparison")
      .def_ro("name", &mil::Comparison::name)
      .def_ro("task", &mil::Comparison::task)
      .def_ro("score", &mil::Comparison::score)
      .def_ro("gain", &mil::Comparison::gain)
      .def_ro("low", &mil::Comparison::low)
      .def_ro("high", &mil::Comparison::high);
  nb::class_<mil::Importance>(module, "Importance")
      .def_ro("field", &mil::Importance::field)
      .def_ro("share", &mil::Importance::share);
  nb::class_<mil::Reason>(module, "Reason")
      .def_ro("path", &mil::Reason::path)
      .def_ro("value", &mil::Reason::value)
      .def_ro("effect", &mil::Reason::effect)
      .def_ro("task", &mil::Reason::task);
  using Predictions = mil::Predictions;
  nb::class_<Predictions>(module, "Predictions")
      .def_ro("reasons", &Predictions::reasons)
      .def_prop_ro("values", [](const Predictions& self) { return Lend(self.values); })
      .def_prop_ro("novelty", [](const Predictions& self) { return Lend(self.novelty); })
      .def_prop_ro("instance_scores",
                   [](const Predictions& self) { return LendEach(self.instance_scores); })
      .def_prop_ro("attention", [](const Predictions& self) { return LendEach(self.attention); });
  nb::class_<mil::FoldResult>(module, "FoldResult")
      .def_ro("name", &mil::FoldResult::name)
      .def_ro("repeat", &mil::FoldResult::repeat)
      .def_ro("bags", &mil::FoldResult::bags)
      .def_prop_ro("predictions",
                   [](const mil::FoldResult& self) { return Lend(self.predictions); });
}

using Released = nb::call_guard<nb::gil_scoped_release>;

void BindJobs(nb::module_& module) {
  using mil::Dataset, mil::Model, mil::PredictOptions, mil::RunOptions, mil::TrainOptions;
  nb::class_<Run>(module, "Run")
      .def(nb::init<std::optional<int>, std::optional<int64_t>, nb::object>(), nb::arg().none(),
           nb::arg().none(), nb::arg().none())
      .def_ro("notices", &Run::notices);
  nb::class_<Model>(module, "Model")
      .def_static(
          "load",
          [](const std::filesystem::path& path, int gpu) {
            return Model::Load(path, DeviceAt(gpu));
          },
          Released())
      .def("save", &Model::Save, Released())
      .def_prop_ro("tasks", &Model::tasks, nb::rv_policy::copy)
      .def_prop_ro("width", &Model::width)
      .def_prop_ro("features", &Model::features)
      .def_prop_ro("important_fields", &Model::important_fields, nb::rv_policy::copy)
      .def("predict",
           [](const Model& self, const Dataset& data, const PredictOptions& options, Run& run) {
             return run([&](const RunOptions& how) { return self.Predict(data, options, how); });
           })
      .def("evaluate",
           [](const Model& self, const Dataset& data, const PredictOptions& options, Run& run) {
             return run([&](const RunOptions& how) { return self.Evaluate(data, options, how); });
           });
  nb::class_<mil::CrossValidation>(module, "CrossValidation")
      .def_prop_ro("scores", &mil::CrossValidation::scores, nb::rv_policy::copy)
      .def_prop_ro("tasks", &mil::CrossValidation::tasks, nb::rv_policy::copy)
      .def_prop_ro("baseline", &mil::CrossValidation::baseline, nb::rv_policy::copy)
      .def_prop_ro("fields_alone", &mil::CrossValidation::fields_alone, nb::rv_policy::copy)
      .def_prop_ro("important_fields", &mil::CrossValidation::important_fields, nb::rv_policy::copy)
      .def("reasons", &mil::CrossValidation::Reasons, Released())
      .def("folds", &mil::CrossValidation::folds)
      .def("save_report", &mil::CrossValidation::SaveReport, Released());
  module.def("train", [](const Dataset& data, const TrainOptions& options, Run& run) {
    return run([&](const RunOptions& how) { return Train(data, options, how); });
  });
  module.def("cross_validate", [](const Dataset& data, const TrainOptions& options,
                                  const mil::FoldOptions& folds, Run& run) {
    return run([&](const RunOptions& how) { return CrossValidate(data, options, folds, how); });
  });
}

}  // namespace

NB_MODULE(_mil, module) {
  python::TranslateErrors();
  // Its messages hold the user's own names, which are to stay as they are.
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const mil::InputError& error) {
      const std::string message = error.what();
      const nb::object text =
          nb::steal(PyUnicode_DecodeUTF8(message.c_str(), std::ssize(message), "replace"));
      PyErr_SetObject(PyExc_ValueError, text.ptr());
    }
  });
  BindOptions(module);
  BindResults(module);
  nb::class_<mil::Label>(module, "Label")
      .def_static(
          "classes",
          [](std::vector<std::string> names) { return mil::Label::Classes(std::move(names)); })
      .def_static("regression",
                  [](const Given& values) { return mil::Label::Regression(Borrow(values)); })
      .def_static("survival",
                  [](const Given& times, const Given& events) {
                    return mil::Label::Survival(Borrow(times), Borrow(events));
                  })
      .def_rw("name", &mil::Label::name)
      .def_rw("event_name", &mil::Label::event_name)
      .def_rw("positive_class", &mil::Label::positive_class);
  python::BindDocuments(module);
  nb::class_<mil::Dataset>(module, "Dataset")
      .def_static("of_documents", OfDocuments)
      .def_static("of_matrices", OfMatrices)
      .def_static("of_fields", OfFields);
  BindJobs(module);
}
