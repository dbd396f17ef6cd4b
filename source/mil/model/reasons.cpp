#include "sheaf/mil/model/reasons.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iomanip>
#include <numeric>

#include "sheaf/mil/data/numbers.h"
#include "sheaf/mil/model/inputs.h"
#include "sheaf/mil/nested/inputs.h"

namespace sheaf::mil {
namespace {

/// That of a matrix that is no part of the tree, and is credited as a whole.
constexpr int kWholeMatrix = -1;

/// How each of a task's outputs counts in what is explained: the log-odds of the positive class, or
/// of the predicted one against the mean of the others, or the value.
std::vector<double> DirectionOf(const Task& task, const Prediction& prediction) {
  if (!task.has_classes()) return {1};
  std::vector<double> direction(task.outputs(), -1 / static_cast<double>(task.outputs() - 1));
  direction[task.is_binary() ? 1 : Likeliest(prediction)] = 1;
  return direction;
}

/// A number that `is_narrow` was a float, and has only a float's digits.
std::string SpellValue(FieldKind kind, double number, bool is_narrow) {
  constexpr double kMostDays = 1e6;
  if (std::isnan(number)) return "";
  if (kind == FieldKind::Age) return Text(number, " days before");
  if (kind != FieldKind::Date || std::abs(number) > kMostDays)
    return is_narrow ? Text(number) : Spell(number);
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(static_cast<int>(std::floor(number)))));
  return Text(static_cast<int>(date.year()), std::setfill('0'), '-', std::setw(2),
              static_cast<unsigned>(date.month()), '-', std::setw(2),
              static_cast<unsigned>(date.day()));
}

/// A value of a tree, or with kNoField the list that a row of the parent level holds.
struct ValueEffect {
  double effect;
  int level, field;
  int64_t row;
};

/// Explains one task for a chunk of bags.
class Explainer {
 public:
  Explainer(const Pipeline& model, const Coder& coder, std::span<const int64_t> bags,
            const CodedTree& tree, size_t task, std::span<const Prediction> predictions)
      : model_(model),
        coder_(coder),
        data_(coder.data()),
        bags_(bags),
        tree_(tree),
        task_(task),
        first_(FirstOutput(model.tasks, task)),
        credits_(NoCredits(tree)) {
    for (const Prediction& prediction : predictions) {
      predictions_.push_back(PartOf(prediction, model.tasks, task));
      directions_.push_back(DirectionOf(model.tasks[task], predictions_.back()));
    }
  }

  /// The effect of a score is its weight times itself, since it is 0 in the mean.
  void CreditRidge(const Ridge& ridge) {
    const Regressors& regressors = ridge.regressors;
    const auto weight_of = [&](int64_t sample, int64_t regressor) {
      return std::inner_product(directions_[sample].begin(), directions_[sample].end(),
                                &ridge.weights[regressor * ridge.outputs + first_], 0.0);
    };
    const int64_t samples = std::ssize(bags_), width = WidthOf(regressors.blocks);
    const Aggregates aggregates(coder_, regressors.blocks, tree_);
    std::vector<float> values(samples * width);
    aggregates.Write(values.data(), width);
    std::vector<double> effects(values.size()), sides(values.size());
    for (int64_t sample = 0; sample < samples; ++sample) {
      for (int64_t regressor = 1; const ScoreCurve& curve : regressors.curves) {
        if (curve.aggregate >= width) break;
        const int64_t at = sample * width + curve.aggregate;
        sides[at] = curve(values[at]);
        effects[at] += sides[at] * weight_of(sample, regressor++);
      }
    }
    aggregates.Credit(effects.data(), sides.data(), width, credits_);
    const auto of_term = [&](int64_t sample, int64_t column) {
      return weight_of(sample, 1 + std::ssize(regressors.curves) + column);
    };
    CreditTerms(regressors.lexicons, coder_, tree_, of_term, credits_);
  }

