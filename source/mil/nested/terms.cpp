#include "sheaf/mil/nested/terms.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "sheaf/mil/nested/blocks.h"

namespace sheaf::mil {
namespace {

/// FNV-1a.
int64_t HashOfTerm(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return static_cast<int64_t>(hash);
}

/// Words end at ASCII's spaces and punctuation.
Indices HashesOf(const std::string& value, bool has_trigrams) {
  if (has_trigrams) return nn::HashedTrigrams(value, INT64_MAX);
  const std::string text = Lower(value);
  const auto ends_word = [](unsigned char c) {
    return c < 0x80 && !(c >= 'a' && c <= 'z') && !(c >= '0' && c <= '9');
  };
  Indices hashes = {HashOfTerm(text)};
  for (auto begin = text.begin(); begin != text.end();) {
    const auto end = std::find_if(begin, text.end(), ends_word);
    if (end != begin && end - begin != std::ssize(text)) hashes.push_back(HashOfTerm({begin, end}));
    begin = end == text.end() ? end : end + 1;
  }
  return hashes;
}

/// Finds a lexicon's terms in a tree, and hashes each distinct value once.
class TermFinder {
 public:
  /// A term's place in the lexicon, or while that is empty its hash; and the row that has it.
  using Found = std::vector<std::pair<int64_t, int64_t>>;

  TermFinder(const Lexicon& lexicon, const Coder& coder, const CodedTree& tree)
      : lexicon_(lexicon),
        words_(coder.Words(lexicon.level, lexicon.field)),
        rows_(tree[lexicon.level]) {}

  /// Calls `visit(weight, found)` for each of a sample's terms, with all its places.
  template <class Visit>
  void ForEach(int64_t sample, const Visit& visit) {
    Found found;
    for (int64_t row = rows_.starts[sample]; row < rows_.starts[sample + 1]; ++row) {
      const int32_t code = rows_.columns[lexicon_.field].codes[row];
      if (code < 0) continue;
      for (const int64_t term : TermsOfWord(code)) found.emplace_back(term, row);
    }
    std::ranges::sort(found);
    std::vector<std::pair<double, std::span<const Found::value_type>>> terms;
    double squares = 0;
    for (size_t begin = 0, end = 0; begin < found.size(); begin = end) {
      while (end < found.size() && found[end].first == found[begin].first) ++end;
      const double rarity = lexicon_.hashes.empty() ? 1 : lexicon_.rarities[found[begin].first],
                   weight = rarity * (1 + std::log(end - begin));
      terms.emplace_back(weight, std::span(found).subspan(begin, end - begin));
      squares += weight * weight;
    }
    for (const auto& [weight, places] : terms) visit(weight / std::sqrt(squares), places);
  }

 private:
  const Indices& TermsOfWord(int32_t code) {
    const auto [at, is_new] = terms_.try_emplace(code);
    if (!is_new) return at->second;
    const Indices& known = lexicon_.hashes;
    for (const int64_t hash : HashesOf(words_[code], lexicon_.has_trigrams)) {
      const auto place = std::ranges::lower_bound(known, hash);
      if (known.empty()) {
        at->second.push_back(hash);
      } else if (place != known.end() && *place == hash) {
        at->second.push_back(place - known.begin());
      }
    }
    return at->second;
  }

  const Lexicon& lexicon_;
  const std::vector<std::string>& words_;
  const CodedRows& rows_;
  std::unordered_map<int32_t, Indices> terms_;
};

/// Keeps the `most` commonest terms, given how many of the `bags` have each.
void KeepCommonest(const std::unordered_map<int64_t, int64_t>& holders, double bags, size_t most,
                   Lexicon& lexicon) {
  Indices& hashes = lexicon.hashes;
  for (const auto& [hash, count] : holders) {
    if (count >= 2) hashes.push_back(hash);
  }
  std::ranges::sort(hashes);
  if (hashes.size() > most) {
    SortBy(hashes, [&](int64_t a, int64_t b) { return holders.at(a) > holders.at(b); });
    hashes.resize(most);
    std::ranges::sort(hashes);
  }
  for (const int64_t hash : hashes)
    lexicon.rarities.push_back(1 + std::log(bags / static_cast<double>(holders.at(hash))));
}

}  // namespace

std::vector<Lexicon> LexiconsFor(const Coder& coder, const Indices& bags, bool lists,
                                 int64_t most) {
  const Cohort& data = coder.data();
  const std::vector<TreeLevel>& levels = coder.schema().levels;
  std::vector<Lexicon> lexicons;
  for (int l = 0; l < std::ssize(levels) && (lists || l == 0); ++l) {
    for (int f = 0; f < std::ssize(levels[l].fields); ++f) {
      const bool is_text = levels[l].fields[f].kind == FieldKind::Text;
      if (is_text || coder.coding()[l].fields[f].categories() > kMostCategories)
        lexicons.push_back({l, f});
      if (is_text) lexicons.push_back({l, f, true});
    }
  }
  if (lexicons.empty()) return lexicons;
  std::vector<std::unordered_map<int64_t, int64_t>> holders(lexicons.size());
  for (const std::span<const int64_t> chunk : ChunksOf(data, bags)) {
    const CodedTree tree = coder.Take(chunk);
    for (size_t i = 0; i < lexicons.size(); ++i) {
      TermFinder finder(lexicons[i], coder, tree);
      for (int64_t sample = 0; sample < std::ssize(chunk); ++sample)
        finder.ForEach(sample, [&](double, auto places) { ++holders[i][places[0].first]; });
    }
  }
  for (size_t i = 0; i < lexicons.size(); ++i)
    KeepCommonest(holders[i], static_cast<double>(bags.size()), most / lexicons.size(),
                  lexicons[i]);
  std::erase_if(lexicons, [](const Lexicon& lexicon) { return lexicon.hashes.empty(); });
  return lexicons;
}

int64_t TermsIn(const std::vector<Lexicon>& lexicons) {
  int64_t terms = 0;
  for (const Lexicon& lexicon : lexicons) terms += std::ssize(lexicon.hashes);
  return terms;
}

std::vector<std::vector<Term>> TermsOf(const std::vector<Lexicon>& lexicons, const Coder& coder,
                                       const CodedTree& tree) {
  std::vector<std::vector<Term>> terms(tree[0].size());
  for (int64_t first = 0; const Lexicon& lexicon : lexicons) {
    TermFinder finder(lexicon, coder, tree);
    for (int64_t sample = 0; sample < tree[0].size(); ++sample) {
      finder.ForEach(sample, [&](double weight, auto places) {
        terms[sample].push_back({first + places[0].first, weight});
      });
    }
    first += std::ssize(lexicon.hashes);
  }
  return terms;
}

void CreditTerms(const std::vector<Lexicon>& lexicons, const Coder& coder, const CodedTree& tree,
                 const std::function<double(int64_t, int64_t)>& effect_of, Credits& credits) {
  for (int64_t first = 0; const Lexicon& lexicon : lexicons) {
    TermFinder finder(lexicon, coder, tree);
    for (int64_t sample = 0; sample < tree[0].size(); ++sample) {
      finder.ForEach(sample, [&](double weight, auto places) {
        const double each = weight * effect_of(sample, first + places[0].first) /
                            static_cast<double>(places.size());
        for (const auto& place : places)
          credits[lexicon.level].fields[lexicon.field][place.second] += each;
      });
    }
    first += std::ssize(lexicon.hashes);
  }
}

}  // namespace sheaf::mil
