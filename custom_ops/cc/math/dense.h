// Computes the dense layer and its gradients.
//
// With X [batch, inputs], W [inputs, units] and D the gradient ahead of the ReLU:
//   output = X W,  input's gradient = (W D^T)^T,  weights' gradient = X^T D (see outer.h).
// W outgrows the caches, so every pass walks it once, in blocks of whole rows. Any noise is added to
// a block on the way.
#pragma once

#include "arrays.h"
#include "kernels.h"
#include "sparse_product.h"

namespace custom_ops::INSTRUCTION_SET {

constexpr int64_t kBlockRows = 48;  // A whole number of tiles, whether of 6 rows or of 8.

// Splits W's rows into one part for each task.
inline Partition PartitionRows(const Dense& dense) {
  constexpr int64_t kMaxTasks = 8, kMinWeights = 1 << 17;
  return {dense.inputs, std::max(CeilDiv(dense.inputs, kMaxTasks), kMinWeights / dense.units)};
}

// The columns of a matrix A that a product A B has to sum over, and their rows of B.
//
// Over half of a ReLU's outputs are zero, and game screens are so alike that those are mostly the
// same ones across a batch. Leaving them out saves the time, and changes nothing if B is finite.
// Otherwise all are kept, since zero times NaN or infinity is NaN.
struct ActiveColumns {
  // Searches the columns in [begin, end). A is [rows, a_width], and B's rows lie `b_width` apart.
  ActiveColumns(const float* a, int64_t rows, int64_t a_width, int64_t begin, int64_t end,
                int64_t b_width, bool b_is_finite)
      : columns(end - begin), b_rows(end - begin + 2 * kBlockRows) {  // With room to fetch ahead.
    std::vector<int32_t> flags(end - begin, !b_is_finite);
    int32_t* __restrict needed = flags.data();
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < end - begin; ++j) needed[j] |= a[i * a_width + begin + j] != 0;
    }
    int64_t found = 0;
    for (int64_t j = begin; j < end; found += needed[j++ - begin]) columns[found] = j;
    for (int64_t k = 0; k < found; ++k) b_rows[k] = columns[k] * b_width;
    count = found;
  }

  // Searches a layer's inputs, with W for B.
  ActiveColumns(const Dense& dense, int64_t begin, int64_t end)
      : ActiveColumns(dense.input, dense.batch, dense.inputs, begin, end, dense.units,
                      dense.finite) {}

  Offsets columns, b_rows;
  int64_t count;
};

// Writes one row of W, with its noise.
inline void NoisyRow(const Dense& dense, int64_t row, float* __restrict noisy) {
  const float *mean = dense.weights + row * dense.units, *sigma = dense.sigma + row * dense.units;
  const float input_noise = dense.input_noise[row], *output_noise = dense.output_noise;
  for (int64_t j = 0, units = dense.units; j < units; ++j) {
    noisy[j] = mean[j] + sigma[j] * (input_noise * output_noise[j]);
  }
}

// Adds one input vector times W to `sum`. Acting waits on memory, so it reads several rows at once.
inline void MultiplyVector(const Dense& dense, const ActiveColumns& active, float* __restrict sum) {
  constexpr int kRowsAtOnce = 8;
  multiply_adds += active.count * dense.units;
  const Scratch zeros(dense.units, 0.f);
  for (int64_t first = 0; first < active.count; first += kRowsAtOnce) {
    float x[kRowsAtOnce];
    const float* row[kRowsAtOnce];
    for (int i = 0; i < kRowsAtOnce; ++i) {
      const bool exists = first + i < active.count;
      x[i] = exists ? dense.input[active.columns[first + i]] : 0;
      row[i] = exists ? dense.weights + active.b_rows[first + i] : zeros;
    }
    const auto add = [&](int64_t j) {
      float value = sum[j];
#pragma GCC unroll 8
      for (int i = 0; i < kRowsAtOnce; ++i) value += x[i] * row[i][j];
      sum[j] = value;
    };
    // The rows are scattered, so the processor cannot foresee the next ones.
    const int64_t* upcoming = &active.b_rows[first + kRowsAtOnce];
    int64_t j = 0;
    for (; j + kFloatsPerCacheLine <= dense.units; j += kFloatsPerCacheLine) {
#pragma GCC unroll 8
      for (int i = 0; i < kRowsAtOnce; ++i) {
        __builtin_prefetch(dense.weights + upcoming[i] + j, /*write=*/0, /*locality=*/2);
      }
#pragma omp simd
      for (int64_t k = j; k < j + kFloatsPerCacheLine; ++k) add(k);
    }
    for (; j < dense.units; ++j) add(j);
  }
}

