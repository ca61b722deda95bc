#include "tools/analysis/peak/op_kinds.h"

#include <array>

#include "tools/common/text.h"
#include "tools/trace/catalog.h"

namespace tfmemtrace::peak {
namespace {

// `list` has a space before and after each word.
bool IsIn(std::string_view list, std::string_view type) {
  if (type.empty()) return false;
  for (size_t at = list.find(type, 1); at != list.npos; at = list.find(type, at + 1)) {
    if (list[at - 1] == ' ' && list.substr(at + type.size()).starts_with(' ')) return true;
  }
  return false;
}

}  // namespace

double BytesOfElement(uint32_t dtype) {
  // By DataType in types.proto. A reference to a type is 100 more.
  constexpr std::array kBytes = {0, 4, 8, 4, 1, 2,  1, 0, 8, 8, 1, 1, 1,
                                 4, 2, 2, 2, 2, 16, 2, 0, 0, 4, 8, 1, 1};
  return dtype % 100 < kBytes.size() ? kBytes[dtype % 100] : 0;
}

bool IsSource(std::string_view type) {
  return type.starts_with("QueueDequeue") ||
         IsIn(
             " Placeholder PlaceholderV2 IteratorGetNext IteratorGetNextSync OptionalGetValue "
             "Unstage ",
             type);
}

bool OnlyReads(std::string_view type) {
  return IsIn(
      " ReadVariableOp ResourceGather ResourceGatherNd VariableShape VarIsInitializedOp "
      "IsVariableInitialized Identity SaveV2 ",
      type);
}

bool IsView(std::string_view type) {
  return IsIn(
      " Identity Reshape ExpandDims Squeeze StopGradient PreventGradient EnsureShape "
      "PlaceholderWithDefault CheckNumerics Bitcast Snapshot ",
      type);
}

bool MayBeView(std::string_view type) {
  return IsIn(" Sum Mean Cast BroadcastTo Tile StridedSlice Slice IdentityN ", type);
}

bool WorksInPlace(std::string_view type) {
  return IsIn(
      " Abs Add AddN AddV2 BiasAdd Cos DivNoNan Elu EluGrad Erf Erfc Exp FusedBatchNorm "
      "FusedBatchNormV3 LeakyRelu LeakyReluGrad Log Log1p LogSoftmax Maximum "
      "MaxPoolGrad Minimum Mul MulNoNan Neg Pow RealDiv Reciprocal Relu Relu6 Relu6Grad "
      "ReluGrad Rsqrt RsqrtGrad Select SelectV2 Selu SeluGrad Sigmoid SigmoidGrad Sin "
      "Softmax SoftmaxCrossEntropyWithLogits Softplus SparseSoftmaxCrossEntropyWithLogits "
      "Sqrt SqrtGrad Square SquaredDifference Sub Tanh TanhGrad ",
      type);
}

bool TakesScratch(std::string_view type) {
  return type.starts_with("Conv2DBackprop") || type.starts_with("Conv3DBackprop") ||
         IsIn(" MaxPoolGrad ", type);
}

bool ReadsShape(std::string_view type) { return IsIn(" Shape ShapeN Size Rank ", type); }

bool Contracts(std::string_view type) {
  return ContainsAny(type, {"MatMul", "BackpropFilter", "SegmentSum"}) ||
         IsIn(" Einsum Sum BiasAddGrad ", type);
}

bool IsLoop(std::string_view type) { return IsIn(" While StatelessWhile Enter ", type); }

bool IsBranch(std::string_view type) { return IsIn(" If StatelessIf Case StatelessCase ", type); }

// A call that must be compiled keeps its own type, or has that of its function.
bool MayRunXla(std::string_view type) {
  return ContainsAny(type, {"XlaLaunch", "_XlaRun", "PartitionedCall"}) || IsFunctionCall(type);
}

}  // namespace tfmemtrace::peak
