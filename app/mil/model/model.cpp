#include "mil/model/model.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace mil {

using namespace sheaf;

namespace {

constexpr const char* kFormatKey = "sheaf-mil.format";
constexpr const char* kFormat = "1";

using Json = nlohmann::ordered_json;

template <class T>
void Get(const Json& object, const char* key, T& value) {
  object.at(key).get_to(value);
}

void Require(bool holds, const char* fault) {
  if (!holds) throw Error(fault);
}

template <Element T>
std::vector<T> TakeVector(NamedTensors& tensors, const std::string& name, int64_t size) {
  const auto node = tensors.extract(name);
  Require(node && node.mapped().shape() == Shape{size}, "the scaling does not fit the features");
  return node.mapped().ToVector<T>();
}

void CheckSchema(const Schema& schema) {
  const Columns& columns = schema.columns;
  const auto is_column = [&](int column) { return column >= 0 && column < columns.count; };
  Require(
      schema.width > 0 && (schema.features.empty() || std::ssize(schema.features) == schema.width),
      "the features' names do not fit their number");
  Require((columns.names.empty() || std::ssize(columns.names) == columns.count) &&
              std::ranges::all_of(columns.features, is_column) &&
              std::ranges::all_of(
                  columns.roles,
                  [&](int column) { return column == Columns::kNone || is_column(column); }),
          "the columns contradict each other");
}

/// A network is built before its weights are copied in, so its size is checked first.
void CheckArchitecture(const Architecture& architecture, int64_t inputs, int64_t outputs,
                       const NamedTensors& tensors) {
  double held = 0;
  for (const auto& named : tensors) held += static_cast<double>(named.second.size());
  std::vector<int64_t> widths = architecture.hidden;
  widths.push_back(outputs);
  for (const int64_t width : widths) {
    held -= static_cast<double>(inputs) * static_cast<double>(width);
    Require(width > 0 && held >= 0, "the architecture does not fit the weights");
    inputs = width;
  }
  Require(!architecture.hidden.empty() && !architecture.pools.empty(), "the architecture is empty");
  for (const std::string& pool : architecture.pools)
    Require(std::ranges::count(PoolNames(), pool) != 0, "a pooling is unknown");
}

Model ModelFrom(TensorFile& file) {
  Schema schema;
  const Json of_schema = Json::parse(file.metadata["schema"]);
  Get(of_schema, "width", schema.width);
  Get(of_schema, "features", schema.features);
  const Json& of_columns = of_schema.at("columns");
  Get(of_columns, "count", schema.columns.count);
  Get(of_columns, "names", schema.columns.names);
  Get(of_columns, "roles", schema.columns.roles);
  Get(of_columns, "features", schema.columns.features);
  Task task;
  Get(Json::parse(file.metadata["task"]), "classes", task.classes);
  Architecture architecture;
  const Json of_architecture = Json::parse(file.metadata["architecture"]);
  Get(of_architecture, "hidden", architecture.hidden);
  Get(of_architecture, "pools", architecture.pools);
  Get(of_architecture, "dropout", architecture.dropout);
  Get(of_architecture, "centring", architecture.centring);
  CheckSchema(schema);
  Require(task.classes.size() != 1, "there is only one class");
  CheckArchitecture(architecture, schema.width, task.outputs(), file.tensors);
  const std::vector<double> target = TakeVector<double>(file.tensors, "scaling.target", 2);
  Generator unused(0);
  Model model{
      schema,
      task,
      {TakeVector<float>(file.tensors, "scaling.mean", schema.width),
       TakeVector<float>(file.tensors, "scaling.scale", schema.width), target[0], target[1]},
      architecture,
      Network(schema.width, task.outputs(), architecture, unused)};
  model.network.set_state(file.tensors);
  return model;
}

}  // namespace

void SaveModel(const std::string& path, const Model& model) {
  const Scaling& scaling = model.scaling;
  NamedTensors tensors = model.network.named_parameters();
  tensors["scaling.mean"] = FromVector(scaling.mean, {model.schema.width});
  tensors["scaling.scale"] = FromVector(scaling.scale, {model.schema.width});
  tensors["scaling.target"] =
      FromVector<double>({scaling.target_mean, scaling.target_deviation}, {2});
  const Columns& columns = model.schema.columns;
  const Json schema = {{"columns",
                        {{"count", columns.count},
                         {"features", columns.features},
                         {"names", columns.names},
                         {"roles", columns.roles}}},
                       {"features", model.schema.features},
                       {"width", model.schema.width}};
  const Json task = {{"classes", model.task.classes}};
  const Json architecture = {{"centring", model.architecture.centring},
                             {"dropout", model.architecture.dropout},
                             {"hidden", model.architecture.hidden},
                             {"pools", model.architecture.pools}};
  SaveTensors(path, tensors,
              {{kFormatKey, kFormat},
               {"schema", schema.dump()},
               {"task", task.dump()},
               {"architecture", architecture.dump()}});
}

bool IsModel(const std::string& path) {
  try {
    return LoadTensors(path).metadata.contains(kFormatKey);
  } catch (const Error&) {
    return false;
  }
}

Model LoadModel(const std::string& path) {
  const Place place{path};
  TensorFile file;
  try {
    file = LoadTensors(path);
  } catch (const Error& error) {
    throw InputError(Text(error.what(), "; --model takes a file that sheaf-mil train wrote"));
  }
  if (!file.metadata.contains(kFormatKey))
    place.Refuse("this is not a model that sheaf-mil train finished");
  if (file.metadata[kFormatKey] != kFormat)
    place.Refuse("the model has format ", Quoted(file.metadata[kFormatKey]),
                 ", which needs a newer sheaf-mil than this one, with format ", kFormat);
  try {
    return ModelFrom(file);
  } catch (const std::exception& error) {
    place.Refuse("the model is damaged: ", error.what());
  }
}

}  // namespace mil
