// One instruction set's copy of the arithmetic.
#include "adam.h"
#include "conv.h"
#include "dense.h"
#include "kernels.h"
#include "lstm.h"
#include "outer.h"
#include "shared_rmsprop.h"

namespace custom_ops::INSTRUCTION_SET {

template <typename T>
void Graves(const GravesUpdate<T>& update, int64_t size, const ForEach& for_each) {
  constexpr int64_t kWeightsPerTask = 1 << 16;
  for_each(CeilDiv(size, kWeightsPerTask), [&](int64_t task) {
    const GravesUpdate<T> local = update;  // A copy, which the loop's stores cannot alias.
    const int64_t begin = task * kWeightsPerTask, end = std::min(size, begin + kWeightsPerTask);
#pragma omp simd
    for (int64_t i = begin; i < end; ++i) ApplyGraves(local, i);
  });
}

extern const Kernels kKernels = {
    ConvForward, ConvBackward, DenseForward, DenseBackward, Graves<float>, Graves<double>,
    LstmForward, LstmBackward, OuterWrite, OuterSumOfSquares, RMSPropByArray, RMSPropByOuter,
    AdamByArray, AdamByOuter};

}  // namespace custom_ops::INSTRUCTION_SET
