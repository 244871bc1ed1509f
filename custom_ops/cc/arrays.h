// Scratch memory, and the element-wise passes that both layers need.
#pragma once

#include <algorithm>
#include <cstdint>
#include <new>
#include <utility>
#include <vector>

#include "kernels.h"

namespace custom_ops::INSTRUCTION_SET {

inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

constexpr int64_t kFloatsPerCacheLine = 16;

// A stride for rows of this size. Rows a power of two apart would compete for the same cache sets.
inline int64_t Spread(int64_t size) {
  return (CeilDiv(size, kFloatsPerCacheLine) | 1) * kFloatsPerCacheLine;
}

// `total` things in `count` parts whose sizes differ by at most one, and are at most `largest`.
struct Parts {
  Parts(int64_t total, int64_t largest) : total(total), count(CeilDiv(total, largest)) {}
  int64_t begin(int64_t part) const { return total * part / count; }
  int64_t size(int64_t part) const { return begin(part + 1) - begin(part); }

  int64_t total, count;
};

// Floats that start on a cache line, and are uninitialised unless a value is given.
class Scratch {
 public:
  explicit Scratch(int64_t size)
      : data_(static_cast<float*>(operator new(size * sizeof(float), kCacheLine))) {}
  Scratch(int64_t size, float value) : Scratch(size) { std::fill_n(data_, size, value); }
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

// The columns of a matrix that hold anything but zeros.
//
// Over half of a ReLU's outputs are zero, and game screens are so alike that those are mostly the
// same ones across a batch. Leaving them out of a sum saves the time and changes nothing.
class Active {
 public:
  static constexpr int64_t kSpare = 16;  // `List` may write this far past its list.

  Active(int64_t rows, int64_t columns, const float* matrix, int64_t stride)
      : columns_(columns + kSpare), before_(columns + 1) {
    int32_t* __restrict before = before_.data();
    int32_t* __restrict found = columns_.data();
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) before[j] |= matrix[i * stride + j] != 0;
    }
    int32_t count = 0;
    for (int64_t j = 0; j < columns; ++j) {
      const int32_t active = before[j];
      before[j] = count;
      found[count] = j;
      count += active;
    }
    before[columns] = count;
  }

  // Lists those in [begin, end) as a product's depth, and returns their number. Column begin + i
  // is at a_first + i in A, and goes with row b_first + i of B.
  int64_t List(int64_t begin, int64_t end, int64_t a_first, int64_t b_first, int64_t b_stride,
               int64_t* __restrict a_depth, int64_t* __restrict b_depth) const {
    const int32_t* found = columns_.data() + before_[begin];
    const int64_t count = before_[end] - before_[begin];
    // Lists are short, so whole blocks are written: a loop over the odd ones would cost the most.
    for (int64_t block = 0; block < count; block += kSpare) {
#pragma omp simd
      for (int64_t k = 0; k < kSpare; ++k) {
        const int64_t i = found[block + k] - begin;
        a_depth[block + k] = a_first + i;
        b_depth[block + k] = (b_first + i) * b_stride;
      }
    }
    return count;
  }

 private:
  std::vector<int32_t> columns_;  // the active ones, in order
  std::vector<int32_t> before_;   // how many of them precede each column
};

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

// table[rows[i]][j] += from[i][j] over i < count, in order.
inline void AddToRows(const float* from, const int32_t* rows, int64_t count, int64_t size,
                      float* table) {
  for (int64_t i = 0; i < count; ++i) AddRows(1, size, from + i * size, table + rows[i] * size);
}

inline void ToFloats(const uint8_t* pixels, int64_t size, float* __restrict floats) {
  for (int64_t i = 0; i < size; ++i) floats[i] = pixels[i] * (1.f / 255);
}

// Adds the gradient ahead of the ReLU, for `size` outputs from `first` on, to `delta`.
inline void AddBeforeRelu(const Backward& backward, bool relu, int64_t first, int64_t size,
                          float* __restrict delta) {
  const float* output = backward.output + first;
  const float* gradient = backward.output_gradient + first;
  if (!relu) return AddRows(1, size, gradient, delta);
  for (int64_t i = 0; i < size; ++i) {
    const float value = gradient[i];
    delta[i] += output[i] > 0 ? value : 0;
  }
}

}  // namespace custom_ops::INSTRUCTION_SET