  /// It comes before the ridge model. The `inputs` are there if the network is a nested one.
  void CreditNetwork(const std::optional<NestedInputs>& inputs) {
    std::vector<double> seed;
    for (const std::vector<double>& direction : directions_)
      seed.insert(seed.end(), direction.begin(), direction.end());
    const auto answer = [&](const XTensor& heads) {
      const XTensor outputs =
          Slice(model_.network.Answer(heads), first_, first_ + model_.tasks[task_].outputs(), 1);
      return ReduceSum(outputs *
                       Cast(FromVector(seed, outputs.shape(), outputs.device()), outputs.dtype()));
    };
    if (HoldsMatrix(model_.coding)) CreditMatrix(answer);
    if (inputs) {
      inputs->Credit(
          bags_, tree_,
          [&](const nn::Records& records) { return answer(model_.network.Heads(records)); },
          credits_);
    }
    // The scale may be beyond a float's range, so it is not in the gradient.
    const double scale = model_.network_shares[task_] * model_.calibration.scales[task_] *
                         model_.scaling.targets[task_].deviation;
    for (LevelCredits& level : credits_) {
      for (std::vector<double>& field : level.fields) {
        for (double& effect : field) effect *= scale;
      }
    }
  }

  /// Those of a sample that have any effect.
  std::vector<ValueEffect> EffectsOf(int64_t sample) const {
    std::vector<ValueEffect> sites;
    double total = 0;
    const auto add = [&](const std::vector<double>& effects, int level, int field,
                         const Indices& starts) {
      for (int64_t row = starts[sample]; row < starts[sample + 1]; ++row) {
        if (effects[row] != 0) sites.push_back({effects[row], level, field, row});
        total += effects[row];
      }
    };
    for (int level = 0; level < std::ssize(tree_); ++level) {
      if (level > 0)
        add(credits_[level].lists, level, kNoField, tree_[LevelAt(level).parent].starts);
      for (int f = 0; f < std::ssize(credits_[level].fields); ++f)
        add(credits_[level].fields[f], level, f, tree_[level].starts);
    }
    if (!data_.has_matrix() || HoldsMatrix(model_.coding)) return sites;
    // Any other matrix has done all the rest.
    double rest = -total;
    for (size_t c = 0; c < directions_[sample].size(); ++c) {
      const double said = predictions_[sample][c];
      rest += directions_[sample][c] *
              ((model_.tasks[task_].has_classes() ? std::log(std::max(said, 1e-300)) : said) -
               model_.ridge->usual[first_ + c]);
    }
    sites.push_back({rest, kWholeMatrix, kNoField, sample});
    return sites;
  }

  Reason ReasonAt(const ValueEffect& site) const {
    const auto [effect, level, field, row] = site;
    Reason reason{.effect = effect, .task = model_.tasks[task_].name};
    const auto spell_rows = [](int64_t rows) { return Text(rows, rows == 1 ? " row" : " rows"); };
    if (level == kWholeMatrix) {
      reason.path = kMatrixName;
      reason.value = spell_rows(data_.bags[bags_[row]].size);
    } else if (field != kNoField) {
      const TreeColumn& column = tree_[level].columns[field];
      reason.path = coder_.schema().PathOf(level, field, PositionsOf(level, row));
      if (column.codes.empty()) {
        reason.value = SpellValue(LevelAt(level).fields[field].kind, column.numbers[row],
                                  model_.coding[level].is_matrix);
      } else if (column.codes[row] >= 0) {
        reason.value = coder_.Words(level, field)[column.codes[row]];
      }
    } else {
      reason.path = coder_.schema().PathOf(level, PositionsOf(LevelAt(level).parent, row));
      reason.value = spell_rows(tree_[level].offsets[row + 1] - tree_[level].offsets[row]);
    }
    return reason;
  }

