#include "sheaf/mil/jobs/unseen.h"

#include <algorithm>

#include "sheaf/mil/data/categories.h"
#include "sheaf/mil/data/forest.h"
#include "sheaf/mil/data/names.h"

namespace sheaf::mil {

void CheckCategories(const Pipeline& model, const Cohort& data, bool is_allowed, Notices& notices) {
  const TreeSchema& schema = model.schema.tree;
  for (int l = 0; l < std::ssize(schema.levels); ++l) {
    for (int f = 0; f < std::ssize(schema.levels[l].fields); ++f) {
      const TreeField& field = schema.levels[l].fields[f];
      const FieldCoding& coding = model.coding[l].fields[f];
      if (field.kind != FieldKind::Category || Name(field.name).IsId() || coding.common < 2 ||
          2 * coding.common < std::ssize(coding.words))
        continue;
      const Forest::Column& column = data.forest->levels[l].columns[f];
      SeenCategories seen = {"the field " + Quoted(schema.PathOf(l, f)), column.words,
                             Indices(column.words.size()), data.size()};
      const std::vector<int32_t> places = PlacesOfWords(column.words, coding.words);
      int64_t lead_of_unseen = 0;
      for (const int32_t code : column.values.codes) {
        if (code < 0) continue;
        ++seen.rows[code];
        lead_of_unseen += places[code] < 0 ? 1 : -1;
      }
      if (lead_of_unseen <= 0) continue;
      std::vector<std::string> known = coding.words;
      std::ranges::sort(known);
      try {
        PlacesAmong(known, seen, {.is_allowed = is_allowed}, notices);
      } catch (const InputError& error) {
        Place{data.path}.Refuse(error.message());
      }
    }
  }
}

}  // namespace sheaf::mil
