// Computes a dense layer's weights' gradient, X^T D: the sum of an outer product for each example.
//
// It is as large as the weights, while X and D are small. Whatever consumes it can therefore make
// it a block at a time, inside the cache, and never send it to memory.
#pragma once

#include <numeric>

#include "arrays.h"
#include "dense.h"
#include "kernels.h"
#include "sparse_product.h"

namespace custom_ops::INSTRUCTION_SET {

// Returns a layer without weights whose input is X.
inline Dense AsLayerInput(const Outer& outer) {
  return {outer.input, nullptr, outer.batch, outer.inputs, outer.units, false, outer.finite};
}

// Calls use(task, row, values) for each row of the gradient. `values` is null for a row of zeros.
template <typename Use>
void ForEachRow(const Outer& outer, const ForEach& for_each, const Use& use) {
  const Dense layer = AsLayerInput(outer);
  const Partition parts = PartitionRows(layer);
  const int64_t stride = PaddedStride(outer.units);
  const Offsets by_stride = Strided(std::max(kBlockRows, outer.batch), stride);
  const Offsets by_batch = Strided(kBlockRows, outer.batch), in_order = Strided(outer.batch, 1);
  Scratch delta(outer.batch * stride);  // Both factors are copied, so that they stay in the cache.
  for (int64_t k = 0; k < outer.batch; ++k) {
    std::copy_n(outer.delta + k * outer.units, outer.units, delta + k * stride);
  }
  for_each(parts.count, [&](int64_t task) {
    Scratch block(kBlockRows * stride), inputs(kBlockRows * outer.batch);
    const ActiveColumns active(layer, parts.begin(task), parts.begin(task + 1));
    int64_t row = parts.begin(task);
    for (int64_t first = 0; first < active.count; first += kBlockRows) {
      const int64_t rows = std::min(kBlockRows, active.count - first);
      for (int64_t i = 0; i < rows; ++i) {
        const float* column = outer.input + active.columns[first + i];
        for (int64_t k = 0; k < outer.batch; ++k) inputs[by_batch[i] + k] = column[k * outer.inputs];
      }
      Multiply({rows, outer.batch, outer.units,
                inputs, by_batch.data(), in_order.data(),
                delta, by_stride.data(),
                block, by_stride.data()});
      for (int64_t i = 0; i < rows; ++i) {
        while (row < active.columns[first + i]) use(task, row++, nullptr);
        use(task, row++, block + by_stride[i]);
      }
    }
    while (row < parts.begin(task + 1)) use(task, row++, nullptr);
  });
}

inline float Dot(const float* a, const float* b, int64_t size) {
  multiply_adds += size;
  Vector sums[4] = {};
  int64_t k = 0;
  for (; k + 4 * kLanes <= size; k += 4 * kLanes) {
    for (int j = 0; j < 4; ++j) sums[j] += Load(a + k + j * kLanes) * Load(b + k + j * kLanes);
  }
  const Vector lanes = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  float sum = 0;
  for (int lane = 0; lane < kLanes; ++lane) sum += lanes[lane];
  for (; k < size; ++k) sum += a[k] * b[k];
  return sum;
}

// Returns |X^T D|^2 as the sum over i and j of (x_i . x_j) (d_i . d_j): less work for a small batch.
inline float SumOfSquaresByRows(const Outer& outer, const ForEach& for_each) {
  std::vector<double> sums(outer.batch);
  for_each(outer.batch, [&](int64_t i) {
    const auto dot = [i](const float* rows, int64_t j, int64_t size) -> double {
      return Dot(rows + i * size, rows + j * size, size);
    };
    for (int64_t j = i; j < outer.batch; ++j) {
      sums[i] += (i == j ? 1 : 2) * dot(outer.input, j, outer.inputs) * dot(outer.delta, j, outer.units);
    }
  });
  const double total = std::accumulate(sums.begin(), sums.end(), 0.);
  return total < 0 ? 0 : total;  // Rounding can go below 0, where the rows cancel.
}

// Returns |X^T D|^2.
inline float OuterSumOfSquares(const Outer& outer, const ForEach& for_each) {
  if (4 * outer.batch <= std::min(outer.inputs, outer.units)) {
    return SumOfSquaresByRows(outer, for_each);
  }
  const int64_t tasks = PartitionRows(AsLayerInput(outer)).count, units = outer.units;
  Scratch sums(tasks * units, 0.f);
  ForEachRow(outer, for_each, [&](int64_t task, int64_t, const float* values) {
    if (!values) return;
    float* __restrict sum = sums + task * units;
    for (int64_t j = 0; j < units; ++j) sum[j] += values[j] * values[j];
  });
  double total = 0;
  for (int64_t i = 0; i < tasks * units; ++i) total += sums[i];
  return total;
}

// Writes out the whole of X^T D.
inline void OuterWrite(const Outer& outer, float* gradient, const ForEach& for_each) {
  const Dense layer = AsLayerInput(outer);
  const Partition parts = PartitionRows(layer);
  const Offsets input_rows = Strided(outer.batch, outer.inputs);
  const Offsets by_units = Strided(outer.batch, outer.units);
  for_each(parts.count, [&](int64_t task) {
    const ActiveColumns active(layer, parts.begin(task), parts.begin(task + 1));
    for (int64_t row = parts.begin(task), k = 0; row < parts.begin(task + 1); ++row) {
      if (k < active.count && active.columns[k] == row) {
        ++k;
      } else {
        std::fill_n(gradient + row * outer.units, outer.units, 0.f);
      }
    }
    for (int64_t first = 0; first < active.count; first += kBlockRows) {
      Product product{std::min(kBlockRows, active.count - first), outer.batch, outer.units,
                      outer.input, &active.columns[first], input_rows.data(),
                      outer.delta, by_units.data(),
                      gradient, &active.b_rows[first]};
      if (outer.batch <= kBlockRows) {
        product.upcoming = {gradient, &active.b_rows[first + kBlockRows], kFloatsPerCacheLine,
                            outer.units / kFloatsPerCacheLine};
      }
      Multiply(product);
    }
  });
}

}  // namespace custom_ops::INSTRUCTION_SET
