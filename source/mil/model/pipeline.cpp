#include "sheaf/mil/model/pipeline.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sheaf/mil/ridge/ridge_file.h"

namespace sheaf::mil {

namespace {

constexpr const char* kFormatKey = "sheaf-mil.format";
constexpr const char* kFormat = "4";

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
  if (!node || node.mapped().shape() != Shape{size})
    throw Error(name + " is missing, or does not fit the features and the tasks");
  return node.mapped().ToVector<T>();
}

void CheckSchema(const Schema& schema) {
  const Columns& columns = schema.columns;
  const auto is_column = [&](int column) { return column >= 0 && column < columns.count; };
  const int64_t sources = schema.Sources();
  for (const auto& [feature, names] : schema.categories)
    Require(feature >= 0 && feature < sources && !names.empty() && std::ranges::is_sorted(names),
            "the categories do not fit the features");
  Require((schema.width > 0 || (schema.width == 0 && !schema.tree.empty())) &&
              (schema.features.empty() || std::ssize(schema.features) == sources),
          "the features' names do not fit their number");
  Require((columns.names.empty() || std::ssize(columns.names) == columns.count) &&
              std::ranges::all_of(columns.features, is_column) &&
              std::ranges::all_of(columns.Described(), is_column),
          "the columns contradict each other");
}

/// A network is built before its weights are copied in, so its size is checked first.
void CheckArchitecture(const Architecture& architecture, int64_t inputs, int64_t outputs,
                       const NamedTensors& tensors) {
  double held = 0;
  for (const auto& named : tensors) held += static_cast<double>(named.second.size());
  std::vector<int64_t> widths = architecture.hidden;
  // A nested network has only the last width.
  if (inputs == 0 && !widths.empty()) {
    inputs = widths.back();
    widths.erase(widths.begin(), widths.end() - 1);
  }
  widths.push_back(outputs);
  for (const int64_t width : widths) {
    held -= static_cast<double>(inputs) * static_cast<double>(width) *
            static_cast<double>(architecture.members);
    Require(width > 0 && held >= 0, "the architecture does not fit the weights");
    inputs = width;
  }
  Require(!architecture.hidden.empty() && !architecture.pools.empty() && architecture.members > 0,
          "the architecture is empty");
  for (const std::string& pool : architecture.pools)
    Require(std::ranges::count(PoolNames(), pool) != 0, "a pooling is unknown");
}

/// Format 1 had one task, one network, no categories and a hard clip.
void Migrate(Metadata& metadata) {
  const auto change = [&](const char* key, const Json& additions) {
    Json value = Json::parse(metadata[key]);
    value.update(additions, true);
    metadata[key] = value.dump();
  };
  change("schema", {{"categories", Json::array()}, {"columns", {{"more_labels", Json::array()}}}});
  change("architecture",
         {{"input_dropout", 0}, {"members", 1}, {"extremes", "clip"}, {"weighs_by_width", false}});
  change("task", {{"name", ""}, {"survival", false}});
  metadata["tasks"] = '[' + metadata["task"] + ']';
}

Tasks TasksFrom(const Json& list) {
  Tasks tasks;
  for (const Json& item : list) {
    Task& task = tasks.emplace_back();
    Get(item, "classes", task.classes);
    Get(item, "survival", task.is_survival);
    Get(item, "name", task.name);
    if (item.contains("threshold")) task.threshold = item.at("threshold").get<double>();
    Require(!task.threshold || (task.is_binary() && task.threshold >= 0 && task.threshold <= 1),
            "a threshold is not a probability of one of two classes");
    Require(task.classes.size() != 1, "there is only one class");
    Require(!task.is_survival || (list.size() == 1 && !task.has_classes()),
            "survival is not the only task");
  }
  Require(!tasks.empty(), "there is no task");
  return tasks;
}

constexpr std::array kProfiled = {std::pair("profile.mean", &Profile::Feature::mean),
                                  std::pair("profile.deviation", &Profile::Feature::deviation),
                                  std::pair("profile.reach", &Profile::Feature::reach),
                                  std::pair("profile.least", &Profile::Feature::least),
                                  std::pair("profile.varied", &Profile::Feature::varied)};

Profile TakeProfile(TensorFile& file, int64_t width) {
  Profile profile;
  const Json object = Json::parse(file.metadata["profile"]);
  Get(object, "usual", profile.usual);
  Get(object, "furthest", profile.furthest);
  Get(object, "encoder", profile.encoder);
  profile.digests =
      TakeVector<int64_t>(file.tensors, "profile.digests", object.at("bags").get<int64_t>());
  Require(std::ranges::is_sorted(profile.digests), "the digests are not in order");
  profile.features.resize(width);
  for (const auto& [name, field] : kProfiled) {
    const std::vector<double> values = TakeVector<double>(file.tensors, name, width);
    for (int64_t f = 0; f < width; ++f) profile.features[f].*field = values[f];
  }
  return profile;
}

void AddProfile(const Profile& profile, TensorFile& file) {
  file.metadata["profile"] = Json{
      {"bags", profile.digests.size()},
      {"encoder", profile.encoder},
      {"furthest", profile.furthest},
      {"usual", profile.usual}}.dump();
  file.tensors["profile.digests"] = FromVector(profile.digests, {std::ssize(profile.digests)});
  for (const auto& [name, field] : kProfiled) {
    std::vector<double> values;
    values.reserve(profile.features.size());
    for (const Profile::Feature& feature : profile.features) values.push_back(feature.*field);
    file.tensors[name] = FromVector(values, {std::ssize(values)});
  }
}

}  // namespace

