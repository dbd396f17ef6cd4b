// Bags of instances, with what is to be learnt of them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sheaf/core/segment/segments.h"
#include "sheaf/mil/documents.h"

namespace sheaf::mil {

/// A value for each bag, which a model is to predict.
struct Label {
  enum class Kind { Classes, Regression, Survival };

  /// Each bag's class, by its name or as a vector of numbers.
  static Label Classes(std::vector<std::string> classes);
  static Label Classes(const XTensor& classes);
  /// Each bag's number.
  static Label Regression(const XTensor& values);
  /// Each bag's time, and 1 if its event was seen then or 0 if the time is censored. It can only be
  /// learnt by itself.
  static Label Survival(const XTensor& times, const XTensor& events);

  Kind kind = Kind::Classes;
  std::vector<std::string> values = {};  ///< As a table would have them.
  std::vector<std::string> events = {};  ///< The same, for survival.
  std::string name = {};
  /// For survival. One that says that 1 marks a censored time, as `censorship` does, is refused.
  std::string event_name = {};
  /// Of two classes. By default it is the larger number, the one that the names mark, or the rarer.
  std::string positive_class = {};
};

/// One thing that is known of every row: a column of a table.
struct Field {
  std::string name;
  /// A vector of numbers, with NaN where one is missing. With `texts` it has each row's position
  /// among those instead, or a negative number.
  XTensor values;
  /// They are read as a table's cells are, so words become categories.
  std::vector<std::string> texts = {};
};

/// The options of a Dataset, given by name. A column goes by its name, or by its number from 1.
struct DatasetOptions {
  std::vector<std::string> names = {};           ///< Each bag's; by default its position.
  std::vector<std::string> groups = {};          ///< Such as patients; each stays in one fold.
  std::vector<std::string> folds = {};           ///< Each bag's fold in a cross-validation.
  std::vector<std::string> ignore_column = {};   ///< Columns that are not features.
  std::vector<std::string> feature_column = {};  ///< Features, though they look like ids or labels.
  std::vector<std::string> category_column = {};  ///< Categories, though they hold numbers.
  bool all_features = false;    ///< Keeps every column that looks like an id or a label.
  bool no_groups = false;       ///< Makes no groups of subjects or of copies, beyond `groups`.
  bool keep_spellings = false;  ///< Keeps categories and groups such as `p0` and `P0` apart.
  /// For documents: the field with each one's date, before which its rows must be. Further names
  /// are of the dates of lists that have several.
  std::vector<std::string> as_of = {};
};

class Origin;

/// An immutable handle to some bags. Each job reads them anew and for its own purpose, so one
/// Dataset serves to train, and to predict with any model. It shares the caller's tensors, which
/// must not change during a job. They may be of any type and on any device; NaN is a missing value.
///
/// The bags are trained on as a table's are, in an order that depends only on their values. But
/// matrices that have names or are of 16-bit floats are trained on as the files of a folder are:
/// without a copy, in the order of their labels and names.
class Dataset {
 public:
  /// The rows of one matrix, in `bags`.
  Dataset(const XTensor& rows, const Segments& bags, std::vector<Label> labels = {},
          DatasetOptions options = {});
  /// A matrix for each bag.
  explicit Dataset(const std::vector<XTensor>& bags, std::vector<Label> labels = {},
                   DatasetOptions options = {});
  /// The rows of a table, in `bags`. A model finds its features among the fields by their names.
  Dataset(std::vector<Field> fields, const Segments& bags, std::vector<Label> labels = {},
          DatasetOptions options = {});
  /// A tree for each bag, copied now. A field goes by its own name, or by a path such as
  /// `visits.ward`.
  explicit Dataset(const Documents& documents, std::vector<Label> labels = {},
                   DatasetOptions options = {});
  /// A matrix for each bag, and what else is known of it.
  Dataset(const std::vector<XTensor>& bags, const Documents& documents,
          std::vector<Label> labels = {}, DatasetOptions options = {});

  /// For Sheaf's own readers and program.
  explicit Dataset(std::shared_ptr<const Origin> origin) : origin_(std::move(origin)) {}
  const Origin& origin() const { return *origin_; }

 private:
  std::shared_ptr<const Origin> origin_;
};

}  // namespace sheaf::mil
