// The convolution and its gradients, as products over the image's patches.
//
// With P [positions, patch] the patches, W [patch, filters] the weights and D the gradient ahead of
// the ReLU:  output = P W,  weights' gradient = P^T D,  patches' gradient = D W^T.
#pragma once

#include "arrays.h"
#include "kernels.h"
#include "product.h"

namespace custom_ops::INSTRUCTION_SET {

// A chunk of the batch: a few padded float images, small enough for the second-level cache.
struct Chunk {
  explicit Chunk(const Conv& conv)
      : conv(conv),
        row(conv.padded_width() * conv.channels),
        image(conv.padded_height() * row),
        patch_row(conv.kernel_width * conv.channels),
        patch(conv.kernel_height * patch_row),
        positions(conv.output_height() * conv.output_width()),
        images(std::min(conv.batch, std::clamp<int64_t>(256 / positions, 1, 4))),
        output_rows(Strided(images * positions, conv.filters)) {
    corners.reserve(images * positions);
    for (int64_t n = 0; n < images; ++n) {
      for (int64_t y = 0; y < conv.output_height(); ++y) {
        for (int64_t x = 0, width = conv.output_width(); x < width; ++x) {
          corners.push_back(n * image + (y * row + x * conv.channels) * conv.stride);
        }
      }
    }
    within_patch.resize(patch);
    for (int64_t y = 0; y < conv.kernel_height; ++y) {
      for (int64_t i = 0; i < patch_row; ++i) within_patch[y * patch_row + i] = y * row + i;
    }
  }

  // Calls visit(offset in the input, offset in the chunk, size) for each row of `count` images.
  template <typename Visit>
  void ForEachRow(int64_t first, int64_t count, Visit visit) const {
    const int64_t size = conv.width * conv.channels;
    for (int64_t n = 0; n < count; ++n) {
      for (int64_t y = 0; y < conv.height; ++y) {
        visit(((first + n) * conv.height + y) * size,
              n * image + (conv.pad_top + y) * row + conv.pad_left * conv.channels, size);
      }
    }
  }

  void Load(int64_t first, int64_t count, float* padded) const {
    if (image != conv.height * conv.width * conv.channels) std::fill_n(padded, count * image, 0.f);
    ForEachRow(first, count, [&](int64_t from, int64_t to, int64_t size) {
      if (conv.pixels) {
        const uint8_t* pixels = conv.pixels + from;
#pragma omp simd
        for (int64_t i = 0; i < size; ++i) padded[to + i] = pixels[i] * (1.f / 255);
      } else {
        std::copy_n(conv.input + from, size, padded + to);
      }
    });
  }

  const Conv& conv;
  const int64_t row, image, patch_row, patch;  // sizes, in floats
  const int64_t positions;                     // per image
  const int64_t images;
  const Offsets output_rows;
  Offsets corners, within_patch;  // P[i][k] = padded[corners[i] + within_patch[k]]
};

inline void ConvForward(const Conv& conv, const float* bias, float* output,
                        const ForEach& for_each) {
  const Chunk chunk(conv);
  for_each(CeilDiv(conv.batch, chunk.images), [&](int64_t task) {
    const int64_t first = task * chunk.images, count = std::min(chunk.images, conv.batch - first);
    Scratch padded(count * chunk.image);
    chunk.Load(first, count, padded);
    Product product{count * chunk.positions, chunk.patch, conv.filters,
                    padded, chunk.corners.data(), chunk.within_patch.data(),
                    conv.weights, conv.filters,
                    output + first * chunk.positions * conv.filters, chunk.output_rows.data()};
    product.bias = bias;
    product.relu = conv.relu;
    Multiply(product);
  });
}

// Adds each patch's gradient, D W^T, onto the pixels that it covers, one row of the kernel at a time.
inline void ConvInputGradient(const Chunk& chunk, int64_t first, int64_t count, const float* delta,
                              const float* transposed_weights, float* padded, float* gradient) {
  const Conv& conv = chunk.conv;
  const Offsets filters = Strided(conv.filters, 1);
  std::fill_n(padded, count * chunk.image, 0.f);
  for (int64_t y = 0; y < conv.kernel_height; ++y) {
    Product product{count * chunk.positions, conv.filters, chunk.patch_row,
                    delta, chunk.output_rows.data(), filters.data(),
                    transposed_weights + y * chunk.patch_row, chunk.patch,
                    padded + y * chunk.row, chunk.corners.data()};
    product.accumulate = true;
    Multiply(product);
  }
  chunk.ForEachRow(first, count, [&](int64_t to, int64_t from, int64_t size) {
    std::copy_n(padded + from, size, gradient + to);
  });
}

inline void ConvBackward(const Conv& conv, const Backward& backward, const ForEach& for_each) {
  const Chunk chunk(conv);
  const int64_t weights = chunk.patch * conv.filters;
  const Offsets weight_rows = Strided(chunk.patch, conv.filters);
  Scratch transposed_weights(backward.input_gradient ? weights : 0);
  if (backward.input_gradient) {
    Transpose(chunk.patch, conv.filters, conv.weights, conv.filters, transposed_weights, chunk.patch);
  }

  // Each task sums the parameters' gradients over its share of the batch.
  constexpr int64_t kMaxTasks = 8;
  const int64_t share = std::max(chunk.images, CeilDiv(conv.batch, kMaxTasks));
  const int64_t tasks = CeilDiv(conv.batch, share);
  Scratch weights_sums(tasks * weights), bias_sums(tasks * conv.filters);
  std::fill_n(+bias_sums, tasks * conv.filters, 0.f);
  for_each(tasks, [&](int64_t task) {
    Scratch padded(chunk.images * chunk.image), delta(chunk.images * chunk.positions * conv.filters);
    const int64_t begin = task * share, end = std::min(conv.batch, begin + share);
    for (int64_t first = begin; first < end; first += chunk.images) {
      const int64_t count = std::min(chunk.images, end - first), rows = count * chunk.positions;
      BeforeRelu(backward, conv.relu, first * chunk.positions * conv.filters, rows * conv.filters,
                 delta);
      AddRows(rows, conv.filters, delta, bias_sums + task * conv.filters);

      chunk.Load(first, count, padded);
      Product product{chunk.patch, rows, conv.filters,
                      padded, chunk.within_patch.data(), chunk.corners.data(),
                      delta, conv.filters,
                      weights_sums + task * weights, weight_rows.data()};
      product.accumulate = first > begin;
      Multiply(product);

      if (backward.input_gradient) {
        ConvInputGradient(chunk, first, count, delta, transposed_weights, padded,
                          backward.input_gradient);
      }
    }
  });
  std::fill_n(backward.weights_gradient, weights, 0.f);
  std::fill_n(backward.bias_gradient, conv.filters, 0.f);
  AddRows(tasks, weights, weights_sums, backward.weights_gradient);
  AddRows(tasks, conv.filters, bias_sums, backward.bias_gradient);
}

}  // namespace custom_ops::INSTRUCTION_SET
