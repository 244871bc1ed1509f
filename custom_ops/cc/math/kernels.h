// Declares all that the TensorFlow ops call in the arithmetic, which knows nothing of TensorFlow.
//
// The arithmetic is compiled once for each instruction set, into the namespace INSTRUCTION_SET,
// and chosen when an op is created. One library therefore serves every CPU of its architecture.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "rmsprop_graves.h"

namespace custom_ops {

// Runs task(0) to task(count - 1), on any threads and in any order, and waits for them.
// Tasks are cut by the shapes alone, so results do not depend on the number of threads.
using ForEach = std::function<void(int64_t count, const std::function<void(int64_t)>& task)>;

// The positions that a convolution's kernel takes as it moves over a batch of padded images.
struct Windows {
  int64_t batch, height, width, channels;
  int64_t kernel_height, kernel_width;
  int64_t stride, pad_top, pad_bottom, pad_left, pad_right;

  int64_t padded_height() const { return pad_top + height + pad_bottom; }
  int64_t padded_width() const { return pad_left + width + pad_right; }
  int64_t output_height() const { return (padded_height() - kernel_height) / stride + 1; }
  int64_t output_width() const { return (padded_width() - kernel_width) / stride + 1; }
  int64_t count() const { return batch * output_height() * output_width(); }
  bool Fit() const {
    return height > 0 && width > 0 && channels > 0 && kernel_height <= padded_height() &&
           kernel_width <= padded_width();
  }
};

constexpr int32_t kNoRow = -1;  // Stands for padding, in place of a row's number.

// A layer that computes relu(convolution(input, weights) + bias) for distinct patches of distinct
// rows. The ReLU is optional. A row holds a square cell of an image.
struct TableConv {
  const float* input;      // [rows, cell, cell, channels]
  const int32_t* patches;  // [count, taps_down, taps_across]: numbers of rows
  const float* weights;    // [taps_down cell, taps_across cell, channels, filters]
  int64_t rows, count, taps_down, taps_across, cell, channels, filters;
  bool relu;

  int64_t taps() const { return taps_down * taps_across; }
  int64_t depth() const { return cell * cell * channels; }
};

// A layer that computes relu(input weights + bias), with the ReLU optional.
struct Dense {
  const float* input;    // [batch, inputs]
  const float* weights;  // [inputs, units]
  int64_t batch, inputs, units;
  bool relu;
  bool finite;  // Whether the weights and any noise are. Only then may a sum leave out its zeros.

  // If given, weights[i][j] gains sigma[i][j] input_noise[i] output_noise[j].
  const float *sigma = nullptr, *input_noise = nullptr, *output_noise = nullptr;
};

// The arrays that a layer's backward pass reads and writes. Each gradient is the loss's, and has
// the shape of what it names.
struct Backward {
  const float* output;
  const float* output_gradient;
  float* input_gradient;  // null for pixels, which have none
  float* weights_gradient;  // A dense layer leaves its factor `delta` here instead: see Outer.
  float* bias_gradient;
};

// An LSTM layer that runs over one sequence.
struct Lstm {
  const float* input;    // [steps, inputs]
  const float* memory;   // [2, units]: c and h before the first step
  const float* weights;  // [inputs + units, 4 units]
  int64_t steps, inputs, units;
  bool finite;  // As in Dense.

  // The forward pass leaves these for the gradients.
  float* cells;   // [steps, units]
  float* gates;   // [steps, 4 units], after their nonlinearities
  float* joined;  // [steps, inputs + units]: what the weights multiplied
};

// The loss's gradients, of which an LSTM's backward pass is given two and finds the others.
struct LstmGradients {
  const float *output, *cells;
  float *input, *memory;
  float* delta;  // [steps, 4 units]: of the gates, ahead of their nonlinearities
  float* bias;
};

// A dense layer's weights' gradient, input^T delta, left as its factors.
struct Outer {
  const float* input;  // [batch, inputs]
  const float* delta;  // [batch, units]: the gradient ahead of the ReLU
  int64_t batch, inputs, units;
  bool finite;  // Whether delta is. Only then does an input of zero give a row of zeros.
};

// An RMSProp update that moves one variable by its gradient times `scale`. No arrays overlap.
struct SharedRMSProp {
  float* weights;
  float* mean_square;
  float learning_rate, decay, epsilon, scale;
};

// An Adam update that moves one variable by its gradient times `scale`. No arrays overlap.
struct Adam {
  float *weights, *mean, *mean_square;
  float learning_rate, beta1, beta2, epsilon, scale;
};

// The functions that one instruction set provides.
// No size may be 0, except an array's, an Outer's batch, and the length of a table.
struct Kernels {
  bool (*all_finite)(const float* values, int64_t size, const ForEach&);
  bool (*copy_and_check)(const float* from, int64_t size, float* to);
  void (*dense)(const Dense&, const float* bias, float* output, const ForEach&);
  void (*dense_backward)(const Dense&, const Backward&, const ForEach&);
  void (*graves_float)(const GravesUpdate<float>&, int64_t size, const ForEach&);
  void (*graves_double)(const GravesUpdate<double>&, int64_t size, const ForEach&);
  void (*lstm)(const Lstm&, const float* bias, float* output, const ForEach&);
  void (*lstm_backward)(const Lstm&, const LstmGradients&, const ForEach&);
  void (*outer_write)(const Outer&, float* gradient, const ForEach&);
  float (*outer_sum_of_squares)(const Outer&, const ForEach&);
  void (*rmsprop_by_array)(const SharedRMSProp&, const float* gradient, int64_t size,
                           const ForEach&);
  void (*rmsprop_by_outer)(const SharedRMSProp&, const Outer&, const ForEach&);
  void (*adam_by_array)(const Adam&, const float* gradient, int64_t size, const ForEach&);
  // These two also say whether the new weights are finite, which they see while those are in cache.
  bool (*adam_by_outer)(const Adam&, const Outer&, const ForEach&);
  bool (*graves_by_outer)(const GravesUpdate<float>&, const Outer&, const ForEach&);

  // Both return how many windows are distinct. They need room for all.
  int64_t (*distinct_cells)(const Windows&, const uint8_t* pixels, uint8_t* cells, int32_t* map);
  int64_t (*distinct_patches)(const Windows&, const int32_t* rows, int32_t* patches, int32_t* map);
  void (*to_floats)(const uint8_t* pixels, int64_t size, float* floats);
  void (*table_conv)(const TableConv&, const float* bias, float* output, const ForEach&);
  void (*table_conv_backward)(const TableConv&, const Backward&, const ForEach&);
  void (*add_to_rows)(const float* from, const int32_t* rows, int64_t count, int64_t size,
                      float* table);
};

// Returns an instruction set's kernels, or null if this CPU lacks it. "" asks for the widest.
const Kernels* FindKernels(const std::string& instruction_set);

}  // namespace custom_ops
