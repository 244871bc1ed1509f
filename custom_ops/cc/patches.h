// The distinct patches among those that a convolution's kernel covers.
//
// Most of a game's screen is background, so most patches occur again in the batch's other images.
// In a batch of 32 from Pong or Breakout, about an eighth of the first layer's patches are
// distinct, a quarter of the second's and half of the third's. Only those need multiplying.
#pragma once

#include <array>
#include <cstring>

#include "arrays.h"
#include "kernels.h"

namespace custom_ops::INSTRUCTION_SET {

// A batch's patches, numbered position by position and within a position image by image, in slices.
struct Slices {
  static constexpr int64_t kMaxPatches = 256;  // Unfolded, they stay in the second-level cache.

  explicit Slices(const Conv& conv)
      : conv(conv),
        positions(conv.output_height() * conv.output_width()),
        patch(conv.kernel_height * conv.kernel_width * conv.channels),
        stride(Spread(patch)),
        parts(positions * conv.batch, kMaxPatches),
        patches(Strided(kMaxPatches, stride)),
        within_patch(Strided(patch, 1)),
        by_filters(Strided(std::max(patch, kMaxPatches), conv.filters)),
        salts(patch) {
    uint32_t salt = 1;
    for (uint32_t& each : salts) each = salt = salt * 747796405u + 2891336454u;  // Always odd.
  }

  const Conv& conv;
  const int64_t positions, patch, stride;
  const Parts parts;
  const Offsets patches, within_patch, by_filters;
  std::vector<uint32_t> salts;
};

// One slice, unfolded: distinct patch i has the floats values[slices.patches[i] + k].
class DistinctPatches {
 public:
  DistinctPatches(const Slices& slices, int64_t slice)
      : size(slices.parts.size(slice)), values(size * slices.stride), slices_(slices) {
    const Conv& conv = slices.conv;
    if (conv.input) {
      Collect(conv.input, slices.parts.begin(slice), +values, slices.stride);
      return;
    }
    // Pixels are compared as bytes, and only the distinct ones become floats.
    const int64_t words = CeilDiv(slices.patch, sizeof(float));
    Scratch memory(size * words);
    uint8_t* pixels = reinterpret_cast<uint8_t*>(+memory);
    Collect(conv.pixels, slices.parts.begin(slice), pixels, words * sizeof(float));
    for (int64_t i = 0; i < count; ++i, pixels += words * sizeof(float)) {
      ToFloats(pixels, slices.patch, values + slices.patches[i]);
    }
  }

  const int64_t size;
  int64_t count = 0;  // of the distinct ones
  Scratch values;
  // For each of the slice's patches: the distinct one that equals it, and its place in the output.
  std::array<int64_t, Slices::kMaxPatches> distinct, output;

 private:
  typedef uint32_t Word __attribute__((may_alias));

  // Unfolds each patch behind the distinct ones so far, and keeps it if a hash table lacks it.
  template <typename T>
  void Collect(const T* input, int64_t first, T* unfolded, int64_t stride) {
    const Conv& conv = slices_.conv;
    const int64_t words = CeilDiv(slices_.patch * sizeof(T), sizeof(Word));
    const int64_t image_size = conv.height * conv.width * conv.channels;
    const int64_t width = conv.output_width();
    constexpr uint32_t kSlots = 4 * Slices::kMaxPatches;
    std::array<int16_t, kSlots> table;
    std::array<uint32_t, Slices::kMaxPatches> hashes;
    table.fill(-1);

    const auto find_or_add = [&](const T* image, int64_t y, int64_t x) {
      T* patch = unfolded + count * stride;
      Word* word = reinterpret_cast<Word*>(patch);
      word[words - 1] = 0;  // Bytes may not fill it.
      Unfold(image, y, x, patch);

      uint32_t hash = 0;
      for (int64_t k = 0; k < words; ++k) hash += word[k] * slices_.salts[k];
      uint32_t slot = (hash * 2654435761u >> 16) % kSlots;
      const auto equals = [&](int64_t other) {
        return hashes[other] == hash &&
               std::memcmp(unfolded + other * stride, patch, words * sizeof(Word)) == 0;
      };
      while (table[slot] >= 0 && !equals(table[slot])) slot = (slot + 1) % kSlots;
      if (table[slot] < 0) {
        hashes[count] = hash;
        table[slot] = count++;
      }
      return table[slot];
    };

    int64_t image = first % conv.batch, position = first / conv.batch;
    int64_t y = position / width, x = position % width;
    for (int64_t i = 0; i < size; ++i) {
      const T* source = input + image * image_size;
      // Most patches equal the one before them, which shows without unfolding or hashing them.
      const bool repeats = i > 0 && Matches(source, y, x, unfolded + distinct[i - 1] * stride);
      distinct[i] = repeats ? distinct[i - 1] : find_or_add(source, y, x);
      output[i] = (image * slices_.positions + y * width + x) * conv.filters;

      if (++image < conv.batch) continue;
      image = 0;
      if (++x == width) x = 0, ++y;
    }
  }

