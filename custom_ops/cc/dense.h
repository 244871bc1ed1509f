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

constexpr int64_t kBlockRows = 48;  // A whole number of tiles, whether of 6 rows or of 8.

// W's rows, cut into one share per task.
inline Parts Shares(const Dense& dense) {
  constexpr int64_t kMaxTasks = 8, kMinWeights = 1 << 17;
  return {dense.inputs, std::max(CeilDiv(dense.inputs, kMaxTasks), kMinWeights / dense.units)};
}

// The inputs in [begin, end) that are not zero throughout the batch, and their rows of W.
struct ActiveInputs {
  ActiveInputs(const Dense& dense, int64_t begin, int64_t end)
      : inputs(end - begin + Active::kSpare),
        weight_rows(inputs.size() + 2 * kBlockRows) {  // With room to fetch ahead.
    const Active active(dense.batch, end - begin, dense.input + begin, dense.inputs);
    count = active.List(0, end - begin, begin, begin, dense.units, inputs.data(),
                        weight_rows.data());
  }

  Offsets inputs, weight_rows;
  int64_t count;
};

// One input vector times W. Acting waits on memory, so this streams several whole rows at once.
inline void MultiplyOne(const Dense& dense, const ActiveInputs& active, float* __restrict sum) {
  constexpr int kRowsAtOnce = 8;
  for (int64_t first = 0; first < active.count; first += kRowsAtOnce) {
    float x[kRowsAtOnce];
    const float* row[kRowsAtOnce];
    for (int i = 0; i < kRowsAtOnce; ++i) {
      const bool exists = first + i < active.count;
      x[i] = exists ? dense.input[active.inputs[first + i]] : 0;
      row[i] = dense.weights + active.weight_rows[exists ? first + i : first];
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
  const Parts shares = Shares(dense);
  const int64_t size = dense.batch * dense.units;
  const Offsets input_rows = Strided(dense.batch, dense.inputs);
  const Offsets output_rows = Strided(dense.batch, dense.units);
  Scratch sums(shares.count * size);
  for_each(shares.count, [&](int64_t task) {
    const ActiveInputs active(dense, shares.begin(task), shares.begin(task + 1));
    float* sum = sums + task * size;
    std::fill_n(sum, size, 0.f);
    if (dense.batch == 1) return MultiplyOne(dense, active, sum);
    for (int64_t first = 0; first < active.count; first += kBlockRows) {
      Product product{dense.batch, std::min(kBlockRows, active.count - first), dense.units,
                      dense.input, input_rows.data(), &active.inputs[first],
                      dense.weights, &active.weight_rows[first],
                      sum, output_rows.data()};
      product.accumulate = true;
      product.upcoming = {dense.weights, &active.weight_rows[first + kBlockRows],
                          kFloatsPerCacheLine, dense.units / kFloatsPerCacheLine};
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
  const int64_t lanes = CeilDiv(dense.batch, kLanes) * kLanes;  // The batch, in whole vectors.
  Scratch delta(dense.batch * dense.units, 0.f), transposed_delta(dense.units * lanes, 0.f);
  AddBeforeRelu(backward, dense.relu, 0, dense.batch * dense.units, delta);
  Transpose(dense.batch, dense.units, delta, dense.units, transposed_delta, lanes);
  std::fill_n(backward.bias_gradient, dense.units, 0.f);
  AddRows(dense.batch, dense.units, delta, backward.bias_gradient);

  const Active active(dense.batch, dense.units, delta, dense.units);
  Offsets units(dense.units + Active::kSpare), unit_rows(units.size());
  const int64_t active_units =
      active.List(0, dense.units, 0, 0, lanes, units.data(), unit_rows.data());

  const Parts shares = Shares(dense);
  const Offsets input_rows = Strided(dense.batch, dense.inputs);
  const Offsets by_units = Strided(std::max(kBlockRows, dense.batch), dense.units);
  const Offsets by_lanes = Strided(kBlockRows, lanes);
  const Offsets by_lines = Strided(std::max(dense.batch, dense.units), kFloatsPerCacheLine);
  // Has a product fetch `rows` rows from `start` on, for the product that follows it.
  const auto fetch = [&](Product& product, const float* start, int64_t rows) {
    const int64_t step = std::max<int64_t>(product.depth, 1) * kFloatsPerCacheLine;
    product.upcoming = {start, by_lines.data(), step, rows * dense.units / step};
  };

  for_each(shares.count, [&](int64_t task) {
    Scratch transposed_gradient(kBlockRows * lanes);
    const int64_t end = shares.begin(task + 1);
    for (int64_t first = shares.begin(task); first < end; first += kBlockRows) {
      const int64_t rows = std::min(kBlockRows, end - first), next = first + rows;
      Product for_input{rows, active_units, lanes,
                        dense.weights + first * dense.units, by_units.data(), units.data(),
                        transposed_delta, unit_rows.data(),
                        transposed_gradient, by_lanes.data()};
      fetch(for_input, backward.weights_gradient + first * dense.units, rows);
      Multiply(for_input);
      Transpose(rows, dense.batch, transposed_gradient, lanes, backward.input_gradient + first,
                dense.inputs);

      const ActiveInputs inputs(dense, first, next);
      for (int64_t row = first, k = 0; row < next; ++row) {
        if (k < inputs.count && inputs.inputs[k] == row) {
          ++k;
        } else {
          std::fill_n(backward.weights_gradient + row * dense.units, dense.units, 0.f);
        }
      }
      Product for_weights{inputs.count, dense.batch, dense.units,
                          dense.input, inputs.inputs.data(), input_rows.data(),
                          delta, by_units.data(),
                          backward.weights_gradient, inputs.weight_rows.data()};
      fetch(for_weights, dense.weights + next * dense.units, std::min(kBlockRows, end - next));
      Multiply(for_weights);
    }
  });
}

}  // namespace custom_ops::INSTRUCTION_SET
