// PyTorch's operators, two for each row of the table; sheaf/_operators.py registers them.
#include "operators.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "bags.h"
#include "errors.h"
#include "library.h"
#include "options.h"
#include "table.h"

namespace sheaf::python {
namespace {

using namespace operations;

/// The outputs of a backward operator are enough for second derivatives. Neither they nor its last
/// seed are in a list, so that PyTorch can loop over a batch of gradients.
size_t CountOutputs(const Operation& operation, bool is_backward) {
  return 1 + (is_backward ? std::popcount(operation.Differentiable()) : operation.results.size());
}

std::string Schema(std::string_view name, bool is_backward) {
  constexpr std::array kKinds = {"bool", "Scalar", "float", "SymInt", "str", "float[]", "str[]"};
  const Operation& operation = OperationNamed(name);
  std::ostringstream out;
  out << '(';
  for (const Parameter& array : operation.arrays)
    out << (array.is_required && !is_backward ? "Tensor " : "Tensor? ") << array.name << ", ";
  out << "int[]? axis, Tensor?[] bags, SymInt[] sizes, int saves";
  if (is_backward) {
    out << ", int[] stages, SymInt[]? shape, Tensor?[] seeds, Tensor seed, Tensor? result, "
           "Tensor? stash";
  }
  if (!operation.options.empty()) out << ", *";
  for (const Option* option : operation.options) {
    const nb::object preset = ToPython(option->preset);
    out << ", " << kKinds.at(static_cast<size_t>(option->kind)) << (preset.is_none() ? "? " : " ")
        << option->name << '=' << nb::repr(preset).c_str();
  }
  out << ") -> (Tensor";
  for (size_t i = 1; i < CountOutputs(operation, is_backward); ++i) out << ", Tensor";
  return out.str() + ')';
}

/// The positional arguments of either operator, in the order of Schema.
struct Arguments {
  Arguments(std::string_view name, const nb::args& all) : operation(OperationNamed(name)) {
    size_t next = 0;
    while (next < operation.arrays.size()) arrays.append(all[next++]);
    axes = nb::cast<std::optional<std::vector<int>>>(all[next++]);
    tables = all[next++];
    sizes = all[next++];
    saves = nb::cast<Places>(all[next++]);
    like = all[0];
    if (next == all.size()) return;
    stages = nb::cast<std::vector<Places>>(all[next++]);
    if (stages.empty()) Refuse(name, "a gradient needs a stage");
    shape = all[next++];
    arrays.extend(all[next++]);
    like = all[next++];
    arrays.append(like);
    kept = nb::make_tuple(all[next], all[next + 1]);
  }

  const Operation& operation;
  nb::list arrays;  ///< With the seeds.
  std::optional<std::vector<int>> axes;
  nb::handle tables, sizes;
  Places saves;
  std::vector<Places> stages;
  nb::handle shape = nb::none();
  nb::tuple kept;
  nb::handle like;  ///< A tensor on the outputs' device.
};

/// Empty tensors of PyTorch's own for the job's outputs.
nb::list NewOutputs(const Library& library, const Arguments& in, const nb::dict& options) {
  using namespace nb::literals;
  const nb::object make = in.like.attr("new_empty");
  nb::list outputs;
  if (in.stages.empty()) {
    const nb::module_ torch = nb::module_::import_("torch");
    const Sketch sketch =
        SketchFrom(in.operation, options, in.arrays, in.axes, in.sizes, library.DefaultFloat());
    for (const Outline& outline : OutputsOf(sketch, in.saves)) {
      const nb::object dtype = torch.attr(std::string(NameOf(outline.type)).c_str());
      outputs.append(make(ToPython(outline.shape), "dtype"_a = dtype));
    }
  }
  for (Places rest = in.stages.empty() ? 0 : in.stages.back(); rest != 0; rest &= rest - 1) {
    const auto place = static_cast<size_t>(std::countr_zero(rest));
    if (place >= in.arrays.size()) Refuse(in.operation.name, "has no array ", place);
    const nb::handle x = in.arrays[place];
    // An input that only its shape stands for has the type of the first seed.
    const nb::handle typed = x.is_none() ? in.arrays[in.operation.arrays.size()] : x;
    const nb::object shape = x.is_none() ? nb::borrow(in.shape) : x.attr("shape");
    outputs.append(make(shape, "dtype"_a = typed.attr("dtype")));
  }
  return outputs;
}

/// The overload `plain` gives None for the outputs that it has no use for.
nb::tuple Padded(const Arguments& in, nb::list outputs, bool is_plain) {
  while (outputs.size() < CountOutputs(in.operation, !in.stages.empty()))
    outputs.append(is_plain ? nb::none() : in.like.attr("new_empty")(0));
  return nb::tuple(outputs);
}

/// What the storage of a stash has as an attribute, until the first gradient takes it.
struct HeldTape {
  static constexpr const char* kAttribute = "_sheaf_tape";