Pipeline ModelFrom(TensorFile& file) {
  if (file.metadata[kFormatKey] == "1") Migrate(file.metadata);
  Schema schema;
  const Json of_schema = Json::parse(file.metadata["schema"]);
  Get(of_schema, "width", schema.width);
  Get(of_schema, "features", schema.features);
  const Json& of_columns = of_schema.at("columns");
  Get(of_columns, "count", schema.columns.count);
  Get(of_columns, "names", schema.columns.names);
  std::array<int, kMerge> roles = {};
  Get(of_columns, "roles", roles);
  std::ranges::copy(roles, schema.columns.roles.begin());
  Get(of_columns, "more_labels", schema.columns.more_labels);
  Get(of_schema, "categories", schema.categories);
  Get(of_columns, "features", schema.columns.features);
  // Formats 1 and 2 have neither.
  schema.columns.marks_censoring = of_columns.value("marks_censoring", false);
  schema.is_literal = of_schema.value("is_literal", true);
  if (file.metadata.contains("tree")) schema.tree = TreeSchemaFrom(file.metadata["tree"]);
  const Tasks tasks = TasksFrom(Json::parse(file.metadata["tasks"]));
  Architecture architecture;
  const Json of_architecture = Json::parse(file.metadata["architecture"]);
  Get(of_architecture, "hidden", architecture.hidden);
  Get(of_architecture, "pools", architecture.pools);
  Get(of_architecture, "dropout", architecture.dropout);
  Get(of_architecture, "centring", architecture.centring);
  Get(of_architecture, "input_dropout", architecture.input_dropout);
  Get(of_architecture, "members", architecture.members);
  Get(of_architecture, "weighs_by_width", architecture.weighs_by_width);
  const std::optional<Extremes> extremes =
      ExtremesNamed(of_architecture.at("extremes").get<std::string>());
  Require(extremes.has_value(), "the treatment of extremes is unknown");
  CheckSchema(schema);
  const Coding coding = TakeCoding(file, schema);
  Require(schema.columns.more_labels.size() + 1 == (tasks[0].is_survival ? 2 : tasks.size()),
          "the labels do not fit the tasks");
  CheckArchitecture(architecture, schema.width, FirstOutput(tasks, tasks.size()), file.tensors);
  Scaling scaling{TakeVector<float>(file.tensors, "scaling.mean", schema.width),
                  TakeVector<float>(file.tensors, "scaling.scale", schema.width),
                  *extremes,
                  {}};
  const std::vector<double> targets =
      TakeVector<double>(file.tensors, "scaling.target", 2 * std::ssize(tasks));
  for (size_t i = 0; i < targets.size(); i += 2)
    scaling.targets.push_back({targets[i], targets[i + 1]});
  Generator unused(0);
  Pipeline model{schema,
                 tasks,
                 scaling,
                 architecture,
                 Network::For(schema, coding, tasks, architecture, unused),
                 coding};
  const bool is_early = file.metadata[kFormatKey] < "3";
  model.centres_scores = of_architecture.value("centres_scores", is_early);
  if (!is_early)
    model.calibration = {
        TakeVector<double>(file.tensors, "calibration.scale", std::ssize(tasks)),
        TakeVector<double>(file.tensors, "calibration.shift", FirstOutput(tasks, tasks.size()))};
  if (file.metadata.contains("profile")) model.profile = TakeProfile(file, ProfiledIn(schema));
  model.ridge = TakeRidge(file, schema, coding, FirstOutput(tasks, tasks.size()));
  if (model.ridge)
    model.network_shares = TakeVector<double>(file.tensors, "network.shares", std::ssize(tasks));
  if (file.metadata.contains("important_fields")) {
    for (const Json& pair : Json::parse(file.metadata["important_fields"]))
      model.important_fields.push_back({pair.at(0).get<std::string>(), pair.at(1).get<double>()});
  }
  model.network.set_state(file.tensors);
  model.network.set_training(false);
  return model;
}

