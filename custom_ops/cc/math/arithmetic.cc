// Compiles all of the arithmetic for one instruction set.
#include "adam.h"
#include "dense.h"
#include "distinct.h"
#include "kernels.h"
#include "lstm.h"
#include "outer.h"
#include "shared_rmsprop.h"
#include "table_conv.h"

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

// Updates all weights by a gradient's two factors. Returns whether the new weights are finite.
bool GravesByOuter(const GravesUpdate<float>& update, const Outer& outer, const ForEach& for_each) {
  const Scratch zeros(outer.units, 0.f);
  std::atomic<bool> finite{true};
  ForEachRow(outer, for_each, [&](int64_t, int64_t row, const float* gradient) {
    GravesUpdate<float> u = update;
    for (float** array : {&u.weights, &u.mean_square, &u.mean, &u.step}) *array += row * outer.units;
    u.gradient = gradient ? gradient : zeros;
#pragma omp simd
    for (int64_t i = 0; i < outer.units; ++i) ApplyGraves(u, i);
    if (!AreFinite(u.weights, outer.units)) finite = false;
  });
  return finite;
}

extern const Kernels kKernels = {
    AllFinite, CopyAndCheck, DenseForward, DenseBackward, Graves<float>, Graves<double>,
    LstmForward, LstmBackward, OuterWrite, OuterSumOfSquares, RMSPropByArray, RMSPropByOuter,
    AdamByArray, AdamByOuter, GravesByOuter,
    DistinctCells, DistinctRowPatches, ToFloats, TableConvForward, TableConvBackward, AddToRows};

}  // namespace custom_ops::INSTRUCTION_SET
