// The convolution and its gradients, as products over the images' patches.
//
// With P [positions, patch] the patches, W [patch, filters] the weights and D the gradient ahead of
// the ReLU:  output = P W,  weights' gradient = P^T D,  patches' gradient = D W^T.
// The batch is taken a tile's rows at a time, so that a group of images skips its zeros together.
#pragma once

#include "arrays.h"
#include "kernels.h"
#include "product.h"

namespace custom_ops::INSTRUCTION_SET {

// A batch cut into groups of images, and their outputs into bands of rows.
struct Bands {
  static constexpr int64_t kFloats = 1 << 15;  // A band's input stays in the second-level cache.

  explicit Bands(const Conv& conv)
      : conv(conv),
        row(conv.padded_width() * conv.channels),
        patch_row(conv.kernel_width * conv.channels),
        patch(conv.kernel_height * patch_row),
        groups(conv.batch, TileRows(conv.filters)),
        rows(conv.output_height(), CeilDiv(kFloats, groups.max_size() * row * conv.stride)),
        // The extra line keeps the images from competing for the same cache sets.
        image(InputRows(rows.max_size()) * row + kFloatsPerCacheLine),
        images(Strided(groups.max_size(), image)),
        by_filters(Strided(std::max(patch, rows.max_size() * conv.output_width()), conv.filters)) {
    for (int64_t y = 0; y < rows.max_size(); ++y) {
      for (int64_t x = 0, width = conv.output_width(); x < width; ++x) {
        corners.push_back((y * row + x * conv.channels) * conv.stride);
      }
    }
    within_patch.resize(patch);
    for (int64_t y = 0; y < conv.kernel_height; ++y) {
      for (int64_t i = 0; i < patch_row; ++i) within_patch[y * patch_row + i] = y * row + i;
    }
  }

  int64_t count() const { return groups.count * rows.count; }
  int64_t InputRows(int64_t outputs) const { return (outputs - 1) * conv.stride + conv.kernel_height; }

  const Conv& conv;
  const int64_t row, patch_row, patch;  // sizes, in floats
  const Parts groups, rows;
  const int64_t image;
  const Offsets images, by_filters;
  Offsets corners, within_patch;  // P[i][k] = input[images[n] + corners[i] + within_patch[k]]
};

// One band's input, padded and in floats.
struct Band {
  Band(const Bands& bands, int64_t index)
      : first_image(bands.groups.begin(index / bands.rows.count)),
        images(bands.groups.size(index / bands.rows.count)),
        first_row(bands.rows.begin(index % bands.rows.count)),
        rows(bands.rows.size(index % bands.rows.count)),
        positions(rows * bands.conv.output_width()),
        size(bands.InputRows(rows) * bands.row),
        input(images * bands.image) {
    const Conv& conv = bands.conv;
    const int64_t left = conv.pad_left * conv.channels, inside = conv.width * conv.channels;
    for (int64_t n = 0; n < images; ++n) {
      for (int64_t i = 0; i < bands.InputRows(rows); ++i) {
        float* to = input + n * bands.image + i * bands.row;
        const int64_t y = first_row * conv.stride + i - conv.pad_top;
        const bool is_padding = y < 0 || y >= conv.height;
        if (is_padding || inside != bands.row) std::fill_n(to, bands.row, 0.f);
        if (is_padding) continue;
        const int64_t from = ((first_image + n) * conv.height + y) * inside;
        if (const uint8_t* pixels = conv.pixels) {
#pragma omp simd
          for (int64_t j = 0; j < inside; ++j) to[left + j] = pixels[from + j] * (1.f / 255);
        } else {
          std::copy_n(conv.input + from, inside, to + left);
        }
      }
    }
  }

  // Where the band starts in the output of its image n.
  int64_t OutputOffset(const Conv& conv, int64_t n) const {
    const int64_t row = (first_image + n) * conv.output_height() + first_row;
    return row * conv.output_width() * conv.filters;
  }

  // The share of the first image's values that are zero.
  float Sparsity() const {
    int32_t zeros = 0;
    for (int64_t i = 0; i < size; ++i) zeros += input[i] == 0;
    return static_cast<float>(zeros) / size;
  }

