// The module sheaf._mil, which has sheaf-mil's own code predict; sheaf/_mil.pyi has its signatures.
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "errors.h"
#include "mil/model/predict.h"

namespace {

namespace nb = nanobind;
using namespace sheaf;

using Matrix = nb::ndarray<const float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Floats = std::vector<float>;

/// Bags in memory, as if they were files that are kept.
mil::Dataset DatasetOf(const mil::Model& model, const std::vector<Matrix>& bags, bool has_missing) {
  mil::Dataset data;
  data.schema = model.schema;
  data.missing = has_missing ? 1 : 0;
  for (const Matrix& rows : bags) {
    mil::Bag& bag = data.bags.emplace_back();
    bag.size = rows.shape_ptr()[0];
    const XTensor features = Wrap(const_cast<float*>(rows.data()), {bag.size, rows.shape_ptr()[1]});
    bag.sources.push_back({.name = "", .size = bag.size, .kept = {features}});
  }
  return data;
}

/// For each bag: its prediction, and if it `explains` each label's scores and then the attention.
std::tuple<std::vector<mil::Prediction>, std::vector<std::vector<Floats>>> Predict(
    const mil::Model& model, const std::vector<Matrix>& bags, bool has_missing, bool explains) {
  const nb::gil_scoped_release released;
  std::vector<std::vector<Floats>> explained;
  mil::PredictOptions options;
  if (explains) {
    options.explain = [&](const mil::Explanation& explanation) {
      std::vector<Floats>& columns = explained.emplace_back();
      for (const auto& scores : explanation.scores) columns.push_back(scores.values);
      columns.push_back(explanation.attention);
    };
  }
  std::vector<mil::Prediction> predictions = mil::Predict(
      model, DatasetOf(model, bags, has_missing), mil::Count(std::ssize(bags)), options);
  return {std::move(predictions), std::move(explained)};
}

mil::Model LoadOnto(const std::string& path, int gpu) {
  const nb::gil_scoped_release released;
  mil::Model model = mil::LoadModel(path);
  if (gpu >= 0) model.network.MoveTo(Device::Cuda(gpu));
  return model;
}

}  // namespace

NB_MODULE(_mil, module) {
  python::TranslateErrors();
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const mil::InputError& error) {
      PyErr_SetString(PyExc_ValueError, mil::Inert(error.what()).c_str());
    }
  });
  nb::class_<mil::Task>(module, "Task")
      .def_ro("name", &mil::Task::name)
      .def_ro("classes", &mil::Task::classes)
      .def_ro("is_survival", &mil::Task::is_survival);
  nb::class_<mil::Model>(module, "Model")
      .def_ro("tasks", &mil::Model::tasks)
      .def_prop_ro("width", [](const mil::Model& model) { return model.schema.Sources(); })
      .def_prop_ro("features", [](const mil::Model& model) { return model.schema.features; })
      .def_prop_ro("categories", [](const mil::Model& model) { return model.schema.categories; })
      .def_prop_ro("pools", [](const mil::Model& model) { return model.architecture.pools; })
      .def("predict", Predict);
  module.def("load", LoadOnto);
}
