#include "sheaf/mil/ridge/ridge_file.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace sheaf::mil {
namespace {

using FileJson = nlohmann::ordered_json;

/// Each names a struct's members, for both writing and reading.
constexpr auto kOfField = [](auto& field, const auto& visit) {
  visit("words", field.words);
  visit("values", field.values);
  visit("bands", field.bands);
  visit("common", field.common);
  visit("has_gaps", field.has_gaps);
  visit("key", field.key);
  visit("centres", field.centres);
  visit("spreads", field.spreads);
};
constexpr auto kOfBlock = [](auto& block, const auto& visit) {
  visit("level", block.level);
  visit("is_inner", block.is_inner);
  visit("by", block.by);
  visit("categories", block.categories);
  visit("latest", block.latest);
  visit("of_rows", block.of_rows);
  visit("numbers", block.numbers);
  visit("statistics", block.statistics);
};
constexpr auto kOfLexicon = [](auto& lexicon, const auto& visit) {
  visit("level", lexicon.level);
  visit("field", lexicon.field);
  visit("has_trigrams", lexicon.has_trigrams);
};

template <class T>
FileJson ListOf(const std::vector<T>& items, const auto& members) {
  FileJson list = FileJson::array();
  for (const T& item : items) {
    FileJson& object = list.emplace_back();
    members(item, [&](const char* key, const auto& value) { object[key] = value; });
  }
  return list;
}

template <class T>
std::vector<T> ItemsOf(const FileJson& list, const auto& members) {
  std::vector<T> items;
  for (const FileJson& object : list)
    members(items.emplace_back(),
            [&](const char* key, auto& value) { object.at(key).get_to(value); });
  return items;
}

void Expect(bool holds, const char* part) {
  if (!holds) throw Error(Text("its ", part, " do not fit the rest of it"));
}

/// Of any size, unless one is given.
template <Element T>
std::vector<T> TakeValues(TensorFile& file, const std::string& name, int64_t size = -1) {
  const auto node = file.tensors.extract(name);
  if (!node || (size >= 0 && node.mapped().size() != size))
    throw Error(name + " is missing, or does not fit the rest of the model");
  return node.mapped().ToVector<T>();
}

bool IsAmong(int64_t index, const auto& items) { return index >= 0 && index < std::ssize(items); }

bool IsSound(const FieldCoding& field, const TreeField& kind, const LevelCoding& level) {
  constexpr int64_t kMostBands = 1000;
  if (field.bands < 0 ||
      field.bands > (field.centres.empty() || !field.values.empty() ? 0 : kMostBands))
    return false;
  if (kind.has_words())
    return field.values.empty() && field.centres.empty() && field.key == kNoField;
  const bool has_key = IsAmong(field.key, level.fields) && !level.fields[field.key].words.empty();
  return field.words.empty() && (has_key || field.key == kNoField) &&
         field.centres.size() == 1 + (has_key ? level.fields[field.key].words.size() : 0) &&
         field.spreads.size() == field.centres.size();
}

bool AreWithin(const std::vector<Statistic>& statistics, Statistic first, Statistic last) {
  return std::ranges::all_of(statistics,
                             [&](Statistic one) { return one >= first && one <= last; });
}

void CheckBlocks(const std::vector<Block>& blocks, const TreeSchema& schema, const Coding& coding) {
  constexpr int64_t kMostColumns = 1 << 24;
  Indices further(coding.size());
  int64_t columns = 0;
  for (const Block& block : blocks) {
    Expect(IsAmong(block.level, coding), "aggregates");
    const std::vector<FieldCoding>& fields = coding[block.level].fields;
    const auto is_number = [&](int number) {
      return IsAmong(number, fields)
                 ? !fields[number].centres.empty()
                 : number >= 0 && number < std::ssize(fields) + further[block.level];
    };
    const int64_t categories = block.by == kNoField        ? 1
                               : IsAmong(block.by, fields) ? fields[block.by].categories()
                                                           : 0;
    Expect(block.categories > 0 && block.categories <= categories && block.latest >= 0 &&
               std::ranges::all_of(block.numbers, is_number) &&
               AreWithin(block.of_rows, Statistic::Rows, Statistic::Share) &&
               AreWithin(block.statistics, Statistic::Count, Statistic::Last) &&
               (block.level > 0 || (!block.is_inner && block.latest == 0 &&
                                    (block.by != kNoField || block.of_rows.empty()))) &&
               (columns += block.width()) <= kMostColumns,
           "aggregates");
    if (block.is_inner) further[schema.levels[block.level].parent] += block.width();
  }
}

std::vector<ScoreCurve> TakeCurves(TensorFile& file, int64_t aggregates) {
  const Indices columns = TakeValues<int64_t>(file, "ridge.aggregates");
  const int64_t size = std::ssize(columns) * kKnots;
  const std::vector<float> values = TakeValues<float>(file, "ridge.knots", size),
                           scores = TakeValues<float>(file, "ridge.scores", size);
  std::vector<ScoreCurve> curves(columns.size());
  for (int64_t c = 0; c < std::ssize(curves); ++c) {
    curves[c].aggregate = columns[c];
    std::copy_n(&values[c * kKnots], kKnots, curves[c].values.begin());
    std::copy_n(&scores[c * kKnots], kKnots, curves[c].scores.begin());
    Expect(columns[c] >= (c == 0 ? 0 : columns[c - 1]) && columns[c] < aggregates, "scores");
  }
  return curves;
}

}  // namespace

