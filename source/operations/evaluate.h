// Running an operation, and its gradients for a library with an autograd of its own.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "sheaf/operations/sketch.h"

namespace sheaf::operations {

class Loan;

/// All that an operation is given but its arrays.
struct Invocation {
  const Operation* operation = nullptr;
  Options options = {};
  AnyOver over = {};
  std::optional<Segments> key_bags = {};  ///< Attention's.
  Type default_float = Type::Float64;     ///< What narrow integers give where floats are needed.
};

/// The results, which have memory of their own. The arrays are in the operation's order and of any
/// types; those that are not given are undefined, or left off at the end. No input is rounded
/// before it is used.
Arrays Evaluate(const Invocation& invocation, Arrays arrays);

/// What a compiler knows of bags, and of an evaluation.
BagSizes SizesOf(const Segments& bags);
Sketch SketchOf(const Invocation& invocation, const Arrays& arrays);

/// The bags that an operation with a `group` makes.
Segments Group(const Invocation& invocation, const Arrays& arrays);

/// What an evaluation keeps, so that its first gradients need not repeat it.
class Tape {
 public:
  /// Evaluates into `results`.
  Tape(const Invocation& invocation, Arrays arrays, Places wanted, Arrays& results);

  /// Whether `arrays` lie where those of the evaluation did, which the tape reads. Undefined ones
  /// are not compared.
  bool Fits(const Arrays& arrays) const;

  /// Whether it holds any of the results, which then must not change.
  bool reads_results() const { return reads_results_; }

  /// The arrays that get gradients.
  Places wanted() const { return wanted_; }

  /// For the wanted arrays, in order. It can be called once.
  Arrays Gradients(const Array& seed) const;

 private:
  Arrays arrays_;
  Places wanted_;
  XTensor root_;
  bool reads_results_ = false;
};

/// A step of a compiled program, between whose steps only arrays can pass.
struct Job {
  /// All the operation's places, and then a seed for each stage.
  Arrays arrays = {};
  /// Without stages the job gives the results, and after them the stash. A stage takes the gradient
  /// of the one before, or of the first result, for its places; all but the last have one place.
  std::vector<Places> stages = {};
  /// The arrays for whose gradients the stash is made, or was.
  Places saves = 0;
  /// For a first gradient, if they were kept: the stash, and the result if Stashing says so.
  XTensor stash = {}, result = {};
  /// For the gradient of what is linear, the input's shape can stand for the input.
  std::optional<Shape> shape = {};
  /// Where the outputs go, if the compiler has set memory aside. A 64-bit output may go into 32
  /// bits; integers that do not fit are an error.
  Arrays into = {};
  /// Whether more than arrays can outlast the job. Then an operation that has no stash of its own
  /// leaves a tape,
  bool may_leave_tape = false;
  /// which a first gradient reads, if it has the same bags and its arrays have not moved.
  std::shared_ptr<const Tape> tape = {};
};

/// What a job gives.
struct Outcome {
  /// There are none if they have gone `into` arrays.
  Arrays outputs;
  /// If they are the tables of new bags: what the memory of the first should hold.
  std::shared_ptr<const Loan> loan = {};
  std::shared_ptr<const Tape> tape = {};
};

Outcome Perform(const Invocation& invocation, Job job);

/// How many steps of this thread's jobs have found no room in their stash, and so run twice.
int64_t StashMisses();

}  // namespace sheaf::operations