  const int64_t first_image, images, first_row, rows;
  const int64_t positions, size;  // per image
  Scratch input;
};

inline void ConvForward(const Conv& conv, const float* bias, float* output,
                        const ForEach& for_each) {
  const Bands bands(conv);
  const int64_t image_outputs = conv.output_height() * conv.output_width() * conv.filters;
  for_each(bands.count(), [&](int64_t index) {
    const Band band(bands, index);
    const auto multiply = [&](Product product) {
      product.bias = bias;
      product.relu = conv.relu;
      Multiply(product);
    };

    // With too few images to fill a tile, as in acting, or too few zeros to repay the search,
    // a tile's rows are neighbouring positions, and nothing is skipped.
    if (band.images < 4 || band.Sparsity() < 0.4f) {
      for (int64_t n = 0; n < band.images; ++n) {
        multiply({band.positions, bands.patch, conv.filters,
                  band.input + bands.images[n], bands.corners.data(), bands.within_patch.data(),
                  conv.weights, bands.by_filters.data(),
                  output + band.OutputOffset(conv, n), bands.by_filters.data()});
      }
      return;
    }

    const Active active(band.images, band.size, band.input, bands.image);
    const Offsets output_rows = Strided(band.images, image_outputs);
    Offsets a_depth(bands.patch + Active::kSpare), b_depth(a_depth.size());
    float* band_output = output + band.OutputOffset(conv, 0);
    for (int64_t position = 0; position < band.positions; ++position) {
      int64_t depth = 0;
      for (int64_t y = 0; y < conv.kernel_height; ++y) {
        const int64_t start = bands.corners[position] + y * bands.row;
        depth += active.List(start, start + bands.patch_row, start, y * bands.patch_row,
                             conv.filters, a_depth.data() + depth, b_depth.data() + depth);
      }
      multiply({band.images, depth, conv.filters,
                band.input, bands.images.data(), a_depth.data(),
                conv.weights, b_depth.data(),
                band_output + position * conv.filters, output_rows.data()});
    }
  });
}

// Adds one band's share of the weights' and the bias's gradients to their sums.
inline void AddParameterGradients(const Bands& bands, const Band& band, const Backward& backward,
                                  float* weights_sum, float* bias_sum) {
  const Conv& conv = bands.conv;
  const int64_t outputs = band.positions * conv.filters;
  Scratch delta(band.images * outputs);
  for (int64_t n = 0; n < band.images; ++n) {
    BeforeRelu(backward, conv.relu, band.OutputOffset(conv, n), outputs, delta + n * outputs);
  }
  AddRows(band.images * band.positions, conv.filters, delta, bias_sum);

  // The product for some rows of W, over the `seen` positions that are listed for the first image.
  Offsets a_depth(band.images * band.positions + 1), b_depth(a_depth.size());
  const auto multiply = [&](int64_t first, int64_t rows, int64_t seen) {
    for (int64_t n = 1; n < band.images; ++n) {
      const int64_t image = bands.images[n];
#pragma omp simd
      for (int64_t k = 0; k < seen; ++k) {
        a_depth[n * seen + k] = a_depth[k] + image;
        b_depth[n * seen + k] = b_depth[k] + n * outputs;
      }
    }
    Product product{rows, band.images * seen, conv.filters,
                    band.input, &bands.within_patch[first], a_depth.data(),
                    delta, b_depth.data(),
                    weights_sum + first * conv.filters, bands.by_filters.data()};
    product.accumulate = true;
    Multiply(product);
  };

  // Here a tile's rows are neighbouring values of a patch. They are all zero at once where a screen
  // is black, but seldom behind a ReLU, until its zeros are the rule.
  if (band.Sparsity() < (conv.pixels ? 0.4f : 0.85f)) {
    std::copy_n(bands.corners.data(), band.positions, a_depth.data());
    std::copy_n(bands.by_filters.data(), band.positions, b_depth.data());
    return multiply(0, bands.patch, band.positions);
  }
  const Active active(band.images, band.size, band.input, bands.image);
  for (int64_t first = 0, tile = TileRows(conv.filters); first < bands.patch; first += tile) {
    const int64_t rows = std::min(tile, bands.patch - first);
    const int64_t begin = bands.within_patch[first], end = bands.within_patch[first + rows - 1] + 1;
    int64_t seen = 0;
    for (int64_t position = 0; position < band.positions; ++position) {
      const int64_t corner = bands.corners[position];
      a_depth[seen] = corner;
      b_depth[seen] = position * conv.filters;
      seen += active.Count(corner + begin, corner + end) > 0;
    }
    multiply(first, rows, seen);
  }
}

// The input's gradient for a group of images. Each pixel gathers from the patches that cover it.
// `transposed_weights` is [kernel_height, kernel_width, filters, channels].
inline void InputGradient(const Conv& conv, const Backward& backward, int64_t first_image,
                          int64_t images, const float* transposed_weights) {
  const int64_t height = conv.output_height(), width = conv.output_width();
  const int64_t outputs = height * width * conv.filters, stride = outputs + kFloatsPerCacheLine;
  const int64_t inputs = conv.height * conv.width * conv.channels;
  Scratch delta(images * stride);
  for (int64_t n = 0; n < images; ++n) {
    BeforeRelu(backward, conv.relu, (first_image + n) * outputs, outputs, delta + n * stride);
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
  const Bands bands(conv);
  const int64_t weights = bands.patch * conv.filters, tap = conv.channels * conv.filters;

  // The first tasks each sum the parameters' gradients over their share of the bands.
  constexpr int64_t kMaxSums = 6;
  const Parts shares(bands.count(), CeilDiv(bands.count(), kMaxSums));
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
    for (int64_t index = shares.begin(task); index < shares.begin(task + 1); ++index) {
      AddParameterGradients(bands, Band(bands, index), backward, weights_sum, bias_sum);
    }
  });
  std::fill_n(backward.weights_gradient, weights, 0.f);
  std::fill_n(backward.bias_gradient, conv.filters, 0.f);
  AddRows(shares.count, weights, weights_sums, backward.weights_gradient);
  AddRows(shares.count, conv.filters, bias_sums, backward.bias_gradient);
}

}  // namespace custom_ops::INSTRUCTION_SET
