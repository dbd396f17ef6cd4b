#include "sheaf/mil/nested/inputs.h"

#include <algorithm>
#include <cmath>

namespace sheaf::mil {
namespace {

constexpr int64_t kTrigramTokens = 2048;
constexpr int64_t kNetworkHistory = 128;

/// Where a field's tokens begin among its level's; -1 for a kind that it does not have.
struct FieldTokens {
  int64_t categories = -1, gap = -1, keyed = -1, trigrams = -1;
};

struct LevelInputs {
  LevelInputs(const TreeLevel& level, const LevelCoding& coding) : fields(level.fields.size()) {
    const auto take = [&](int64_t count) { return std::exchange(tokens, tokens + count); };
    for (int f = 0; f < std::ssize(fields); ++f) {
      const FieldCoding& field = coding.fields[f];
      if (!field.centres.empty()) numbers.push_back(f);
      if (!field.words.empty() || field.values.size() > 2 || field.bands > 0)
        fields[f].categories = take(field.categories());
      if (field.has_gaps) fields[f].gap = take(1);
      if (field.key != kNoField) fields[f].keyed = take(coding.fields[field.key].categories());
      if (level.fields[f].kind == FieldKind::Text) fields[f].trigrams = take(kTrigramTokens);
    }
    if (coding.clock != kNoField) numbers.push_back(kNoField);
  }

