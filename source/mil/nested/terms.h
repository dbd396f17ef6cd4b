// Texts, and categories of any number, as weighted counts of their words and trigrams.
#pragma once

#include "sheaf/mil/nested/credits.h"

namespace sheaf::mil {

/// The terms of one field that at least two training bags have.
struct Lexicon {
  int level = 0, field = 0;
  bool has_trigrams = false;  ///< Otherwise its terms are whole values, and the words in them.
  Indices hashes = {};  ///< In ascending order. Their formula is a part of the model's format.
  std::vector<double> rarities = {};  ///< Each one's inverse document frequency.
};

/// For the samples' own fields, and with `lists` for all. Together they have at most `most` terms.
std::vector<Lexicon> LexiconsFor(const Coder& coder, const Indices& bags, bool lists, int64_t most);

int64_t TermsIn(const std::vector<Lexicon>& lexicons);

/// One term of a sample. Those from one lexicon have weights whose squares add up to 1.
struct Term {
  int64_t column;  ///< Among all the lexicons' terms.
  double weight;
};

/// Each sample's terms.
std::vector<std::vector<Term>> TermsOf(const std::vector<Lexicon>& lexicons, const Coder& coder,
                                       const CodedTree& tree);

/// Shares each term's effect out among the rows that have it. `effect_of` gives that of a sample's
/// term of weight 1.
void CreditTerms(const std::vector<Lexicon>& lexicons, const Coder& coder, const CodedTree& tree,
                 const std::function<double(int64_t sample, int64_t column)>& effect_of,
                 Credits& credits);

}  // namespace sheaf::mil
