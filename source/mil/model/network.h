// The network: an encoder for instances, and heads that each answer for the bag.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sheaf/mil/model/heads.h"
#include "sheaf/mil/nested/coding.h"
#include "sheaf/mil/nested/nested_network.h"

namespace sheaf::mil {

struct Architecture {
  bool Pools(std::string_view name) const;

  std::vector<int64_t> hidden = {256, 64};  ///< The widths of the encoder's layers.
  std::vector<std::string> pools = {"attention", "max"};
  double dropout = 0.25;       ///< Between layers.
  double input_dropout = 0.1;  ///< Of the features.
  /// The share of its bag's mean that is taken from each instance. What a whole bag has in common,
  /// such as a scanner or a backbone, tells bags apart more often than it tells classes apart.
  double centring = 0.4;
  /// Whether a head's say is the root of its view's width. Otherwise each pooling has the same.
  bool weighs_by_width = true;
  int64_t members = 1;  ///< Networks that see the same batches, from different weights.
};

/// The encoder's views of the instances, each `[instances, width]`: every layer's output, and
/// between layers that output with each row brought to the same length; for each member in turn.
using Encoded = std::vector<XTensor>;

/// For each head, the rows that stand for a piece of a long bag.
using Condensed = std::vector<XTensor>;

/// Each pooling has a head on the last view. All but attention and the transformer have one on each
/// earlier view too, as in MI-Net's deep supervision: a wide, shallow view learns from fewer bags.
class Network : public nn::Module {
 public:
  /// A sum is divided by `usual_rows`, which is kept with the weights.
  Network(int64_t features, const Tasks& tasks, const Architecture& architecture,
          Generator& generator, double usual_rows = 1);
  /// The same for a schema's matrix. Without one, it is a nested network for the schema's tree,
  /// which has a head for each member and takes only records.
  static Network For(const Schema& schema, const Coding& coding, const Tasks& tasks,
                     const Architecture& architecture, Generator& generator, double usual_rows = 1);

  Device device() const { return nested_ ? nested_->device() : members_[0][0].weight().device(); }
  int64_t heads() const { return std::ssize(head_weights_); }

  /// In training, what multiplies a batch of so many `rows` to leave some features out. The rows
  /// take the mask's in turn. It is undefined if none are left out.
  XTensor InputMask(int64_t rows) const;

  /// The rows are in Float32, or under a MixedPrecision on a GPU in BFloat16.
  Encoded Encode(const XTensor& inputs) const;

  /// Each head's outputs, `[heads, bags, outputs]`. Heads are trained apart.
  XTensor Heads(const Encoded& encoded, const Segments& bags) const;

  /// The same from the inputs of bags of these `lengths`, by the quickest way for training. Any
  /// rows after the bags' own must be finite, and change nothing.
  XTensor HeadsOfRows(const XTensor& inputs, const Segments& bags, const Indices& lengths) const;

  XTensor Heads(const nn::Records& records) const { return nested_->Heads(records); }

  /// The same for one bag of so many `rows`, from its pieces.
  Condensed Condense(const Encoded& piece) const;
  XTensor HeadsOfPieces(const std::vector<Condensed>& pieces, int64_t rows) const;

  /// The weighted mean of the heads' outputs, `[bags, outputs]`.
  XTensor Answer(const XTensor& heads) const;

  /// `[instances, members]`, whose softmax in each bag is its attention; undefined without that
  /// pooling.
  XTensor AttentionScores(const Encoded& encoded) const;

 private:
  struct PlacedHead {
    Head head;
    size_t view;
  };

  void AddHeads(const std::string& prefix, const std::string& pool, const Indices& widths,
                const Tasks& tasks, double usual_rows, Generator& generator);

  bool weighs_by_width_;
  bool takes_early_maxima_;  ///< Whether the views before the last have max pooling, and no other.
  nn::Dropout dropout_;
  std::optional<nn::Dropout> input_dropout_;
  std::vector<std::vector<nn::Linear>> members_;  ///< Their layers.
  std::vector<PlacedHead> heads_;
  std::optional<NestedNetwork> nested_;
  std::vector<float> head_weights_;  ///< Each head's weight in the answer.
};

}  // namespace sheaf::mil