// Writes the noise's term, ((x input_noise) sigma) output_noise, into a `sum` that is still zero.
inline void MultiplyVectorByNoise(const Dense& dense, const ActiveColumns& active, float* sum) {
  Scratch scaled(dense.inputs);
  for (int64_t k = 0; k < active.count; ++k) {
    const int64_t i = active.columns[k];
    scaled[i] = dense.input[i] * dense.input_noise[i];
  }
  MultiplyVector({scaled, dense.sigma, 1, dense.inputs, dense.units}, active, sum);
  for (int64_t j = 0; j < dense.units; ++j) sum[j] *= dense.output_noise[j];
}

inline void DenseForward(const Dense& dense, const float* bias, float* output,
                         const ForEach& for_each) {
  const Partition parts = PartitionRows(dense);
  const int64_t stride = PaddedStride(dense.units), size = dense.batch * stride;
  const Offsets by_stride = Strided(std::max(dense.batch, kBlockRows), stride);
  const Offsets input_rows = Strided(dense.batch, dense.inputs);
  Scratch sums(parts.count * size);
  for_each(parts.count, [&](int64_t task) {
    const ActiveColumns active(dense, parts.begin(task), parts.begin(task + 1));
    float* sum = sums + task * size;
    std::fill_n(sum, size, 0.f);
    if (dense.batch == 1) {
      if (dense.sigma) MultiplyVectorByNoise(dense, active, sum);
      return MultiplyVector(dense, active, sum);
    }
    Scratch block(dense.sigma ? kBlockRows * stride : 0);
    for (int64_t first = 0; first < active.count; first += kBlockRows) {
      Product product{dense.batch, std::min(kBlockRows, active.count - first), dense.units,
                      dense.input, input_rows.data(), &active.columns[first],
                      dense.weights, &active.b_rows[first],
                      sum, by_stride.data()};
      if (dense.sigma) {
        for (int64_t k = 0; k < product.depth; ++k) {
          NoisyRow(dense, active.columns[first + k], block + by_stride[k]);
        }
        product.b = block, product.b_depth = by_stride.data();
      }
      product.accumulate = true;
      product.upcoming = {dense.weights, &active.b_rows[first + kBlockRows],
                          kFloatsPerCacheLine, dense.units / kFloatsPerCacheLine, dense.sigma};
      Multiply(product);
    }
  });
  std::vector<const float*> terms(parts.count);
  for (int64_t i = 0; i < dense.batch; ++i) {
    for (int64_t task = 0; task < parts.count; ++task) terms[task] = sums + task * size + i * stride;
    SumRows(bias, terms.data(), parts.count, dense.units, dense.relu, output + i * dense.units);
  }
}

inline void DenseBackward(const Dense& dense, const Backward& backward, const ForEach& for_each) {
  const int64_t lanes = CeilDiv(dense.batch, kLanes) * kLanes;  // The batch, in whole vectors.
  float* delta = backward.weights_gradient;
  std::fill_n(delta, dense.batch * dense.units, 0.f);
  Scratch transposed_delta(dense.units * lanes, 0.f);
  AddBeforeRelu(backward, dense.relu, dense.batch * dense.units, delta);
  Transpose(dense.batch, dense.units, delta, dense.units, transposed_delta, lanes);
  std::fill_n(backward.bias_gradient, dense.units, 0.f);
  AddRows(dense.batch, dense.units, delta, backward.bias_gradient);

  const ActiveColumns active(delta, dense.batch, dense.units, 0, dense.units, lanes, dense.finite);

  const Partition parts = PartitionRows(dense);
  const Offsets by_units = Strided(kBlockRows, dense.units), by_lanes = Strided(kBlockRows, lanes);
  const Offsets by_lines = Strided(dense.units, kFloatsPerCacheLine);
  const int64_t fetched_per_tile = std::max<int64_t>(active.count, 1) * kFloatsPerCacheLine;

  for_each(parts.count, [&](int64_t task) {
    Scratch transposed_gradient(kBlockRows * lanes);
    Scratch block(dense.sigma ? kBlockRows * dense.units : 0);
    const int64_t end = parts.begin(task + 1);
    for (int64_t first = parts.begin(task); first < end; first += kBlockRows) {
      const int64_t rows = std::min(kBlockRows, end - first), next = first + rows;
      Product product{rows, active.count, lanes,
                      dense.weights + first * dense.units, by_units.data(), active.columns.data(),
                      transposed_delta, active.b_rows.data(),
                      transposed_gradient, by_lanes.data()};
      product.upcoming = {dense.weights + next * dense.units, by_lines.data(), fetched_per_tile,
                          std::min(kBlockRows, end - next) * dense.units / fetched_per_tile};
      if (dense.sigma) {
        for (int64_t i = 0; i < rows; ++i) NoisyRow(dense, first + i, block + by_units[i]);
        product.a = block;
        product.upcoming.second = dense.sigma + next * dense.units;
      }
      Multiply(product);
      Transpose(rows, dense.batch, transposed_gradient, lanes, backward.input_gradient + first,
                dense.inputs);
    }
  });
}

}  // namespace custom_ops::INSTRUCTION_SET
