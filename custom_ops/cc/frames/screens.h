// From two screens of palette indices to one small grey frame. screens.py fills in a Shrink.
#pragma once

#include <cstdint>

// One axis of a resize: output i is the sum over k of weights[i][k] input[sources[i][k]].
struct Axis {
  int64_t inputs, outputs, taps;
  const int32_t* sources;
  const double* weights;
};

struct Shrink {
  Axis rows, columns;
  const uint8_t* palette;    // [256, 3]
  const int32_t* luminance;  // [3]
  double divisor;
};

// If `frame` was made from the screens `before`, only the rows that differ are made again.
// Otherwise `before` is null.
void ShrinkScreens(const Shrink* shrink, const uint8_t* screens, const uint8_t* before,
                   uint8_t* frame);
