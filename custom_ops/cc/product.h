// The one matrix product behind both layers and all their gradients.
//
// A is read through two tables of offsets, and C's rows are found through a third. A convolution's
// patches, and the transpose of anything, are then just other tables: nothing is unfolded in memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "arrays.h"

namespace custom_ops::INSTRUCTION_SET {

#if defined(__AVX512F__)
constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kLanes = 4, kRegisters = 32;
#else
constexpr int kLanes = 4, kRegisters = 16;
#endif

// The compiler maps this type to the widest register of the instruction set.
typedef float Vector __attribute__((vector_size(kLanes * sizeof(float)), aligned(4), may_alias));

inline const Vector& At(const float* address) { return *reinterpret_cast<const Vector*>(address); }
inline Vector& At(float* address) { return *reinterpret_cast<Vector*>(address); }

// C[i][j] = sum over k of A[i][k] B[k][j], where
//   A[i][k] = a[a_rows[i] + a_depth[k]],  B[k][j] = b[k * b_stride + j],  C[i][j] = c[c_rows[i] + j].
struct Product {
  int64_t rows, depth, columns;
  const float* a;
  const int64_t *a_rows, *a_depth;
  const float* b;
  int64_t b_stride;
  float* c;
  const int64_t* c_rows;

  bool accumulate = false;      // Add to C, whose rows may then overlap.
  const float* bias = nullptr;  // [columns], added to every row
  bool relu = false;
  // Memory that the caller needs next, fetched into the cache while the multipliers are busy.
  const float *upcoming = nullptr, *upcoming_end = nullptr;
};

// A tile of C stays in registers: three quarters of them, leaving the rest to A and B.
// Each of its rows also takes a general register for a pointer, hence at most 8.
constexpr int kTileVectors = kRegisters / 8;
constexpr int TileRows(int vectors) { return std::min(8, 3 * kRegisters / 4 / vectors); }
constexpr int kFloatsPerCacheLine = 16;
constexpr int64_t kPanelFloats = 4096;  // Half of a 32 kB first-level cache.

// C's tile of Rows x Vectors from row `first` on, with B's rows end to end.
template <int Rows, int Vectors, bool Prefetch>
void MultiplyTile(const Product& p, int64_t first) {
  const float* a[Rows];
  Vector sum[Rows][Vectors];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    a[i] = p.a + p.a_rows[first + i];
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) sum[i][j] = p.bias ? At(p.bias + j * kLanes) : Vector{};
  }

  const float* b = p.b;
  const float* upcoming = p.upcoming;
  for (const int64_t *k = p.a_depth, *end = k + p.depth; k != end; ++k, b += Vectors * kLanes) {
    if constexpr (Prefetch) {
      __builtin_prefetch(upcoming, /*write=*/0, /*into the second-level cache*/ 2);
      upcoming += kFloatsPerCacheLine;
    }
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) sum[i][j] += a[i][*k] * At(b + j * kLanes);
    }
  }

  const bool accumulate = p.accumulate, relu = p.relu;
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    float* c = p.c + p.c_rows[first + i];
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) {
      Vector value = sum[i][j];
      if (accumulate) value += At(c + j * kLanes);
      if (relu) value = value < 0 ? Vector{} : value;  // This way round, a NaN stays a NaN.
      At(c + j * kLanes) = value;
    }
  }
}

// Covers the rows from `first` on with tiles, and what is left with one lower tile.
template <int Rows, int Vectors>
void MultiplyRows(Product& p, int64_t first) {
  for (; first + Rows <= p.rows; first += Rows) {
    if (p.upcoming < p.upcoming_end) {
      MultiplyTile<Rows, Vectors, true>(p, first);
      p.upcoming += std::min(p.depth * kFloatsPerCacheLine, p.upcoming_end - p.upcoming);
    } else {
      MultiplyTile<Rows, Vectors, false>(p, first);
    }
  }
  if constexpr (Rows > 1) MultiplyRows<Rows - 1, Vectors>(p, first);
}

// The columns of C that one tile spans. Consumes them: `p` is left describing the rest.
template <int Vectors>
void MultiplyPanel(Product& p) {
  constexpr int64_t kWidth = Vectors * kLanes, kDepth = kPanelFloats / kWidth;
  Product part = p;
  if (p.b_stride == kWidth) {
    MultiplyRows<TileRows(Vectors), Vectors>(part, 0);
  } else {
    // Rows of B a power of two apart would evict each other from the cache, so gather them.
    alignas(64) float panel[kPanelFloats];
    part.b = panel;
    for (int64_t first = 0; first < p.depth; first += kDepth) {
      part.depth = std::min(kDepth, p.depth - first);
      part.a_depth = p.a_depth + first;
      part.relu = p.relu && first + part.depth == p.depth;
      for (int64_t k = 0; k < part.depth; ++k) {
        for (int64_t j = 0; j < kWidth; j += kLanes) {
          At(panel + k * kWidth + j) = At(p.b + (first + k) * p.b_stride + j);
        }
      }
      MultiplyRows<TileRows(Vectors), Vectors>(part, 0);
      part.accumulate = true;
      part.bias = nullptr;
    }
  }
  p.upcoming = part.upcoming;
  p.columns -= kWidth;
  p.b += kWidth;
  p.c += kWidth;
  if (p.bias) p.bias += kWidth;
}

// Fewer columns than one vector: multiply a zero-padded copy, and keep the columns that exist.
inline void MultiplyRemainder(const Product& p) {
  Scratch b(p.depth * kLanes), c(p.rows * kLanes);
  for (int64_t k = 0; k < p.depth; ++k) {
    At(b + k * kLanes) = Vector{};
    std::copy_n(p.b + k * p.b_stride, p.columns, b + k * kLanes);
  }
  const Offsets c_rows = Strided(p.rows, kLanes);
  Product padded{p.rows, p.depth, kLanes, p.a, p.a_rows, p.a_depth, b, kLanes, c, c_rows.data()};
  MultiplyPanel<1>(padded);
  for (int64_t i = 0; i < p.rows; ++i) {
    float* row = p.c + p.c_rows[i];
    for (int64_t j = 0; j < p.columns; ++j) {
      const float value = c[i * kLanes + j] + (p.bias ? p.bias[j] : 0) + (p.accumulate ? row[j] : 0);
      row[j] = p.relu && value < 0 ? 0 : value;
    }
  }
}

template <int Vectors = kTileVectors>
void Multiply(Product p) {
  while (p.columns >= Vectors * kLanes) MultiplyPanel<Vectors>(p);
  if constexpr (Vectors > 1) {
    Multiply<Vectors / 2>(p);
  } else if (p.columns > 0) {
    MultiplyRemainder(p);
  }
}

}  // namespace custom_ops::INSTRUCTION_SET