  /// Null unless it is for those bags.
  static std::shared_ptr<const Tape> Take(nb::handle stash, const Loans& loans) {
    const nb::object held = nb::getattr(StorageOf(stash), kAttribute, nb::handle());
    if (!held) return nullptr;
    HeldTape own = std::exchange(nb::cast<HeldTape&>(held), {});
    return own.loans == loans ? own.tape : nullptr;
  }

  std::shared_ptr<const Tape> tape;
  Loans loans;
};

nb::tuple Fake(const Library& library, std::string_view name, bool is_plain, const nb::args& all,
               const nb::kwargs& options) {
  const Arguments in(name, all);
  return Padded(in, NewOutputs(library, in, options), is_plain);
}

/// Compiled code spells the defaults out, and some rows refuse an option that they cannot use.
void DropDefaults(const Operation& operation, const nb::kwargs& options) {
  for (const auto& [key, value] : nb::steal<nb::dict>(PyDict_Copy(options.ptr()))) {
    const auto option =
        std::ranges::find(operation.options, nb::cast<std::string_view>(key), &Option::name);
    if (option != operation.options.end() && value.equal(ToPython((*option)->preset)))
      nb::del(options[key]);
  }
}

nb::tuple Kernel(const Library& library, std::string_view name, bool is_plain, const nb::args& all,
                 const nb::kwargs& options) {
  const Arguments in(name, all);
  DropDefaults(in.operation, options);
  const Borrowed arrays(library, in.arrays), tables(library, in.tables), kept(library, in.kept);
  const Device device = arrays.device();
  // CUDA graphs, which never use the default stream, can only manage outputs that PyTorch made.
  const bool makes_outputs = library.StreamOf(device) != nullptr || library.always_makes_outputs;
  nb::list outputs = makes_outputs ? NewOutputs(library, in, options) : nb::list();
  const Borrowed into(library, outputs);
  Invocation invocation{&in.operation, OptionsFrom(in.operation, options)};
  if (arrays.StartsWithIntegers()) invocation.default_float = library.DefaultFloat();
  const auto sizes = nb::cast<std::vector<int64_t>>(in.sizes);
  if (in.axes && !sizes.empty()) Refuse(name, "takes axes or bags, not both");
  if (in.axes) invocation.over = Dims(*in.axes);
  Job job{.stages = in.stages, .saves = in.saves, .may_leave_tape = is_plain && !makes_outputs};
  if (!in.shape.is_none()) job.shape = nb::cast<std::vector<int64_t>>(in.shape);
  Loans known;
  for (size_t first = 0; first + kCheckedTables <= nb::len(in.tables); first += kCheckedTables)
    known.push_back(LoanOf(in.tables, first));
  Loans loans = known;
  if (job.may_leave_tape && !in.kept.empty() && !in.kept[1].is_none())
    job.tape = HeldTape::Take(in.kept[1], known);
  Outcome outcome;
  {
    const CallScope scope(library, device);
    RestoreBags(invocation, tables.Wrapped(), sizes, device, &loans);
    job.arrays = arrays.Wrapped();
    job.into = into.Wrapped();
    if (const Arrays both = kept.Wrapped(); !both.empty()) {
      job.result = both[0].bits;
      job.stash = both[1].bits;
    }
    outcome = Perform(std::exchange(invocation, {}), std::move(job));
  }
  for (const Array& output : outcome.outputs) outputs.append(library.Give(output));
  if (outcome.loan) Attach(outcome.loan, outputs[0]);
  if (outcome.tape)
    StorageOf(outputs[outputs.size() - 1]).attr(HeldTape::kAttribute) =
        HeldTape{outcome.tape, loans};
  // Others may write again to tables that no operator gave, but not in the midst of a capture.
  for (size_t i = 0; i < loans.size(); ++i) {
    if (loans[i] != known[i] && loans[i]->is_captured() && (!known[i] || known[i]->is_captured()))
      Attach(loans[i], LeadingTable(in.tables, i * kCheckedTables));
  }
  return Padded(in, outputs, is_plain);
}

/// Whether each tensor among the arguments, or in their lists, has one of these very types.
bool AreOfTypes(nb::handle arguments, nb::handle tensor, nb::handle parameter) {
  for (const nb::handle each : arguments) {
    if (each.type().is(tensor) || each.type().is(parameter)) {
      static const nb::handle is_meta = PyUnicode_InternFromString("is_meta");
      if (each.attr(is_meta).is(Py_True)) return false;
    } else if (PyList_Check(each.ptr()) || PyTuple_Check(each.ptr())) {
      if (!AreOfTypes(each, tensor, parameter)) return false;
    } else if (PyObject_TypeCheck(each.ptr(), reinterpret_cast<PyTypeObject*>(tensor.ptr()))) {
      return false;
    }
  }
  return true;
}

}  // namespace

void BindOperators(nb::module_& module) {
  const nb::class_<HeldTape> tape(module, "HeldTape");
  module.def("are_of_types", AreOfTypes);
  module.def("schema", Schema);
  module.def("fake", Fake);
  module.def("kernel", Kernel);
}

}  // namespace sheaf::python
