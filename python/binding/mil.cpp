// The module sheaf._mil, which has sheaf-mil's own code predict; sheaf/_mil.pyi has its signatures.
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "errors.h"
#include "mil/data/categories.h"
#include "mil/data/empty_bags.h"
#include "mil/data/numbers.h"
#include "mil/model/predict.h"

namespace {

namespace nb = nanobind;
using namespace sheaf;

using Matrix = nb::ndarray<const float, nb::ndim<2>, nb::c_contig, nb::device::cpu>;
using Floats = std::vector<float>;

/// Each notice's kind and message.
using Told = std::vector<std::tuple<std::string, std::string>>;

Told ToldOf(const mil::Notices& notices) {
  Told told;
  for (const mil::Notice& notice : notices.all())
    told.emplace_back(notice.kind, mil::WithArguments(notice.message));
  return told;
}

/// Bags in memory, as if they were files that are kept. Their names are their positions.
mil::Dataset DatasetOf(const mil::Model& model, const std::vector<Matrix>& bags, int64_t missing) {
  mil::Dataset data;
  data.path = "bags";
  data.schema = model.schema;
  data.missing = missing;
  for (const Matrix& rows : bags) {
    mil::Bag& bag = data.bags.emplace_back();
    bag.name = std::to_string(data.size() - 1);
    bag.size = rows.shape_ptr()[0];
    if (bag.size == 0) continue;
    const XTensor features = Wrap(const_cast<float*>(rows.data()), {bag.size, rows.shape_ptr()[1]});
    bag.contents = mil::ContentsOf(mil::Instances(features));
    bag.sources.push_back({.name = "", .size = bag.size, .kept = {features}});
  }
  return data;
}

/// Of the bags that have rows.
struct Answers {
  std::vector<mil::Prediction> predictions;
  std::vector<std::vector<Floats>> explanations;  ///< Each label's scores, and then the attention.
  std::vector<double> novelty;
  Told notices;
};

Answers Predict(const mil::Model& model, const std::vector<Matrix>& bags, int64_t missing,
                bool explains, bool allows_shift) {
  const nb::gil_scoped_release released;
  const mil::Dataset data = DatasetOf(model, bags, missing);
  mil::Indices filled = mil::Count(data.size());
  std::erase_if(filled, [&](int64_t bag) { return data.bags[bag].size == 0; });
  Answers answers;
  mil::Notices notices;
  mil::NoteEmptyBags(data, notices);
  if (model.profile)
    answers.novelty = mil::NoveltyOf(*model.profile, data, filled, allows_shift, notices);
  answers.notices = ToldOf(notices);
  mil::PredictOptions options;
  if (explains) {
    options.explain = [&](const mil::Explanation& explanation) {
      std::vector<Floats>& columns = answers.explanations.emplace_back();
      for (const auto& scores : explanation.scores) columns.push_back(scores.values);
      columns.push_back(explanation.attention);
    };
  }
  answers.predictions = mil::Predict(model, data, filled, options);
  return answers;
}

/// For each of a feature's distinct texts, which so many `rows` of some `bags` hold, its place
/// among the feature's categories or -1.
std::tuple<std::vector<int>, Told> Places(const mil::Model& model, int64_t feature,
                                          const std::string& column,
                                          const std::vector<std::string>& texts,
                                          const mil::Indices& rows, int64_t bags,
                                          bool allows_unseen) {
  const std::vector<std::string>& known = model.schema.categories.at(feature);
  mil::SeenCategories seen{"column " + mil::Quoted(column), {}, {}, bags};
  mil::Indices present;
  for (int64_t i = 0; i < std::ssize(texts); ++i) {
    if (mil::IsMissing(texts[i]) && !std::ranges::binary_search(known, texts[i])) continue;
    present.push_back(i);
    seen.values.push_back(texts[i]);
    seen.rows.push_back(rows.at(i));
  }
  mil::Notices notices;
  const std::vector<int> found =
      mil::PlacesAmong(known, seen, {model.schema.is_literal, allows_unseen}, notices);
  std::vector<int> places(texts.size(), -1);
  for (size_t i = 0; i < found.size(); ++i) places[present[i]] = found[i];
  return {places, ToldOf(notices)};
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
  nb::class_<Answers>(module, "Answers")
      .def_ro("predictions", &Answers::predictions)
      .def_ro("explanations", &Answers::explanations)
      .def_ro("novelty", &Answers::novelty)
      .def_ro("notices", &Answers::notices);
  nb::class_<mil::Model>(module, "Model")
      .def_ro("tasks", &mil::Model::tasks)
      .def_prop_ro("width", [](const mil::Model& model) { return model.schema.Sources(); })
      .def_prop_ro("features", [](const mil::Model& model) { return model.schema.features; })
      .def_prop_ro("categories", [](const mil::Model& model) { return model.schema.categories; })
      .def_prop_ro("pools", [](const mil::Model& model) { return model.architecture.pools; })
      .def_prop_ro("has_profile", [](const mil::Model& model) { return model.profile.has_value(); })
      .def("places", Places)
      .def("predict", Predict);
  module.def("load", LoadOnto);
}
