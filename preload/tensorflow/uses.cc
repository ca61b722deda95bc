#include "preload/tensorflow/uses.h"

#include "preload/bind/original.h"
#include "preload/record/recorder.h"
#include "preload/tensorflow/call.h"
#include "preload/tensorflow/data/tensors.h"
#include "preload/tensorflow/ops.h"
#include "preload/tensorflow/work.h"

namespace tfmemtrace::tensorflow {
namespace {

using Use = schema::SiteUse;

TFMEMTRACE_IMPORT(g_input, const Tensor*(Word context, int index),
                  "_ZNK10tensorflow15OpKernelContext5inputEi",
                  "_ZN10tensorflow15OpKernelContext5inputEi");
TFMEMTRACE_IMPORT(g_total_bytes, size_t(const Tensor*), "_ZNK10tensorflow6Tensor10TotalBytesEv");

bool MayHaveRecordedData(const Tensor& tensor) {
  return CanReadTensor(tensor) && tensor.buffer != nullptr && MayBeRecorded(tensor.buffer->data);
}

void NoteUse(const Tensor& tensor, Use use) {
  const void* block = tensor.buffer->data;
  // Arguments come in all sizes, and each size would be a site of its own.
  if (use == Use::kFed) return RecordUse(block, use, 0, 0);
  // Measuring strings or variants means visiting each.
  if (tensor.HoldsStrings() || tensor.HoldsVariants() || !g_total_bytes.IsBound()) return;
  // An eager op is named after its type, so it would pass for the first of its kind in a graph.
  RecordUse(block, use, t_work.eager ? 0 : CurrentOp(), g_total_bytes.Get()(&tensor));
}

void SetOutput(Original<void(Word, int, const Tensor*)> original, Word context, int index,
               const Tensor* tensor) {
  // TensorFlow wraps a single op in a function too, and tf.data's functions are no steps.
  const bool is_in_step = t_work.kernel != nullptr && !t_work.eager && t_work.stage == 0;
  if (is_in_step && MayHaveRecordedData(*tensor)) [[unlikely]] {
    const std::string_view type = TypeOf(t_work.kernel);
    if (type == "ReadVariableOp") NoteUse(*tensor, Use::kRead);
    if (type == "_Arg") NoteUse(*tensor, Use::kFed);
  }
  original(context, index, tensor);
}
TFMEMTRACE_HOOK(SetOutput, "_ZN10tensorflow15OpKernelContext10set_outputEiRKNS_6TensorE",
                "_ZN10tensorflow15OpKernelContext10set_outputEiONS_6TensorE");

}  // namespace

void NoteAssignment(const void* context) {
  if (!g_input.IsBound()) return;
  const Tensor& value = *g_input.Get()(context, 1);
  if (MayHaveRecordedData(value)) NoteUse(value, Use::kAssigned);
}

}  // namespace tfmemtrace::tensorflow
