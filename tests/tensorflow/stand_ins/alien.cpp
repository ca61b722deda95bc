// Defines symbols that the hooks know, on objects of another layout, and calls them as TensorFlow
// does: through the PLT and through a vtable. Every result includes COPY, so a call that lands in
// another copy of this library shows.
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <vector>

extern "C" {
const char* TF_Version() { return "9.0.0"; }
[[gnu::weak]] void TF_SessionRun();  // Defined nowhere.
}

namespace tsl::thread {
struct ThreadPool {
  void Schedule(std::function<void()> closure);
  int runs = 0;
};
void ThreadPool::Schedule(std::function<void()> closure) {
  runs += COPY;
  std::function<void()>{std::move(closure)}();
}
}  // namespace tsl::thread

namespace tensorflow {

struct Tensor {
  uintptr_t junk = 0xdeadbeef;
};
struct OpKernel {
  virtual ~OpKernel() = default;
  uintptr_t junk[4] = {1, ~uintptr_t{0}, 0x1000, 0xdead0000};
};
struct OpKernelContext {
  int result = 0;
};
struct ThreadPoolDevice {
  virtual void Compute(OpKernel* kernel, OpKernelContext* context);
};
void ThreadPoolDevice::Compute(OpKernel*, OpKernelContext* context) { context->result = COPY; }

namespace data {
struct IteratorContext;
struct DatasetBase {
  uintptr_t junk = 8;
};
struct DatasetBaseIterator {
  virtual intptr_t GetNext(IteratorContext*, std::vector<Tensor>* element, bool* at_end);
  uintptr_t junk[2] = {0x10, 0xffff800000000000};
};
intptr_t DatasetBaseIterator::GetNext(IteratorContext*, std::vector<Tensor>* element,
                                      bool* at_end) {
  element->resize(3);
  *at_end = false;
  return COPY;
}
intptr_t StoreDatasetInVariantTensor(DatasetBase*, Tensor*) { return COPY; }
}  // namespace data
}  // namespace tensorflow

extern "C" void TFE_Execute(void*, void*, void*, void*) {
  throw std::out_of_range("passes through");
}

// Returns 5 times COPY if every call went where it should.
extern "C" int Exercise() {
  using namespace tensorflow;
  tsl::thread::ThreadPool pool;
  OpKernelContext context;
  pool.Schedule([&] {
    OpKernel kernel;
    ThreadPoolDevice device;
    ThreadPoolDevice* volatile base = &device;
    base->Compute(&kernel, &context);
  });
  data::DatasetBaseIterator iterator;
  data::DatasetBaseIterator* volatile base = &iterator;
  std::vector<Tensor> element;
  bool at_end = true;
  data::DatasetBase dataset;
  int sum = pool.runs + context.result + base->GetNext(nullptr, &element, &at_end);
  sum += data::StoreDatasetInVariantTensor(&dataset, element.data());
  try {
    TFE_Execute(nullptr, nullptr, nullptr, nullptr);
  } catch (const std::out_of_range&) {
    sum += COPY;
  }
  return TF_SessionRun == nullptr && element.size() == 3 && !at_end ? sum : -1;
}

// Throws out of a closure that was carried, and out of the launch that it was carried from.
extern "C" void TF_SessionPRunSetup() {
  tsl::thread::ThreadPool().Schedule([] { throw std::out_of_range("passes through"); });
}

extern "C" void* AllocateAfterException() {
  try {
    TF_SessionPRunSetup();
  } catch (const std::out_of_range&) {
    return new char[8 << 20];
  }
  return nullptr;
}
