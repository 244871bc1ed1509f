// Scratch memory, and the element-wise passes that both layers need.
#pragma once

#include <algorithm>
#include <cstdint>
#include <new>
#include <vector>

#include "kernels.h"

namespace custom_ops::INSTRUCTION_SET {

inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Uninitialised floats that start on a cache line.
class Scratch {
 public:
  explicit Scratch(int64_t size)
      : data_(static_cast<float*>(operator new(size * sizeof(float), kCacheLine))) {}
  Scratch(const Scratch&) = delete;
  ~Scratch() { operator delete(data_, kCacheLine); }
  operator float*() const { return data_; }

 private:
  static constexpr std::align_val_t kCacheLine{64};
  float* data_;
};

using Offsets = std::vector<int64_t>;

// 0, stride, 2 stride, ...
inline Offsets Strided(int64_t count, int64_t stride) {
  Offsets offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * stride;
  return offsets;
}

// to[j][i] = from[i][j] for i < rows and j < columns.
inline void Transpose(int64_t rows, int64_t columns, const float* from, int64_t from_stride,
                      float* to, int64_t to_stride) {
  constexpr int64_t kBlock = 16;
  for (int64_t first = 0; first < rows; first += kBlock) {
    const int64_t last = std::min(rows, first + kBlock);
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = first; i < last; ++i) to[j * to_stride + i] = from[i * from_stride + j];
    }
  }
}

// sum[j] += rows[i][j] over i < count, in order.
inline void AddRows(int64_t count, int64_t size, const float* rows, float* __restrict sum) {
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t j = 0; j < size; ++j) sum[j] += rows[i * size + j];
  }
}

// The gradient ahead of the ReLU, for `size` outputs from `first` on.
inline void BeforeRelu(const Backward& backward, bool relu, int64_t first, int64_t size,
                       float* __restrict delta) {
  const float* output = backward.output + first;
  const float* gradient = backward.output_gradient + first;
  if (!relu) {
    std::copy_n(gradient, size, delta);
    return;
  }
  for (int64_t i = 0; i < size; ++i) {
    const float value = gradient[i];
    delta[i] = output[i] > 0 ? value : 0;
  }
}

}  // namespace custom_ops::INSTRUCTION_SET
