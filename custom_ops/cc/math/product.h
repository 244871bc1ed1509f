// Computes the matrix product behind the layers and all their gradients.
//
// Its operands are read through tables of offsets. A transpose, or a sum without its zero terms,
// is then just another table: nothing is moved in memory.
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

// These pass vectors by value: clang takes any vector behind a reference to be aligned.
inline Vector Load(const float* address) { return *reinterpret_cast<const Vector*>(address); }
inline void Store(float* address, Vector value) { *reinterpret_cast<Vector*>(address) = value; }

// Sets sum = relu(start + the `count` rows), with the ReLU optional, and a null `start` for zeros.
template <int Vectors = 8>
void SumRows(const float* start, const float* const* rows, int64_t count, int64_t size, bool relu,
             float* sum, int64_t j = 0) {
  if constexpr (Vectors > 0) {
    for (; j + Vectors * kLanes <= size; j += Vectors * kLanes) {
      Vector values[Vectors];
      for (int v = 0; v < Vectors; ++v) values[v] = start ? Load(start + j + v * kLanes) : Vector{};
      for (int64_t i = 0; i < count; ++i) {
        for (int v = 0; v < Vectors; ++v) values[v] += Load(rows[i] + j + v * kLanes);
      }
      for (int v = 0; v < Vectors; ++v) {
        Store(sum + j + v * kLanes, relu ? (values[v] < 0 ? Vector{} : values[v]) : values[v]);
      }
    }
    if (j < size) SumRows<Vectors / 2>(start, rows, count, size, relu, sum, j);
  } else {
    for (; j < size; ++j) {
      float value = start ? start[j] : 0;
      for (int64_t i = 0; i < count; ++i) value += rows[i][j];
      sum[j] = relu && value < 0 ? 0 : value;
    }
  }
}

// A plan for fetching the caller's next operands into the cache while the multipliers are busy.
// Each of `rounds` rounds fetches start[offsets[k]] for every k of the product, and moves `start`
// on. So it does with `second`, if there is one.
struct PrefetchPlan {
  const float* start;
  const int64_t* offsets;
  int64_t step, rounds;
  const float* second = nullptr;

  // Inlined by force, or g++ finds that the call has no effect and drops it.
  [[gnu::always_inline]] void Fetch(int64_t k) const {
    __builtin_prefetch(start + offsets[k], /*write=*/0, /*locality=*/2);
    if (second) __builtin_prefetch(second + offsets[k], 0, 2);
  }

  void EndRound() {
    start += step, --rounds;
    if (second) second += step;
  }
};

// A product that sets C[i][j] = sum over k of A[i][k] B[k][j], where
//   A[i][k] = a[a_rows[i] + a_depth[k]],  B[k][j] = b[b_depth[k] + j],  C[i][j] = c[c_rows[i] + j].
struct Product {
  int64_t rows, depth, columns;
  const float* a;
  const int64_t *a_rows, *a_depth;
  const float* b;
  const int64_t* b_depth;
  float* c;
  const int64_t* c_rows;

  bool accumulate = false;  // Add to C.

  PrefetchPlan upcoming = {};
};

// A tile of C stays in registers: three quarters of them, leaving the rest to A and B.
// Each of its rows also takes a general register for a pointer, hence at most 8.
constexpr int kTileVectors = kRegisters / 8;
constexpr int TileRows(int64_t columns) { return columns >= kTileVectors * kLanes ? 6 : 8; }

// Computes C's tile of Rows x Vectors from row `first` on.
template <int Rows, int Vectors, bool Prefetch>
void MultiplyTile(const Product& p, int64_t first) {
  const float* a[Rows];
  Vector sum[Rows][Vectors];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    a[i] = p.a + p.a_rows[first + i];
    asm("" : "+r"(a[i]));  // Or the compiler adds up each address anew in the loop below.
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) sum[i][j] = Vector{};
  }

#pragma GCC unroll 2
  for (int64_t k = 0; k < p.depth; ++k) {
    if constexpr (Prefetch) p.upcoming.Fetch(k);
    const float* b = p.b + p.b_depth[k];
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) sum[i][j] += a[i][p.a_depth[k]] * Load(b + j * kLanes);
    }
  }

  const bool accumulate = p.accumulate;
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    float* c = p.c + p.c_rows[first + i];
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) {
      Vector value = sum[i][j];
      if (accumulate) value += Load(c + j * kLanes);
      Store(c + j * kLanes, value);
    }
  }
}

// Covers the rows from `first` on with tiles, and what is left with one lower tile.
template <int Rows, int Vectors>
void MultiplyRows(Product& p, int64_t first) {
  for (; first + Rows <= p.rows; first += Rows) {
    if (p.upcoming.rounds > 0) {
      MultiplyTile<Rows, Vectors, true>(p, first);
      p.upcoming.EndRound();
    } else {
      MultiplyTile<Rows, Vectors, false>(p, first);
    }
  }
  if constexpr (Rows > 1) {
    if (first < p.rows) MultiplyRows<Rows - 1, Vectors>(p, first);
  }
}

// Multiplies fewer columns than one vector holds, by way of a copy that is padded with zeros.
inline void MultiplyRemainder(const Product& p) {
  Scratch b(p.depth * kLanes), c(p.rows * kLanes);
  for (int64_t k = 0; k < p.depth; ++k) {
    Store(b + k * kLanes, Vector{});
    std::copy_n(p.b + p.b_depth[k], p.columns, b + k * kLanes);
  }
  const Offsets packed = Strided(std::max(p.rows, p.depth), kLanes);
  Product padded{p.rows, p.depth, kLanes,
                 p.a, p.a_rows, p.a_depth,
                 b, packed.data(),
                 c, packed.data()};
  MultiplyRows<TileRows(kLanes), 1>(padded, 0);
  for (int64_t i = 0; i < p.rows; ++i) {
    float* row = p.c + p.c_rows[i];
    for (int64_t j = 0; j < p.columns; ++j) {
      row[j] = c[i * kLanes + j] + (p.accumulate ? row[j] : 0);
    }
  }
}

// Computes the product with every term. The layers call `Multiply`, in sparse_product.h.
template <int Vectors = kTileVectors>
void MultiplyDensely(Product p) {
  constexpr int64_t kWidth = Vectors * kLanes;
  for (; p.columns >= kWidth; p.columns -= kWidth, p.b += kWidth, p.c += kWidth) {
    MultiplyRows<TileRows(kWidth), Vectors>(p, 0);
  }
  if constexpr (Vectors > 1) {
    MultiplyDensely<Vectors / 2>(p);
  } else if (p.columns > 0) {
    MultiplyRemainder(p);
  }
}

}  // namespace custom_ops::INSTRUCTION_SET