  /// The field of each. In a list with a clock, the last says how late a row is.
  std::vector<int> numbers;
  std::vector<FieldTokens> fields;
  int64_t tokens = 0;
};

nn::RecordLayout LayoutOfLevel(const TreeSchema& schema, const Coding& coding, int level) {
  const LevelInputs inputs(schema.levels[level], coding[level]);
  nn::RecordLayout layout{std::ssize(inputs.numbers), inputs.tokens};
  for (int list = level + 1; list < std::ssize(schema.levels); ++list) {
    if (schema.levels[list].parent == level)
      layout.lists.push_back(LayoutOfLevel(schema, coding, list));
  }
  // Samples may have nothing that the training bags shared. Then they get a number that is 0.
  if (level == 0 && layout.tokens == 0 && layout.lists.empty())
    layout.numbers = std::max<int64_t>(layout.numbers, 1);
  return layout;
}

/// Far from the centre it grows by the logarithm of its excess, as a matrix's features do.
float Standardised(double number, double centre, double spread) {
  constexpr double kReach = 2.5, kMostExcess = 1e12;
  const double score = (number - centre) / spread, excess = std::abs(score) - kReach;
  if (std::isnan(score)) return 0;
  return static_cast<float>(
      excess <= 0 ? score
                  : std::copysign(kReach + std::log1p(std::min(excess, kMostExcess)), score));
}

/// Writes one input of each row, `stride` apart.
void WriteNumber(const CodedRows& rows, const LevelCoding& coding, int f, float* out,
                 int64_t stride) {
  if (f == kNoField) {
    const auto usual = static_cast<float>(std::max<int64_t>(coding.usual_length, 1));
    for (size_t list = 0; list + 1 < rows.offsets.size(); ++list) {
      for (int64_t row = rows.offsets[list], end = rows.offsets[list + 1]; row < end; ++row)
        out[row * stride] = 4 / (1 + 8 * static_cast<float>(end - 1 - row) / usual) - 1;
    }
    return;
  }
  const FieldCoding& field = coding.fields[f];
  for (int64_t row = 0; row < rows.size(); ++row) {
    const int32_t scale = field.key == kNoField ? 0 : rows.categories[field.key][row] + 1;
    out[row * stride] =
        Standardised(rows.columns[f].numbers[row], field.centres[scale], field.spreads[scale]);
  }
}

}  // namespace

nn::RecordLayout LayoutOf(const TreeSchema& schema, const Coding& coding) {
  return LayoutOfLevel(schema, coding, 0);
}

nn::Records NestedInputs::RecordsOf(const CodedTree& tree, int level,
                                    std::vector<Trace>* traces) const {
  const Cohort& data = coder_.data();
  const std::vector<TreeLevel>& levels = data.schema.tree.levels;
  const LevelCoding& coding = coder_.coding()[level];
  const LevelInputs inputs(levels[level], coding);
  const CodedRows& rows = tree[level];
  const int64_t width = std::ssize(inputs.numbers);
  std::vector<float> numbers(rows.size() * width), weights;
  Indices place_of(inputs.fields.size()), tokens, offsets = {0};
  for (int64_t n = 0; n < width; ++n) {
    WriteNumber(rows, coding, inputs.numbers[n], numbers.data() + n, width);
    if (inputs.numbers[n] != kNoField) place_of[inputs.numbers[n]] = n;
  }
  std::vector<int> token_fields;
  for (int64_t row = 0; row < rows.size() && inputs.tokens > 0; ++row) {
    for (int f = 0; f < std::ssize(inputs.fields); ++f) {
      const auto add = [&](int64_t token, float weight) {
        tokens.push_back(token);
        weights.push_back(weight);
        if (traces != nullptr) token_fields.push_back(f);
      };
      const auto [categories, gap, keyed, trigrams] = inputs.fields[f];
      const TreeColumn& column = rows.columns[f];
      if (column.codes.empty() ? std::isnan(column.numbers[row]) : column.codes[row] < 0) {
        if (gap >= 0) add(gap, 1);
        continue;
      }
      if (categories >= 0 && rows.categories[f][row] >= 0)
        add(categories + rows.categories[f][row], 1);
      if (const int key = coding.fields[f].key; keyed >= 0 && rows.categories[key][row] >= 0)
        add(keyed + rows.categories[key][row], numbers[row * width + place_of[f]]);
      if (trigrams < 0) continue;
      const Indices pieces =
          nn::HashedTrigrams(WordsOf(data, level, f)[column.codes[row]], kTrigramTokens);
      for (const int64_t piece : pieces)
        add(trigrams + piece, 1 / std::sqrt(static_cast<float>(pieces.size())));
    }
    offsets.push_back(std::ssize(tokens));
  }
  nn::Records records{.bags = Segments::FromOffsets(rows.offsets)};
  if (width > 0) records.numbers = FromVector(numbers, {rows.size(), width}, device_);
  if (inputs.tokens > 0) {
    records.tokens = FromVector(tokens, device_);
    records.token_bags = Segments::FromOffsets(offsets);
    records.weights = FromVector(weights, device_);
  }
  for (int list = level + 1; list < std::ssize(levels); ++list) {
    if (levels[list].parent == level) records.lists.push_back(RecordsOf(tree, list, traces));
  }
  if (level == 0 && width == 0 && inputs.tokens == 0 && records.lists.empty())
    records.numbers = Zeros({rows.size(), 1}, device_);
  if (traces != nullptr)
    (*traces)[level] = {records.numbers, records.weights, inputs.numbers, token_fields, offsets};
  return records;
}

nn::Records NestedInputs::Take(std::span<const int64_t> bags) const {
  return RecordsOf(coder_.Take(bags, kNetworkHistory), 0, nullptr);
}

void NestedInputs::Credit(std::span<const int64_t> bags, const CodedTree& tree,
                          const std::function<XTensor(const nn::Records&)>& answer,
                          Credits& credits) const {
  const CodedTree seen = coder_.Take(bags, kNetworkHistory);
  std::vector<Trace> traces(seen.size());
  const nn::Records records = RecordsOf(seen, 0, &traces);
  std::vector<XTensor> inputs;
  for (Trace& trace : traces) {
    for (XTensor* input : {&trace.numbers, &trace.weights}) {
      if (input->defined()) inputs.push_back(input->set_requires_grad(true));
    }
  }
  if (inputs.empty()) return;
  const std::vector<XTensor> gradients = Gradients(answer(records), inputs);
  size_t taken = 0;
  const auto effects_of = [&](const XTensor& input) {
    return input.defined() ? (Detach(input) * gradients[taken++]).ToVector<float>()
                           : std::vector<float>();
  };
  // The rows that the network has seen end their lists in the whole tree.
  std::vector<Indices> places(seen.size());
  for (size_t level = 0; level < seen.size(); ++level) {
    const Indices& offsets = seen[level].offsets;
    const int parent = coder_.data().schema.tree.levels[level].parent;
    for (size_t list = 0; list + 1 < offsets.size(); ++list) {
      const int64_t end = tree[level].offsets[(level == 0 ? 0 : places[parent][list]) + 1];
      for (int64_t row = offsets[list]; row < offsets[list + 1]; ++row)
        places[level].push_back(end - (offsets[list + 1] - row));
    }
    const Trace& trace = traces[level];
    const std::vector<float> of_numbers = effects_of(trace.numbers),
                             of_tokens = effects_of(trace.weights);
    std::vector<std::vector<double>>& fields = credits[level].fields;
    for (size_t row = 0, at = 0; row < places[level].size(); ++row) {
      const int64_t place = places[level][row];
      for (const int f : trace.number_fields)
        fields[f == kNoField ? coder_.coding()[level].clock : f][place] += of_numbers[at++];
      if (of_tokens.empty()) continue;
      for (int64_t t = trace.token_offsets[row]; t < trace.token_offsets[row + 1]; ++t)
        fields[trace.token_fields[t]][place] += of_tokens[t];
    }
  }
}

}  // namespace sheaf::mil