Pipeline OnDevice(const Pipeline& model, Device device) {
  if (model.network.device() == device) return model;
  TensorFile file = FileOf(model);
  Pipeline copy = ModelFrom(file);
  copy.network.MoveTo(device);
  return copy;
}

TensorFile FileOf(const Pipeline& model) {
  const Scaling& scaling = model.scaling;
  NamedTensors tensors = model.network.state();
  std::erase_if(tensors, [](const auto& named) {
    return named.second.dtype() == DataType::Int64;
  });  // Generators.
  for (auto& [name, values] : tensors) values = To(Detach(values), Device::Cpu());
  tensors["scaling.mean"] = FromVector(scaling.mean, {model.schema.width});
  tensors["scaling.scale"] = FromVector(scaling.scale, {model.schema.width});
  std::vector<double> targets;
  for (const auto& [mean, deviation] : scaling.targets)
    targets.insert(targets.end(), {mean, deviation});
  tensors["scaling.target"] = FromVector(targets, {std::ssize(targets)});
  const auto& [scales, shifts] = model.calibration;
  tensors["calibration.scale"] = FromVector(scales, {std::ssize(scales)});
  tensors["calibration.shift"] = FromVector(shifts, {std::ssize(shifts)});
  const Columns& columns = model.schema.columns;
  const Json schema = {
      {"categories", model.schema.categories},
      {"columns",
       {{"count", columns.count},
        {"features", columns.features},
        {"marks_censoring", columns.marks_censoring},
        {"more_labels", columns.more_labels},
        {"names", columns.names},
        {"roles", std::vector(columns.roles.begin(), columns.roles.begin() + kMerge)}}},
      {"features", model.schema.features},
      {"is_literal", model.schema.is_literal},
      {"width", model.schema.width}};
  Json tasks = Json::array();
  for (const Task& task : model.tasks) {
    tasks.push_back(
        {{"classes", task.classes}, {"name", task.name}, {"survival", task.is_survival}});
    if (task.threshold) tasks.back()["threshold"] = *task.threshold;
  }
  Json architecture = {{"centring", model.architecture.centring},
                       {"dropout", model.architecture.dropout},
                       {"extremes", kExtremesNames[static_cast<int>(scaling.extremes)]},
                       {"hidden", model.architecture.hidden},
                       {"input_dropout", model.architecture.input_dropout},
                       {"members", model.architecture.members},
                       {"pools", model.architecture.pools},
                       {"weighs_by_width", model.architecture.weighs_by_width}};
  if (model.centres_scores) architecture["centres_scores"] = true;
  TensorFile file{tensors,
                  {{kFormatKey, kFormat},
                   {"schema", schema.dump()},
                   {"tasks", tasks.dump()},
                   {"architecture", architecture.dump()}}};
  if (model.profile) AddProfile(*model.profile, file);
  if (model.ridge) {
    AddRidge(*model.ridge, file);
    file.tensors["network.shares"] = FromVector(model.network_shares);
  }
  if (!model.schema.tree.empty()) file.metadata["tree"] = TextOf(model.schema.tree);
  AddCoding(model.coding, file);
  Json fields = Json::array();
  for (const auto& [field, share] : model.important_fields)
    fields.push_back(Json::array({field, share}));
  file.metadata["important_fields"] = fields.dump();
  return file;
}

void SaveModel(const std::string& path, const Pipeline& model) {
  const TensorFile file = FileOf(model);
  SaveTensors(path, file.tensors, file.metadata);
}

bool IsModel(const std::string& path) {
  try {
    return LoadTensors(path).metadata.contains(kFormatKey);
  } catch (const Error&) {
    return false;
  }
}

Pipeline LoadModel(const std::string& path) {
  const Place place{path};
  TensorFile file;
  try {
    file = LoadTensors(path);
  } catch (const Error& error) {
    throw InputError(
        Text(error.what(), "; ", Setting{"model"}, " takes a file that sheaf-mil train wrote"));
  }
  if (!file.metadata.contains(kFormatKey))
    place.Refuse("this is not a model that sheaf-mil train finished");
  if (const std::string& format = file.metadata[kFormatKey];
      format != "1" && format != "2" && format != "3" && format != kFormat)
    place.Refuse("the model has format ", Quoted(format),
                 ", which needs a newer sheaf-mil than this one, with format ", kFormat);
  try {
    return ModelFrom(file);
  } catch (const std::exception& error) {
    place.Refuse("the model is damaged: ", error.what());
  }
}

}  // namespace sheaf::mil