  /// What a site counts toward: its level and field, and the word of a key that gives the list's
  /// numbers their meaning.
  std::tuple<int, int, int> FieldAt(const ValueEffect& site, const Coding& coding) const {
    const int key = site.field == kNoField ? kNoField : coding[site.level].fields[site.field].key;
    return {site.level, site.field,
            key == kNoField ? -1 : tree_[site.level].categories[key][site.row]};
  }

 private:
  const TreeLevel& LevelAt(int level) const { return coder_.schema().levels[level]; }

  /// Each of the network's inputs times the gradient of `answer`.
  void CreditMatrix(const std::function<XTensor(const XTensor& heads)>& answer) {
    const Network& network = model_.network;
    const CodedRows& rows = tree_.back();
    Batch batch{bags_, {bags_.begin(), bags_.end()}, {}, Segments::FromOffsets(rows.offsets)};
    batch.lengths = batch.bags.lengths();
    std::vector<float> values;
    for (const int64_t bag : bags_) {
      const Instances own = RowsOf(data_, bag);
      for (int64_t row = 0; row < own.size(); ++row)
        values.insert(values.end(), own[row], own[row] + own.width());
    }
    batch.parts = {FromVector(values, {rows.size(), data_.width()}, network.device())};
    XTensor inputs = Clone(
        Inputs(model_.scaling, network.device(), {model_.architecture.centring}).Whole(batch));
    inputs.set_requires_grad(true);
    const XTensor gradient =
        Gradients(answer(network.Heads(network.Encode(inputs), batch.bags)), {inputs})[0];
    values = Transpose(Detach(inputs) * gradient).ToVector<float>();
    for (int64_t input = 0, at = 0; input < data_.width(); ++input) {
      for (double& credit : credits_.back().fields[data_.schema.SourceOf(input)])
        credit += values[at++];
    }
  }

  std::vector<int> PositionsOf(int level, int64_t row) const {
    std::vector<int> positions;
    for (; level != 0; level = LevelAt(level).parent) {
      const Indices& offsets = tree_[level].offsets;
      positions.insert(positions.begin(), tree_[level].positions[row]);
      row = std::ranges::upper_bound(offsets, row) - offsets.begin() - 1;
    }
    return positions;
  }

  const Pipeline& model_;
  const Coder& coder_;
  const Cohort& data_;
  std::span<const int64_t> bags_;
  const CodedTree& tree_;
  size_t task_;
  int64_t first_;  ///< The task's first output.
  std::vector<Prediction> predictions_;
  std::vector<std::vector<double>> directions_;
  Credits credits_;
};

/// Such as `events[].value`, or with a key's word `events[name=pH].value`.
std::string NameOfField(const TreeSchema& schema, const Coding& coding, int level, int field,
                        int word) {
  if (level == kWholeMatrix) return kMatrixName;
  if (field == kNoField) return schema.PathOf(level);
  std::string path = schema.PathOf(level, field);
  if (word < 0) return path;
  const int key = coding[level].fields[field].key;
  return path.insert(schema.PathOf(level).size() + 1, schema.levels[level].fields[key].name + '=' +
                                                          coding[level].fields[key].words[word]);
}

/// Of the total effect of a field in each bag.
struct Moments {
  double sum = 0, squares = 0;
};
using FieldMoments = std::map<std::tuple<int, int, int>, Moments>;

/// Each field's share is in proportion to its effect's deviation among so many `bags`.
std::vector<Importance> ImportancesOf(const FieldMoments& fields, double bags,
                                      const TreeSchema& schema, const Coding& coding) {
  std::vector<Importance> list;
  double total = 0;
  for (const auto& [key, moments] : fields) {
    const double deviation = std::sqrt(moments.squares - moments.sum * moments.sum / bags);
    if (!(deviation > 0)) continue;
    const auto [level, field, word] = key;
    list.push_back({NameOfField(schema, coding, level, field, word), deviation});
    total += deviation;
  }
  for (Importance& importance : list) importance.share /= total;
  return list;
}

