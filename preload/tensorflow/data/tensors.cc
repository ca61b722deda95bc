#include "preload/tensorflow/data/tensors.h"

#include <algorithm>
#include <atomic>

#include "preload/base/memo.h"
#include "preload/base/safe_read.h"
#include "preload/tensorflow/capabilities.h"

namespace tfmemtrace::tensorflow {
namespace {

// Probes the first few objects of a kind. If all pass, the layout is trusted from then on, and if
// one fails, it is refused from then on.
class LayoutCheck {
 public:
  template <typename Probe>
  bool Passes(Probe probe) {
    const int passes = passes_.load(std::memory_order_relaxed);
    if (passes >= kEnough || passes < 0) [[likely]] {
      return passes > 0;
    }
    const bool passed = probe();
    passes_ += passed ? 1 : kFailure;
    return passed;
  }

 private:
  static constexpr int kEnough = 16;
  static constexpr int kFailure = -100'000;

  std::atomic<int> passes_ = 0;
};

constinit LayoutCheck g_elements;
constinit LayoutCheck g_tensors;
constinit LayoutCheck g_variants;

enum class Strings { kUnknown, kTString, kOldAbi, kNewAbi };
constinit std::atomic<Strings> g_strings = Strings::kUnknown;

// A Variant has its value inline or a pointer to it, and then a flag that says which.
constexpr int kVariantSize = 64;
constexpr int kIsInline = 56;

bool Has(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

// Plug-ins may be built without type information.
std::string_view TypeNameOrEmpty(const void* object) {
  return Read(Read(object), -8) == nullptr ? "" : ReadTypeName(object);
}

bool CanRead(const void* start, size_t size) {
  return IsReadable(reinterpret_cast<uintptr_t>(start), size);
}

bool ProbeTensor(const Tensor& tensor) {
  return tensor.shape[13] != 0 && tensor.elements >= 0 &&
         (tensor.buffer == nullptr ||
          (ProbeIsA(tensor.buffer, "12TensorBufferE") && tensor.buffer->references > 0));
}

bool ProbeTensors(const void* vector) {
  if (!CanRead(vector, 3 * sizeof(void*))) return false;
  const size_t size = Read<uintptr_t>(vector, 8) - Read<uintptr_t>(vector);
  if (size == 0) return true;
  return size % sizeof(Tensor) == 0 && size < (1 << 24) && CanRead(Read(vector), size) &&
         std::ranges::all_of(TensorsIn(vector), ProbeTensor);
}

const void* ValueOf(const void* variant) {
  return Read<uint8_t>(variant, kIsInline) != 0 ? variant : Read(variant);
}

bool ProbeVariant(const void* variant) {
  if (!CanRead(variant, kVariantSize)) return false;
  const void* value = ValueOf(variant);
  const std::string_view type = ProbeTypeName(value);
  if (!Has(type, "RaggedTensorVariant")) return value == nullptr || Has(type, "7Variant5Value");
  return CanRead(value, 64) && ProbeTensor(Read<Tensor>(value, 8)) && ProbeTensors(At(value, 40));
}

// tstring replaced std::string in TensorFlow 2.2.
Strings LearnStrings(const TensorBuffer* buffer) {
  const std::string_view version = Version();
  if (!version.starts_with("1.") && !version.starts_with("2.0.") && !version.starts_with("2.1.")) {
    return Strings::kTString;
  }
  return Has(TypeNameOrEmpty(buffer), "__cxx11") ? Strings::kNewAbi : Strings::kOldAbi;
}

enum BufferType { kOwnBuffer = 1, kNumpyBuffer, kManagedBuffer, kSubBuffer, kOtherBuffer };

[[gnu::noinline]] BufferType TypeOfBuffer(const TensorBuffer& buffer) {
  const std::string_view name = TypeNameOrEmpty(&buffer);
  if (Has(name, "6BufferI") || Has(name, "HostScalar")) return kOwnBuffer;
  if (Has(name, "NumpyTensorBuffer")) return kNumpyBuffer;
  if (Has(name, "TF_ManagedBuffer")) return kManagedBuffer;
  return Has(name, "SubBuffer") ? kSubBuffer : kOtherBuffer;
}

// tf.numpy_function and from_generator adopt arrays. The first fields of a PyArrayObject are
// {references, type, data, rank, shape, strides, base}.
TensorBuffer::Kind ClassifyNumpy(const TensorBuffer& buffer) {
  const void* array = Read(&buffer, sizeof buffer);
  static constinit LayoutCheck check;
  if (!check.Passes([&] { return CanRead(array, 56) && Read(array, 16) == buffer.data; }) ||
      Read(array, 48) != nullptr) {
    return TensorBuffer::Kind::kSlice;
  }
  return Read<int32_t>(array) == 1 ? TensorBuffer::Kind::kOwner : TensorBuffer::Kind::kBorrower;
}

}  // namespace

TensorBuffer::Kind TensorBuffer::Classify(bool holds_strings) const {
  // Every string tensor comes here at every stage, and their types are few.
  static constinit Memo<2, 4> types;  // By vtable.
  uint64_t type = types.Find(AddressOf(vtable));
  if (type == 0) types.Put(AddressOf(vtable), type = TypeOfBuffer(*this));
  switch (type) {
    case kOwnBuffer:
      return Kind::kOwner;
    case kNumpyBuffer:
      return ClassifyNumpy(*this);
    case kManagedBuffer:
      // Python's strings and unaligned arrays are copied. After the base come {size, deallocator,
      // what the deallocator lets go of}, and a copy has nothing to let go of.
      return holds_strings || Read(this, sizeof *this + 16) == nullptr ? Kind::kOwner
                                                                       : Kind::kBorrower;
    default:
      return type == kSubBuffer ? Kind::kSlice : Kind::kBorrower;
  }
}

const void* StringBlock(const Tensor& tensor, int64_t index) {
  const void* data = tensor.buffer->data;
  Strings strings = g_strings.load(std::memory_order_relaxed);
  if (strings == Strings::kUnknown) g_strings = strings = LearnStrings(tensor.buffer);
  if (strings == Strings::kOldAbi) return At(Read(data, 8 * index), -24);
  if (strings == Strings::kNewAbi) {
    const void* text = Read(data, 32 * index);
    return text == At(data, 32 * index + 16) ? nullptr : text;
  }
  // The low bits of a tstring give its kind. A large one is {size, capacity, text}; a view is
  // {size, text, owner}, and has an owner if a std::string was moved into it.
  constexpr uint8_t kLarge = 1;
  constexpr uint8_t kView = 3;
  const void* string = At(data, 24 * index);
  const uint8_t kind = Read<uint8_t>(string) % 4;
  if (kind == kLarge) return Read(string, 16);
  return kind == kView && Read(string, 16) != nullptr ? Read(string, 8) : nullptr;
}

VariantParts PartsOfVariant(const Tensor& tensor, int64_t index) {
  const void* variant = At(tensor.buffer->data, kVariantSize * index);
  const void* value = ValueOf(variant);
  if (value == nullptr) return {};
  const void* block = value == variant ? nullptr : value;
  const auto* first = static_cast<const Tensor*>(At(value, 8));
  const std::string_view type = TypeNameOrEmpty(value);
  if (type.ends_with("ValueINS_6TensorEEE")) return {block, first, {}};
  static constinit LayoutCheck ragged;
  if (type.ends_with("RaggedTensorVariantEEE") &&
      ragged.Passes([&] { return ProbeVariant(variant); })) {
    return {block, first, TensorsIn(first + 1)};
  }
  return {block, nullptr, {}};
}

bool CanReadElement(const void* vector) {
  return g_elements.Passes([&] { return ProbeTensors(vector); });
}

bool CanReadTensor(const Tensor& tensor) {
  return g_tensors.Passes([&] { return CanRead(&tensor, sizeof tensor) && ProbeTensor(tensor); });
}

bool CanReadVariants(const Tensor& tensor) {
  return g_variants.Passes([&] {
    const void* data = tensor.buffer->data;
    return ProbeVariant(data) && ProbeVariant(At(data, kVariantSize * (tensor.elements - 1)));
  });
}

}  // namespace tfmemtrace::tensorflow
