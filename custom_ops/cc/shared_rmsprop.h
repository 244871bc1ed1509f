// The RMSProp that A3C's threads share (Mnih et al. 2016, equations S2 and S3).
#pragma once

#include <cmath>
#include <cstring>

#include "arrays.h"
#include "kernels.h"

namespace custom_ops::INSTRUCTION_SET {

inline bool AllZero(const float* values, int64_t count) {
  uint32_t any = 0;
  for (int64_t i = 0; i < count; ++i) {
    uint32_t bits;
    std::memcpy(&bits, values + i, sizeof bits);
    any |= bits;
  }
  return any == 0;
}

// Other threads write the same arrays meanwhile. Each float is read and written whole, so a race
// can lose one thread's change to it, and nothing worse: that is Hogwild (Recht et al. 2011).
inline void SharedRMSProp(const SharedRMSPropUpdate& update, int64_t size,
                          const ForEach& for_each) {
  constexpr int64_t kWeightsPerTask = 1 << 16, kBlock = 256;
  for_each(CeilDiv(size, kWeightsPerTask), [&](int64_t task) {
    const SharedRMSPropUpdate u = update;  // A copy, which the loop's stores cannot alias.
    const int64_t last = std::min(size, (task + 1) * kWeightsPerTask);
    for (int64_t begin = task * kWeightsPerTask; begin < last; begin += kBlock) {
      const int64_t end = std::min(last, begin + kBlock);
      // Behind a ReLU, about half of a dense layer's rows have no gradient and so do not move.
      if (AllZero(u.gradient + begin, end - begin)) {
        for (int64_t i = begin; i < end; ++i) u.mean_square[i] *= u.decay;
        continue;
      }
#pragma omp simd
      for (int64_t i = begin; i < end; ++i) {
        const float g = u.scale * u.gradient[i];
        const float v = u.decay * u.mean_square[i] + (1 - u.decay) * g * g;
        u.mean_square[i] = v;
        u.weights[i] -= u.learning_rate * g / std::sqrt(v + u.epsilon);
      }
    }
  });
}

}  // namespace custom_ops::INSTRUCTION_SET
