// Provides scratch memory, and the element-wise passes that the layers need.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "kernels.h"

namespace custom_ops {
extern thread_local int64_t multiply_adds;  // Counts those really done, for the benchmarks.
}

namespace custom_ops::INSTRUCTION_SET {

inline int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

constexpr int64_t kFloatsPerCacheLine = 16;

// Returns a stride for rows of this size. At a power of two they would compete for cache sets.
inline int64_t PaddedStride(int64_t size) {
  return (CeilDiv(size, kFloatsPerCacheLine) | 1) * kFloatsPerCacheLine;
}

// A split of `total` things into parts whose sizes differ by at most one, and are at most `largest`.
struct Partition {
  Partition(int64_t total, int64_t largest) : total(total), count(CeilDiv(total, largest)) {}
  int64_t begin(int64_t part) const { return total * part / count; }
  int64_t size(int64_t part) const { return begin(part + 1) - begin(part); }

  int64_t total, count;
};

// An array of floats that starts on a cache line, and is uninitialised unless a value is given.
class Scratch {
 public:
  // It aligns the memory itself, since the C library's aligned allocation is several times slower.
  explicit Scratch(int64_t size) : memory_(new float[size + kFloatsPerCacheLine]) {
    const int64_t position = reinterpret_cast<uintptr_t>(memory_.get()) / sizeof(float);
    data_ = memory_.get() + (-position & (kFloatsPerCacheLine - 1));
  }
  Scratch(int64_t size, float value) : Scratch(size) { std::fill_n(data_, size, value); }
  operator float*() const { return data_; }

 private:
  std::unique_ptr<float[]> memory_;
  float* data_;
};

using Offsets = std::vector<int64_t>;

// Returns the offsets 0, stride, 2 stride, ...
inline Offsets Strided(int64_t count, int64_t stride) {
  Offsets offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * stride;
  return offsets;
}

// Returns whether no value is NaN or infinite: those alone have every bit of the exponent set.
inline bool AreFinite(const float* values, int64_t size) {
  constexpr int32_t kExponent = 0x7F800000;
  int32_t largest = 0;
  for (int64_t i = 0; i < size; ++i) {
    int32_t bits;
    std::memcpy(&bits, values + i, sizeof(bits));
    largest = std::max(largest, bits & kExponent);
  }
  return largest != kExponent;
}

// Copies the values, and returns whether they are finite, which it sees while they are in cache.
inline bool CopyAndCheck(const float* from, int64_t size, float* to) {
  bool finite = true;
  for (int64_t first = 0, count; first < size; first += count) {
    count = std::min<int64_t>(size - first, 2048);
    std::memcpy(to + first, from + first, count * sizeof(float));
    finite &= AreFinite(to + first, count);
  }
  return finite;
}

// Runs `AreFinite` on several threads.
inline bool AllFinite(const float* values, int64_t size, const ForEach& for_each) {
  const Partition parts(size, 1 << 17);
  std::atomic<bool> finite{true};
  for_each(parts.count, [&](int64_t part) {
    if (!AreFinite(values + parts.begin(part), parts.size(part))) finite = false;
  });
  return finite;
}

// Sets to[j][i] = from[i][j] for i < rows and j < columns.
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

// Adds rows[i][j] to sum[j] over i < count, in order.
inline void AddRows(int64_t count, int64_t size, const float* rows, float* __restrict sum) {
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t j = 0; j < size; ++j) sum[j] += rows[i * size + j];
  }
}

// Adds from[i][j] to table[rows[i]][j] over i < count, in order.
inline void AddToRows(const float* from, const int32_t* rows, int64_t count, int64_t size,
                      float* table) {
  for (int64_t i = 0; i < count; ++i) AddRows(1, size, from + i * size, table + rows[i] * size);
}

// Scales pixels to floats from 0 to 1.
inline void ToFloats(const uint8_t* pixels, int64_t size, float* __restrict floats) {
  for (int64_t i = 0; i < size; ++i) floats[i] = pixels[i] * (1.f / 255);
}

// Adds the gradient ahead of the ReLU, for `size` outputs, to `delta`.
inline void AddBeforeRelu(const Backward& backward, bool relu, int64_t size,
                          float* __restrict delta) {
  const float *output = backward.output, *gradient = backward.output_gradient;
  if (!relu) return AddRows(1, size, gradient, delta);
  for (int64_t i = 0; i < size; ++i) {
    const float value = gradient[i];
    delta[i] += output[i] <= 0 ? 0 : value;
  }
}

}  // namespace custom_ops::INSTRUCTION_SET
