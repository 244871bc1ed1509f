// Computes a convolution from one table of distinct rows to the next, and its gradients.
//
// A patch names a row of the input X for each of the kernel's taps t, and its output is
//   bias + sum over t of X[patch[t]] W[t].
// Most of a patch is background too, so each product of a row and a tap is found once and shared.
#pragma once

#include <optional>

#include "arrays.h"
#include "kernels.h"
#include "sparse_product.h"

namespace custom_ops::INSTRUCTION_SET {

// The rows of the input that one tap meets, and the weights that it multiplies them by.
struct Tap {
  Tap(const TableConv& conv, int64_t tap)
      : rows(std::min(conv.rows, conv.count) + 1), place(conv.rows, kNoRow), weights(conv.depth()) {
    int32_t count = 0;
    const int64_t taps = conv.taps(), depth = conv.depth();
    for (int64_t at = tap, end = conv.count * taps; at < end; at += taps) {
      const int32_t row = conv.patches[at];
      if (row == kNoRow) continue;
      const bool is_new = place[row] == kNoRow;  // Without a branch, which could not be foreseen.
      rows[count] = row * depth;
      place[row] += is_new * (count - kNoRow);
      count += is_new;
    }
    rows.resize(count);
    const int64_t run = conv.cell * conv.channels, line = conv.taps_across * run;
    const int64_t corner = tap / conv.taps_across * conv.cell * line + tap % conv.taps_across * run;
    for (int64_t y = 0, k = 0; y < conv.cell; ++y) {
      for (int64_t i = 0; i < run; ++i) weights[k++] = (corner + y * line + i) * conv.filters;
    }
  }

  int64_t size() const { return rows.size(); }

  Offsets rows;                // in the input
  std::vector<int32_t> place;  // of each of the input's rows among those, or kNoRow
  Offsets weights;             // where the filters lie for each of a row's numbers
  std::optional<Scratch> results;
};

constexpr int64_t kRowsPerTask = 256;

inline void TableConvForward(const TableConv& conv, const float* bias, float* output,
                             const ForEach& for_each) {
  const Offsets in_order = Strided(conv.depth(), 1), by_filters = Strided(conv.rows, conv.filters);
  std::vector<std::optional<Tap>> taps(conv.taps());
  for_each(conv.taps(), [&](int64_t number) {
    Tap& tap = taps[number].emplace(conv, number);
    Multiply({tap.size(), conv.depth(), conv.filters,
              conv.input, tap.rows.data(), in_order.data(),
              conv.weights, tap.weights.data(),
              tap.results.emplace(tap.size() * conv.filters), by_filters.data()});
  });

  const Partition parts(conv.count, kRowsPerTask);
  for_each(parts.count, [&](int64_t part) {
    std::vector<const float*> terms(taps.size());
    for (int64_t patch = parts.begin(part); patch < parts.begin(part + 1); ++patch) {
      const int32_t* row = conv.patches + patch * taps.size();
      int64_t count = 0;
      for (const auto& tap : taps) {
        if (*row != kNoRow) terms[count++] = *tap->results + tap->place[*row] * conv.filters;
        ++row;
      }
      SumRows(bias, terms.data(), count, conv.filters, conv.relu, output + patch * conv.filters);
    }
  });
}

// Computes the gradients of the bias, the weights and any input.
// With D the gradient of a tap's products: W[t]'s gradient is X^T D, and X gains D W[t]^T.
inline void TableConvBackward(const TableConv& conv, const Backward& backward,
                              const ForEach& for_each) {
  const int64_t depth = conv.depth(), filters = conv.filters;
  Scratch delta(conv.count * filters, 0.f);
  AddBeforeRelu(backward, conv.relu, conv.count * filters, delta);
  std::fill_n(backward.bias_gradient, filters, 0.f);
  AddRows(conv.count, filters, delta, backward.bias_gradient);

  const Offsets in_order = Strided(std::max(depth, filters), 1);
  const Offsets by_filters = Strided(conv.rows, filters);
  const Offsets by_depth = Strided(std::max(conv.rows, filters), depth);
  std::vector<std::optional<Tap>> taps(conv.taps());
  for_each(conv.taps(), [&](int64_t number) {
    Tap& tap = taps[number].emplace(conv, number);
    Scratch d(tap.size() * filters, 0.f);
    for (int64_t patch = 0; patch < conv.count; ++patch) {
      const int32_t row = conv.patches[patch * taps.size() + number];
      if (row != kNoRow) AddRows(1, filters, delta + patch * filters, d + tap.place[row] * filters);
    }

    constexpr int64_t kRowsInCache = 48;
    for (int64_t first = 0; first == 0 || first < tap.size(); first += kRowsInCache) {
      Product product{depth, std::min(kRowsInCache, tap.size() - first), filters,
                      conv.input, in_order.data(), tap.rows.data() + first,
                      d + first * filters, by_filters.data(),
                      backward.weights_gradient, tap.weights.data()};
      product.accumulate = first > 0;
      Multiply(product);
    }
    if (!backward.input_gradient) return;

    Scratch transposed(filters * depth);
    for (int64_t k = 0, run = conv.cell * conv.channels; k < depth; k += run) {
      Transpose(run, filters, conv.weights + tap.weights[k], filters, transposed + k, depth);
    }
    Multiply({tap.size(), filters, depth,
              d, by_filters.data(), in_order.data(),
              transposed, by_depth.data(),
              tap.results.emplace(tap.size() * depth), by_depth.data()});
  });
  if (!backward.input_gradient) return;

  const Partition parts(conv.rows, kRowsPerTask);
  for_each(parts.count, [&](int64_t part) {
    std::vector<const float*> terms(taps.size());
    for (int64_t row = parts.begin(part); row < parts.begin(part + 1); ++row) {
      int64_t count = 0;
      for (const auto& tap : taps) {
        if (tap->place[row] != kNoRow) terms[count++] = *tap->results + tap->place[row] * depth;
      }
      SumRows(nullptr, terms.data(), count, depth, false, backward.input_gradient + row * depth);
    }
  });
}

}  // namespace custom_ops::INSTRUCTION_SET
