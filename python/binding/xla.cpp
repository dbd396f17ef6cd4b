// Jobs from XLA's foreign function interface. sheaf/_jax.py writes the attributes that are read
// here.
#include "xla.h"

#include <xla/ffi/api/ffi.h>

#include "errors.h"

namespace sheaf::python {
namespace {

namespace ffi = xla::ffi;
using namespace operations;

/// In the order of Type.
constexpr std::array kXlaTypes = {ffi::F32, ffi::F64,  ffi::F16, ffi::BF16, ffi::S32,
                                  ffi::S64, ffi::PRED, ffi::S8,  ffi::S16,  ffi::U8,
                                  ffi::U16, ffi::U32,  ffi::U64};

template <class T>
T Checked(const ffi::ErrorOr<T>& found) {
  if (found.has_error()) Refuse("XLA", found.error().message());
  return found.value();
}

Array Wrapped(const ffi::AnyBuffer& buffer, Device device) {
  const auto* const found = std::ranges::find(kXlaTypes, buffer.element_type());
  if (found == kXlaTypes.end()) Refuse("XLA", "Sheaf has no such type");
  const auto type = static_cast<Type>(found - kXlaTypes.begin());
  const Shape shape(std::vector<int64_t>(buffer.dimensions().begin(), buffer.dimensions().end()));
  return {Wrap(shape.size() > 0 ? buffer.untyped_data() : nullptr, shape, device, CarrierOf(type)),
          type};
}

class Attributes {
 public:
  explicit Attributes(const ffi::Dictionary& all) : all_(all) {}

  bool Has(std::string_view name) const { return all_.contains(name); }
  std::string_view Text(std::string_view name) const {
    return Checked(all_.get<std::string_view>(name));
  }

  /// An empty list has no attribute.
  template <class T = int64_t>
  std::vector<T> List(std::string_view name) const {
    if (!Has(name)) return {};
    const auto span = Checked(all_.get<ffi::Span<const T>>(name));
    return {span.begin(), span.end()};
  }

  Value Of(const Option& option) const {
    using enum Option::Kind;
    const std::string_view name = option.name;
    if (option.kind == Word) return std::string(Text(name));
    if (option.kind == Words) {
      std::vector<std::string> words;
      std::istringstream text{std::string(Text(name))};
      for (std::string word; text >> word;) words.push_back(word);
      return words;
    }
    if (option.kind == Reals) return List<double>(name);
    if (option.kind == Flag) return List(name).at(0) != 0;
    if (option.kind == Count) return Length(List(name).at(0));
    if (option.kind == Number && all_.get<ffi::Span<const int64_t>>(name).has_value())
      return List(name).at(0);
    return List<double>(name).at(0);
  }

 private:
  const ffi::Dictionary& all_;
};

/// The operands are the tables of the bags, the result, the stash, the arrays and the seeds.
/// `given` says which of those there are.
void Work(Device device, const ffi::RemainingArgs& operands, const ffi::RemainingRets& outputs,
          const Attributes& attributes) {
  const Operation& operation = OperationNamed(attributes.Text("operation"));
  Invocation invocation{&operation};
  invocation.default_float = TypeNamed(attributes.Text("default_float")).value();
  for (const Option* option : operation.options) {
    if (attributes.Has(option->name)) option->set(invocation.options, attributes.Of(*option));
  }
  if (const std::vector<int64_t> axes = attributes.List("axes"); !axes.empty())
    invocation.over = Dims(std::vector<int>(axes.begin(), axes.end()));

  Arrays all;
  for (size_t next = 0; const int64_t is_given : attributes.List("given"))
    all.push_back(is_given ? Wrapped(Checked(operands.get<ffi::AnyBuffer>(next++)), device)
                           : Array());
  const std::vector<int64_t> sizes = attributes.List("sizes");
  const size_t tables = sizes.size() / 3 * kTables.size();
  Job job{.stash = all.at(tables + 1).bits, .result = all.at(tables).bits};
  const auto kept = all.begin() + static_cast<int64_t>(tables);
  RestoreBags(invocation, {all.begin(), kept}, sizes, device);
  job.arrays.assign(kept + 2, all.end());
  for (const int64_t stage : attributes.List("stages")) job.stages.push_back(stage);
  job.saves = attributes.List("saves").at(0);
  if (!job.arrays.at(0).defined()) job.shape = attributes.List("shape");
  for (size_t i = 0; i < outputs.size(); ++i)
    job.into.push_back(Wrapped(*Checked(outputs.get<ffi::AnyBuffer>(i)), device));
  Perform(invocation, std::move(job));
}

template <class Function>
ffi::Error Guarded(const Function& function) {
  try {
    function();
    return ffi::Error::Success();
  } catch (const OutOfMemory& error) {
    return {ffi::ErrorCode::kResourceExhausted, error.what()};
  } catch (const std::exception& error) {
    return {ffi::ErrorCode::kInvalidArgument, InPythonNames(error.what())};
  }
}

ffi::Error OnCpu(ffi::RemainingArgs operands, ffi::RemainingRets outputs,
                 ffi::Dictionary attributes) {
  return Guarded([&] { Work(Device::Cpu(), operands, outputs, Attributes(attributes)); });
}

/// Checks are waited for, as a failed assertion would end XLA's use of the GPU.
ffi::Error OnGpu(void* stream, int32_t index, ffi::ScratchAllocator scratch,
                 ffi::RemainingArgs operands, ffi::RemainingRets outputs,
                 ffi::Dictionary attributes) {
  // XLA takes it all back on return, in the order of the stream, and promises little alignment.
  const auto allocate = [&](int64_t bytes) -> std::shared_ptr<void> {
    constexpr size_t kAlignment = 256;
    size_t room = bytes + kAlignment;
    void* block = scratch.Allocate(room).value_or(nullptr);
    if (block == nullptr) return nullptr;
    return {std::align(kAlignment, bytes, block, room), [](void*) {}};
  };
  return Guarded([&] {
    const Device device = Device::Cuda(index);
    const Hosted hosted(device, stream, allocate, false);
    Work(device, operands, outputs, Attributes(attributes));
  });
}

XLA_FFI_DEFINE_HANDLER(kOnCpu, OnCpu, ffi::Ffi::Bind().RemainingArgs().RemainingRets().Attrs());
XLA_FFI_DEFINE_HANDLER(kOnGpu, OnGpu,
                       ffi::Ffi::Bind()
                           .Ctx<ffi::PlatformStream<void*>>()
                           .Ctx<ffi::DeviceOrdinal>()
                           .Ctx<ffi::ScratchAllocator>()
                           .RemainingArgs()
                           .RemainingRets()
                           .Attrs());

}  // namespace

nanobind::dict XlaHandlers() {
  nanobind::dict handlers;
  handlers["cpu"] = nanobind::capsule(reinterpret_cast<void*>(kOnCpu));
  handlers["CUDA"] = nanobind::capsule(reinterpret_cast<void*>(kOnGpu));
  return handlers;
}

}  // namespace sheaf::python