bool HasReasons(const Pipeline& model, const Cohort& data) {
  return !data.has_matrix() || HoldsMatrix(model.coding) || (data.has_trees() && model.ridge);
}

}  // namespace

ReasonsAndImportance ReasonsFor(const Pipeline& model, const Cohort& data, const Indices& bags,
                                const Workplace& workplace, int64_t count) {
  if (!HasReasons(model, data))
    Place{data.path}.Refuse(
        "only a model that was trained on nested samples or on a table of at most 256 features "
        "explains single values; for the instances' scores, pass ",
        Setting{"instances"});
  const std::vector<Prediction> predictions = Predict(model, data, bags, workplace);
  const EnableGrad recording;
  const MixedPrecision unmixed(DataType::Float32);
  const Coder coder(model.coding, data);
  std::optional<NestedInputs> inputs;
  if (!data.has_matrix()) inputs.emplace(model.coding, data, workplace.device);
  ReasonsAndImportance reasoning{std::vector<std::vector<Reason>>(bags.size()), {}};
  std::vector<FieldMoments> moments(model.tasks.size());
  for (const std::span<const int64_t> chunk : ChunksOf(data, bags)) {
    const int64_t first = chunk.data() - bags.data();
    const CodedTree tree = coder.Take(chunk);
    for (size_t task = 0; task < model.tasks.size(); ++task) {
      Explainer explainer(model, coder, chunk, tree, task,
                          std::span(predictions).subspan(first, chunk.size()));
      if (model.network_shares[task] > 0) explainer.CreditNetwork(inputs);
      if (model.ridge) explainer.CreditRidge(*model.ridge);
      for (int64_t sample = 0; sample < std::ssize(chunk); ++sample) {
        std::vector<ValueEffect> sites = explainer.EffectsOf(sample);
        std::map<FieldMoments::key_type, double> totals;
        for (const ValueEffect& site : sites)
          totals[explainer.FieldAt(site, model.coding)] += site.effect;
        for (const auto& [field, total] : totals) {
          moments[task][field].sum += total;
          moments[task][field].squares += total * total;
        }
        const auto end = sites.begin() + std::min(count, std::ssize(sites));
        std::partial_sort(sites.begin(), end, sites.end(),
                          [](const ValueEffect& a, const ValueEffect& b) {
                            return std::tuple(-std::abs(a.effect), a.level, a.row, a.field) <
                                   std::tuple(-std::abs(b.effect), b.level, b.row, b.field);
                          });
        for (auto site = sites.begin(); site != end; ++site)
          reasoning.reasons[first + sample].push_back(explainer.ReasonAt(*site));
      }
    }
  }
  std::vector<std::vector<Importance>> lists;
  lists.reserve(moments.size());
  for (const FieldMoments& fields : moments)
    lists.push_back(
        ImportancesOf(fields, static_cast<double>(bags.size()), coder.schema(), model.coding));
  reasoning.fields = MeanImportances(lists);
  return reasoning;
}

std::vector<Importance> ImportantFields(const Pipeline& model, const Cohort& data,
                                        const Indices& bags, const Workplace& workplace) {
  constexpr size_t kEnoughBags = 1000;
  if (!HasReasons(model, data) || (!data.has_trees() && data.schema.features.empty())) return {};
  return ReasonsFor(model, data, SomeOf(bags, kEnoughBags), workplace, 0).fields;
}

std::vector<Importance> MeanImportances(const std::vector<std::vector<Importance>>& lists) {
  std::map<std::string, double> shares;
  double total = 0;
  for (const std::vector<Importance>& list : lists) {
    for (const auto& [field, share] : list) {
      shares[field] += share;
      total += share;
    }
  }
  std::vector<Importance> mean;
  mean.reserve(shares.size());
  for (const auto& [field, share] : shares) mean.push_back({field, share / total});
  std::ranges::stable_sort(mean, std::greater(), &Importance::share);
  return mean;
}

}  // namespace sheaf::mil
