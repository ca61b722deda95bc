#include "tools/logs/failures.h"

#include <utility>

#include "tools/common/text.h"
#include "tools/logs/fold.h"
#include "tools/logs/tensor.h"

namespace tfmemtrace::logs {
namespace {

using enum Kind;

// How far apart two lines may be and still be about one thing. Other workers write in between.
constexpr uint64_t kNearLines = 50;

// The NAME of "Allocator (NAME) ran out of memory", which versions before 1.2 do not print.
std::string AllocatorBefore(const Message& message) {
  Cursor word(message.WordBefore());
  return std::string(word.Eat("(") ? word.Until(')') : "");
}

// What an error says of the failure; nothing if the words turn out to be someone else's.
std::optional<Failure> ErrorIn(Message& message) {
  Cursor& text = message.after;
  Failure error{.origin = message.origin};
  error.kernel_reports = Contains(message.before, "op_kernel.cc") ? 1 : 0;
  if (message.kind == kTensorError) {
    if (!text.Has("tensor")) return std::nullopt;
    error.tensor = ReadTensor(text);
    if (error.tensor && error.tensor->bytes) error.requested = Size{*error.tensor->bytes};
    error.allocator = text.After("by allocator").Name();
  } else if (message.kind == kPlainError) {
    if (!ContainsAny(message.before, {"xhausted", "EXHAUSTED"}) && !text.Has("[Op:")) return {};
  } else {
    error.requested = text.Bytes();
    if (!error.requested) return std::nullopt;
  }
  if (message.kind == kShortFailure) {
    if (!text.Eat("for tensor")) return std::nullopt;
    error.op = text.QuotedName();
    error.kernel_reports = 1;
  }
  return error;
}

}  // namespace

void FailureReader::Read(Message message) {
  switch (message.kind) {
    case kBfcFailure:
      return ReadBfcFailure(message);
    case kNotAFailure:
      return ReadNotAFailure(message);
    case kAsyncFailure:
    case kCudaMallocFailure:
      return ReadDriverFailure(message);
    case kShortFailure:
    case kTensorError:
    case kXlaError:
    case kPlainError:
      return ReadError(message);
    case kErrorOp:
    case kErrorNode:
      return ReadErrorDetail(message);
    case kDriverRefusal:
      if (!Contains(message.before, "ailed to allocate")) return;
      refusal_line_ = message.origin.line;
      return Fold(events_, Notice{.kind = Notice::Kind::kDriverRefusal,
                                  .origin = message.origin,
                                  .largest = Cursor(message.WordBefore()).After("(").Bytes()});
    default:
      return ReadDumpLine(message);
  }
}

void FailureReader::ReadBfcFailure(Message& message) {
  Cursor& text = message.after;
  std::optional<Size> requested = text.Bytes();
  if (text.Has("caller indicates") || text.Has("freed_by_count")) {
    return Fold(events_, Notice{.kind = Notice::Kind::kOomWarning,
                                .origin = message.origin,
                                .subject = AllocatorBefore(message),
                                .largest = requested});
  }
  if (text.Eat("(rounded to")) {
    const std::optional<Size> rounded = text.Bytes();
    if (text.Eat(")")) requested = rounded;
  } else if (requested && requested->slack == 0 && !text.Eat(".")) {
    requested.reset();  // The line ends inside the figure.
  }
  // Versions before 1.2 print this line after the dump.
  if (!text.Has("See logs") || !dump_.Started() || failure_.allocator_reports != 0) {
    const bool overlaps = failure_.allocator_reports != 0 && !dump_.ReachedStats();
    Open(message);
    overlaps_ = overlaps;
  }
  failure_.allocator_reports = 1;
  failure_.allocator = AllocatorBefore(message);
  failure_.requested = requested;
  failure_.op = text.After("requested by op").Name();
}

// Where the warning was wrapped, its first line looked like a failure.
void FailureReader::ReadNotAFailure(const Message& message) {
  if (failure_.allocator_reports == 0 || dump_.Started() ||
      message.origin.line != failure_.origin.line + 1 || Contains(message.before, "to allocate")) {
    return;
  }
  Fold(events_, Notice{.kind = Notice::Kind::kOomWarning,
                       .origin = failure_.origin,
                       .subject = failure_.allocator,
                       .largest = failure_.requested});
  failure_ = {};
}

void FailureReader::ReadDriverFailure(Message& message) {
  Open(message);
  failure_.allocator_reports = 1;
  failure_.device_refused = true;
  failure_.requested = message.after.Bytes();
  failure_.implied_allocator = message.kind == kAsyncFailure ? "gpu_async" : "cuda";
  if (message.kind == kAsyncFailure) failure_.allocator = Cursor(message.WordBefore()).Name();
}

void FailureReader::ReadError(Message& message) {
  std::optional<Failure> error = ErrorIn(message);
  if (!error) return;
  CloseError();
  error_ = std::move(error);
}

// An error goes on to list the nodes that it passed through. Only the first is the one that failed.
void FailureReader::ReadErrorDetail(Message& message) {
  if (!error_ || message.origin.line > error_->origin.line + kNearLines) return;
  const std::string_view name = message.after.Name();
  if (message.kind == kErrorNode && error_->node.empty()) error_->node = name;
  // "__inference_train_function_812" is the whole step.
  if (message.kind == kErrorOp && error_->op.empty() && !name.starts_with("__")) error_->op = name;
}

void FailureReader::ReadDumpLine(const Message& message) {
  const bool idle = failure_.allocator_reports == 0 && !dump_.Started();
  const bool confirms_limit =
      message.kind == kInUse && message.origin.line <= failure_.origin.line + kNearLines;
  if (idle ? !confirms_limit : dump_.IsPast(message.kind) && !overlaps_) Open(message);
  dump_.Read(message);
}

void FailureReader::Open(const Message& message) {
  Close();
  failure_.origin = message.origin;
  if (refusal_line_ && message.origin.line <= *refusal_line_ + kNearLines) {
    failure_.device_refused = true;
    failure_.implied_allocator = "gpu_bfc";
  }
}

void FailureReader::CloseError() {
  if (!error_) return;
  if (!failure_.requested) failure_.requested = dump_.Wanted();
  if ((failure_.allocator_reports != 0 || dump_.Started()) && MayBeSame(failure_, *error_)) {
    // The tensor's size stands in for a request that BFC gave roughly or not at all.
    if (error_->requested && (!failure_.requested || failure_.requested->slack != 0)) {
      uint64_t& bytes = error_->requested->bytes;
      bytes += (kBfcAlignment - bytes % kBfcAlignment) % kBfcAlignment;
    }
    Merge(failure_, *error_);
  } else {
    Fold(events_, *error_);
  }
  error_.reset();
}

void FailureReader::Close() {
  CloseError();
  if (failure_.allocator_reports != 0 || dump_.Started()) {
    if (!failure_.requested) failure_.requested = dump_.Wanted();
    failure_.pool = dump_.State();
    Fold(events_, failure_);
  }
  failure_ = {};
  dump_ = {};
  overlaps_ = false;
}

}  // namespace tfmemtrace::logs
