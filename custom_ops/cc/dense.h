// The dense layer and its gradients.
//
// With X [batch, inputs], W [inputs, units] and D the gradient ahead of the ReLU:
//   output = X W,  weights' gradient = X^T D,  input's gradient = (W D^T)^T.
// W outgrows the caches, so every pass walks it once, in blocks of whole rows.
#pragma once

#include "arrays.h"
#include "kernels.h"
#include "product.h"

namespace custom_ops::INSTRUCTION_SET {

// W's rows, cut into one share per task.
struct Shares {
  static constexpr int64_t kMaxTasks = 8, kMinWeights = 1 << 17;

  Shares(const Dense& dense, int64_t block)
      : inputs(dense.inputs),
        rows(block * CeilDiv(std::max(CeilDiv(inputs, kMaxTasks), kMinWeights / dense.units), block)),
        count(CeilDiv(inputs, rows)) {}
  int64_t begin(int64_t task) const { return task * rows; }
  int64_t end(int64_t task) const { return std::min(inputs, (task + 1) * rows); }

  const int64_t inputs, rows, count;
};

// One input vector times rows [begin, end) of W. Acting waits on memory, not on arithmetic, and
// most inputs are a ReLU's zeros, whose rows need not be read.
inline void MultiplyOne(const Dense& dense, int64_t begin, int64_t end, float* __restrict sum) {
  constexpr int kRowsAtOnce = 8;
  Offsets active(end - begin);
  int64_t count = 0;
  for (int64_t k = begin; k < end; ++k) {
    active[count] = k;
    count += dense.input[k] != 0;
  }
  std::fill_n(sum, dense.units, 0.f);
  for (int64_t first = 0; first < count; first += kRowsAtOnce) {
    float x[kRowsAtOnce];
    const float* row[kRowsAtOnce];
    for (int i = 0; i < kRowsAtOnce; ++i) {
      const bool exists = first + i < count;
      const int64_t k = active[exists ? first + i : first];
      x[i] = exists ? dense.input[k] : 0;
      row[i] = dense.weights + k * dense.units;
    }
    for (int64_t j = 0; j < dense.units; ++j) {
      float value = sum[j];
#pragma GCC unroll 8
      for (int i = 0; i < kRowsAtOnce; ++i) value += x[i] * row[i][j];
      sum[j] = value;
    }
  }
}

inline void DenseForward(const Dense& dense, const float* bias, float* output,
                         const ForEach& for_each) {
  constexpr int64_t kBlock = 64;
  const Shares shares(dense, kBlock);
  const int64_t size = dense.batch * dense.units;
  const Offsets input_rows = Strided(dense.batch, dense.inputs), along_row = Strided(kBlock, 1);
  const Offsets output_rows = Strided(dense.batch, dense.units);
  Scratch sums(shares.count * size);
  for_each(shares.count, [&](int64_t task) {
    const int64_t begin = shares.begin(task), end = shares.end(task);
    if (dense.batch == 1) return MultiplyOne(dense, begin, end, sums + task * size);
    for (int64_t first = begin; first < end; first += kBlock) {
      const int64_t last = std::min(end, first + kBlock);
      Product product{dense.batch, last - first, dense.units,
                      dense.input + first, input_rows.data(), along_row.data(),
                      dense.weights + first * dense.units, dense.units,
                      sums + task * size, output_rows.data()};
      product.accumulate = first > begin;
      product.upcoming = dense.weights + last * dense.units;
      product.upcoming_end = dense.weights + std::min(end, last + kBlock) * dense.units;
      Multiply(product);
    }
  });
  for (int64_t row : output_rows) std::copy_n(bias, dense.units, output + row);
  AddRows(shares.count, size, sums, output);
  if (dense.relu) {
    for (int64_t i = 0; i < size; ++i) output[i] = output[i] < 0 ? 0 : output[i];
  }
}

inline void DenseBackward(const Dense& dense, const Backward& backward, const ForEach& for_each) {
  constexpr int64_t kBlock = 48;  // A whole number of tiles, whether of 6 rows or of 8.
  const int64_t lanes = CeilDiv(dense.batch, kLanes) * kLanes;  // The batch, in whole vectors.
  Scratch delta(dense.batch * dense.units), transposed_delta(dense.units * lanes);
  BeforeRelu(backward, dense.relu, 0, dense.batch * dense.units, delta);
  std::fill_n(+transposed_delta, dense.units * lanes, 0.f);
  Transpose(dense.batch, dense.units, delta, dense.units, transposed_delta, lanes);
  std::fill_n(backward.bias_gradient, dense.units, 0.f);
  AddRows(dense.batch, dense.units, delta, backward.bias_gradient);

  const Shares shares(dense, kBlock);
  const Offsets input_rows = Strided(dense.batch, dense.inputs);
  const Offsets weight_rows = Strided(kBlock, dense.units), transposed_rows = Strided(kBlock, lanes);
  const Offsets along_row = Strided(std::max(kBlock, dense.units), 1);
  for_each(shares.count, [&](int64_t task) {
    Scratch transposed_gradient(kBlock * lanes);
    const int64_t end = shares.end(task);
    for (int64_t first = shares.begin(task); first < end; first += kBlock) {
      const int64_t rows = std::min(kBlock, end - first);
      const float* weights = dense.weights + first * dense.units;
      float* weights_gradient = backward.weights_gradient + first * dense.units;

      // Each of the two products fetches the memory of the one that follows it.
      Product for_input{rows, dense.units, lanes,
                        weights, weight_rows.data(), along_row.data(),
                        transposed_delta, lanes,
                        transposed_gradient, transposed_rows.data()};
      for_input.upcoming = weights_gradient;
      for_input.upcoming_end = weights_gradient + rows * dense.units;
      Multiply(for_input);
      Transpose(rows, dense.batch, transposed_gradient, lanes, backward.input_gradient + first,
                dense.inputs);

      Product for_weights{rows, dense.batch, dense.units,
                          dense.input + first, along_row.data(), input_rows.data(),
                          delta, dense.units,
                          weights_gradient, weight_rows.data()};
      for_weights.upcoming = weights + rows * dense.units;
      for_weights.upcoming_end = dense.weights + std::min(end, first + 2 * kBlock) * dense.units;
      Multiply(for_weights);
    }
  });
}

}  // namespace custom_ops::INSTRUCTION_SET
