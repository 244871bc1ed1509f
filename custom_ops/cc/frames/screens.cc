#include "screens.h"

#include <algorithm>
#include <cstring>
#include <vector>

// All sums are of whole numbers, which doubles hold exactly, so their order does not matter.
void ShrinkScreens(const Shrink* shrink, const uint8_t* screens, const uint8_t* before,
                   uint8_t* frame) {
  const Axis &rows = shrink->rows, &columns = shrink->columns;
  const int64_t width = columns.inputs, narrow = columns.outputs;
  std::vector<double> memory(width + narrow + rows.taps * narrow);
  double *grey = memory.data(), *sum = grey + width, *narrowed = sum + narrow;

  const uint8_t* other = screens + rows.inputs * width;
  const auto are_equal = [&](const uint8_t* a, const uint8_t* b) {  // A row of both screens.
    return std::memcmp(a, b, width) == 0 &&
           std::memcmp(a + rows.inputs * width, b + rows.inputs * width, width) == 0;
  };
  std::vector<int32_t> changed(rows.inputs), held(rows.taps, -1);
  for (int64_t y = 0; y < rows.inputs; ++y) {
    changed[y] = !before || !are_equal(screens + y * width, before + y * width);
  }

  // A row, in grey and at the frame's width. The latest few are kept, and most repeat the last.
  int64_t made = 0;
  const auto narrow_row = [&](int32_t y) {
    const int64_t found = std::find(held.begin(), held.end(), y) - held.begin();
    if (found < rows.taps) return narrowed + found * narrow;
    const int64_t last = (made - 1) % rows.taps;
    if (made && are_equal(screens + y * width, screens + held[last] * width)) {
      return narrowed + last * narrow;
    }
    const uint8_t *a = screens + y * width, *b = other + y * width;
    for (int64_t x = 0; x < width; ++x) {
      if (x > 0 && a[x] == a[x - 1] && b[x] == b[x - 1]) {
        grey[x] = grey[x - 1];
        continue;
      }
      const uint8_t *one = shrink->palette + 3 * a[x], *two = shrink->palette + 3 * b[x];
      int32_t value = 0;
      for (int c = 0; c < 3; ++c) value += shrink->luminance[c] * std::max(one[c], two[c]);
      grey[x] = value;
    }
    const int64_t slot = made++ % rows.taps;
    held[slot] = y;
    for (int64_t x = 0; x < narrow; ++x) {
      double value = 0;
      for (int64_t k = x * columns.taps; k < (x + 1) * columns.taps; ++k) {
        value += columns.weights[k] * grey[columns.sources[k]];
      }
      narrowed[slot * narrow + x] = value;
    }
    return narrowed + slot * narrow;
  };

  for (int64_t y = 0; y < rows.outputs; ++y, frame += narrow) {
    const int32_t* sources = rows.sources + y * rows.taps;
    if (std::none_of(sources, sources + rows.taps, [&](int32_t at) { return changed[at]; })) continue;
    std::fill_n(sum, narrow, 0.);
    for (int64_t k = y * rows.taps; k < (y + 1) * rows.taps; ++k) {
      const double *row = narrow_row(rows.sources[k]), weight = rows.weights[k];
      for (int64_t x = 0; x < narrow; ++x) sum[x] += weight * row[x];
    }
    const double divisor = shrink->divisor;
    for (int64_t x = 0; x < narrow; ++x) frame[x] = static_cast<int32_t>(sum[x] / divisor);
  }
}
