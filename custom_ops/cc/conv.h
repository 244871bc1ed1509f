// The convolution and its gradients, as products over the images' patches.
//
// With P [positions, patch] the patches, W [patch, filters] the weights and D the gradient ahead of
// the ReLU:  output = P W,  weights' gradient = P^T D,  patches' gradient = D W^T.
#pragma once

#include "arrays.h"
#include "kernels.h"
#include "patches.h"
#include "product.h"

namespace custom_ops::INSTRUCTION_SET {

inline void ConvForward(const Conv& conv, const float* bias, float* output,
                        const ForEach& for_each) {
  const Slices slices(conv);
  for_each(slices.parts.count, [&](int64_t slice) {
    const DistinctPatches patches(slices, slice);
    Scratch results(patches.count * conv.filters);
    Product product{patches.count, slices.patch, conv.filters,
                    patches.values, slices.patches.data(), slices.within_patch.data(),
                    conv.weights, slices.by_filters.data(),
                    results, slices.by_filters.data()};
    product.bias = bias;
    product.relu = conv.relu;
    Multiply(product);
    for (int64_t i = 0; i < patches.size; ++i) {
      std::copy_n(results + patches.distinct[i] * conv.filters, conv.filters,
                  output + patches.output[i]);
    }
  });
}

// Adds one slice's share of the weights' and the bias's gradients to their sums.
inline void AddParameterGradients(const Slices& slices, int64_t slice, const Backward& backward,
                                  float* weights_sum, float* bias_sum) {
  const Conv& conv = slices.conv;
  const DistinctPatches patches(slices, slice);
  // Equal patches multiply the sum of their rows of D.
  Scratch delta(patches.count * conv.filters, 0.f);
  for (int64_t i = 0; i < patches.size; ++i) {
    AddBeforeRelu(backward, conv.relu, patches.output[i], conv.filters,
                  delta + patches.distinct[i] * conv.filters);
  }
  AddRows(patches.count, conv.filters, delta, bias_sum);
  Product product{slices.patch, patches.count, conv.filters,
                  patches.values, slices.within_patch.data(), slices.patches.data(),
                  delta, slices.by_filters.data(),
                  weights_sum, slices.by_filters.data()};
  product.accumulate = true;
  Multiply(product);
}

// The input's gradient for a group of images, which skip D's zeros together. Each pixel gathers
// from the patches that cover it.
// `transposed_weights` is [kernel_height, kernel_width, filters, channels].
inline void InputGradient(const Conv& conv, const Backward& backward, int64_t first_image,
                          int64_t images, const float* transposed_weights) {
  const int64_t height = conv.output_height(), width = conv.output_width();
  const int64_t outputs = height * width * conv.filters, stride = outputs + kFloatsPerCacheLine;
  const int64_t inputs = conv.height * conv.width * conv.channels;
  Scratch delta(images * stride, 0.f);
  for (int64_t n = 0; n < images; ++n) {
    AddBeforeRelu(backward, conv.relu, (first_image + n) * outputs, outputs, delta + n * stride);
  }
  const Active active(images, outputs, delta, stride);

  // The outputs along one axis, as [first, last), whose kernels cover a padded coordinate.
  const auto covering = [&](int64_t at, int64_t kernel, int64_t size) {
    const int64_t first = CeilDiv(std::max<int64_t>(0, at - kernel + 1), conv.stride);
    return std::pair(first, std::min(size, at / conv.stride + 1));
  };
  const Offsets delta_rows = Strided(images, stride), gradient_rows = Strided(images, inputs);
  Offsets a_depth(conv.kernel_height * conv.kernel_width * conv.filters + Active::kSpare);
  Offsets b_depth(a_depth.size());
  float* gradient = backward.input_gradient + first_image * inputs;
  for (int64_t y = conv.pad_top; y < conv.pad_top + conv.height; ++y) {
    const auto [top, bottom] = covering(y, conv.kernel_height, height);
    for (int64_t x = conv.pad_left; x < conv.pad_left + conv.width; ++x) {
      const auto [left, right] = covering(x, conv.kernel_width, width);
      int64_t depth = 0;
      for (int64_t i = top; i < bottom; ++i) {
        for (int64_t j = left; j < right; ++j) {
          const int64_t start = (i * width + j) * conv.filters;
          const int64_t tap = (y - i * conv.stride) * conv.kernel_width + x - j * conv.stride;
          depth += active.List(start, start + conv.filters, start, tap * conv.filters,
                               conv.channels, a_depth.data() + depth, b_depth.data() + depth);
        }
      }
      Multiply({images, depth, conv.channels,
                delta, delta_rows.data(), a_depth.data(),
                transposed_weights, b_depth.data(),
                gradient, gradient_rows.data()});
      gradient += conv.channels;
    }
  }
}

inline void ConvBackward(const Conv& conv, const Backward& backward, const ForEach& for_each) {
  const Slices slices(conv);
  const int64_t weights = slices.patch * conv.filters, tap = conv.channels * conv.filters;

  // The first tasks each sum the parameters' gradients over their share of the slices.
  constexpr int64_t kMaxSums = 6;
  const Parts shares(slices.parts.count, CeilDiv(slices.parts.count, kMaxSums));
  Scratch weights_sums(shares.count * weights), bias_sums(shares.count * conv.filters);

  // The others each find the input's gradient for a group of images.
  const Parts groups(backward.input_gradient ? conv.batch : 0, TileRows(conv.channels));
  Scratch transposed_weights(weights);
  for (int64_t at = 0; at < weights && groups.count > 0; at += tap) {
    Transpose(conv.channels, conv.filters, conv.weights + at, conv.filters, transposed_weights + at,
              conv.channels);
  }

  for_each(shares.count + groups.count, [&](int64_t task) {
    if (const int64_t group = task - shares.count; group >= 0) {
      return InputGradient(conv, backward, groups.begin(group), groups.size(group),
                           transposed_weights);
    }
    float *weights_sum = weights_sums + task * weights, *bias_sum = bias_sums + task * conv.filters;
    std::fill_n(weights_sum, weights, 0.f);
    std::fill_n(bias_sum, conv.filters, 0.f);
    for (int64_t slice = shares.begin(task); slice < shares.begin(task + 1); ++slice) {
      AddParameterGradients(slices, slice, backward, weights_sum, bias_sum);
    }
  });
  std::fill_n(backward.weights_gradient, weights, 0.f);
  std::fill_n(backward.bias_gradient, conv.filters, 0.f);
  AddRows(shares.count, weights, weights_sums, backward.weights_gradient);
  AddRows(shares.count, conv.filters, bias_sums, backward.bias_gradient);
}

}  // namespace custom_ops::INSTRUCTION_SET