  // Whether the patch behind output (y, x) is clear of the padding, and equals an unfolded one.
  template <typename T>
  bool Matches(const T* image, int64_t y, int64_t x, const T* patch) const {
    const Conv& conv = slices_.conv;
    const int64_t top = y * conv.stride - conv.pad_top, left = x * conv.stride - conv.pad_left;
    const int64_t from_row = conv.width * conv.channels, to_row = conv.kernel_width * conv.channels;
    constexpr int64_t kBytes = 32;
    typedef uint64_t Bytes __attribute__((vector_size(kBytes), aligned(1), may_alias));
    if (top < 0 || top + conv.kernel_height > conv.height || left < 0 ||
        left + conv.kernel_width > conv.width || to_row * sizeof(T) % kBytes != 0) {
      return false;
    }
    const T* from = image + top * from_row + left * conv.channels;
    Bytes differing = {};
    for (int64_t i = 0; i < conv.kernel_height; ++i, from += from_row, patch += to_row) {
      for (int64_t k = 0; k < to_row; k += kBytes / sizeof(T)) {
        differing |=
            *reinterpret_cast<const Bytes*>(from + k) ^ *reinterpret_cast<const Bytes*>(patch + k);
      }
    }
    return (differing[0] | differing[1] | differing[2] | differing[3]) == 0;
  }

  // Copies out the patch behind output (y, x), with zeros where it lies on the padding.
  template <typename T>
  void Unfold(const T* image, int64_t y, int64_t x, T* patch) const {
    const Conv& conv = slices_.conv;
    const int64_t top = y * conv.stride - conv.pad_top, left = x * conv.stride - conv.pad_left;
    const int64_t first_row = std::max<int64_t>(0, -top);
    const int64_t first_column = std::max<int64_t>(0, -left);
    const int64_t rows = std::min(conv.kernel_height, conv.height - top) - first_row;
    const int64_t columns = std::min(conv.kernel_width, conv.width - left) - first_column;
    if (rows < conv.kernel_height || columns < conv.kernel_width) {
      std::fill_n(patch, slices_.patch, T{});
      if (rows <= 0 || columns <= 0) return;
    }
    const int64_t from_row = conv.width * conv.channels, to_row = conv.kernel_width * conv.channels;
    const T* from = image + (top + first_row) * from_row + (left + first_column) * conv.channels;
    T* to = patch + first_row * to_row + first_column * conv.channels;
    const auto copy = [&](int64_t bytes) {
      for (int64_t i = 0; i < rows; ++i) std::memcpy(to + i * to_row, from + i * from_row, bytes);
    };
    // Eight pixels of four frames are one instruction, if the compiler knows the size.
    const int64_t bytes = columns * conv.channels * sizeof(T);
    bytes == 32 ? copy(32) : copy(bytes);
  }

  const Slices& slices_;
};

}  // namespace custom_ops::INSTRUCTION_SET