void AddCoding(const Coding& coding, TensorFile& file) {
  FileJson levels = FileJson::array();
  for (const auto& [fields, clock, usual_length, is_matrix] : coding)
    levels.push_back({{"clock", clock},
                      {"usual_length", usual_length},
                      {"is_matrix", is_matrix},
                      {"fields", ListOf(fields, kOfField)}});
  file.metadata["coding"] = levels.dump();
}

Coding TakeCoding(TensorFile& file, const Schema& whole) {
  Coding coding;
  for (const FileJson& level :
       FileJson::parse(file.metadata.contains("coding") ? file.metadata["coding"] : "[]"))
    coding.push_back({ItemsOf<FieldCoding>(level.at("fields"), kOfField),
                      level.at("clock").get<int>(), level.at("usual_length").get<int64_t>(),
                      level.at("is_matrix").get<bool>()});
  const TreeSchema schema = TreeOf(whole, HoldsMatrix(coding));
  Expect(coding.size() == schema.levels.size() && (whole.width > 0 || !HoldsMatrix(coding)),
         "lists");
  for (size_t l = 0; l < coding.size(); ++l) {
    const LevelCoding& level = coding[l];
    Expect(level.fields.size() == schema.levels[l].fields.size() &&
               (level.clock == kNoField || IsAmong(level.clock, level.fields)),
           "fields");
    for (size_t f = 0; f < level.fields.size(); ++f)
      Expect(IsSound(level.fields[f], schema.levels[l].fields[f], level) &&
                 (l > 0 || level.fields[f].key == kNoField),
             "fields");
  }
  return coding;
}

void AddRidge(const Ridge& ridge, TensorFile& file) {
  const Regressors& regressors = ridge.regressors;
  file.metadata["ridge"] = FileJson{{"blocks", ListOf(regressors.blocks, kOfBlock)},
                                    {"of_matrix", regressors.of_matrix},
                                    {"lexicons", ListOf(regressors.lexicons, kOfLexicon)}}
                               .dump();
  Indices aggregates;
  std::vector<float> knots, scores;
  for (const ScoreCurve& curve : regressors.curves) {
    aggregates.push_back(curve.aggregate);
    knots.insert(knots.end(), curve.values.begin(), curve.values.end());
    scores.insert(scores.end(), curve.scores.begin(), curve.scores.end());
  }
  const Shape of_curves{std::ssize(aggregates), kKnots};
  NamedTensors& tensors = file.tensors;
  tensors["ridge.aggregates"] = FromVector(aggregates);
  tensors["ridge.knots"] = FromVector(knots, of_curves);
  tensors["ridge.scores"] = FromVector(scores, of_curves);
  tensors["ridge.weights"] = FromVector(ridge.weights, {regressors.size(), ridge.outputs});
  tensors["ridge.usual"] = FromVector(ridge.usual);
  for (int i = 0; const Lexicon& lexicon : regressors.lexicons) {
    tensors[Text("ridge.hashes", i)] = FromVector(lexicon.hashes);
    tensors[Text("ridge.rarities", i++)] = FromVector(lexicon.rarities);
  }
}

std::optional<Ridge> TakeRidge(TensorFile& file, const Schema& schema, const Coding& coding,
                               int64_t outputs) {
  if (!file.metadata.contains("ridge")) return std::nullopt;
  const FileJson object = FileJson::parse(file.metadata["ridge"]);
  Regressors regressors{.blocks = ItemsOf<Block>(object.at("blocks"), kOfBlock),
                        .of_matrix = object.at("of_matrix").get<std::vector<Statistic>>(),
                        .lexicons = ItemsOf<Lexicon>(object.at("lexicons"), kOfLexicon)};
  const TreeSchema tree = TreeOf(schema, HoldsMatrix(coding));
  CheckBlocks(regressors.blocks, tree, coding);
  Expect(AreWithin(regressors.of_matrix, Statistic::Sum, Statistic::Deviation) &&
             regressors.of_matrix.size() <= 5 && (schema.width > 0 || regressors.of_matrix.empty()),
         "aggregates");
  regressors.curves = TakeCurves(file, regressors.Aggregated(schema.width));
  for (int i = 0; Lexicon & lexicon : regressors.lexicons) {
    lexicon.hashes = TakeValues<int64_t>(file, Text("ridge.hashes", i));
    lexicon.rarities =
        TakeValues<double>(file, Text("ridge.rarities", i++), std::ssize(lexicon.hashes));
    Expect(IsAmong(lexicon.level, coding) && IsAmong(lexicon.field, coding[lexicon.level].fields) &&
               tree.levels[lexicon.level].fields[lexicon.field].has_words() &&
               !lexicon.hashes.empty() && std::ranges::is_sorted(lexicon.hashes),
           "terms");
  }
  std::vector<double> weights =
      TakeValues<double>(file, "ridge.weights", regressors.size() * outputs);
  return Ridge{std::move(regressors), outputs, std::move(weights),
               TakeValues<double>(file, "ridge.usual", outputs)};
}

}  // namespace sheaf::mil
