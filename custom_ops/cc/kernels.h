// The boundary between the TensorFlow ops and the arithmetic, which knows nothing of TensorFlow.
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

// output = relu(convolution(input, weights) + bias), with the ReLU optional.
struct Conv {
  const float* input;     // [batch, height, width, channels], or null where `pixels` is given
  const uint8_t* pixels;  // the same shape, standing for pixels / 255
  const float* weights;   // [kernel_height, kernel_width, channels, filters]
  int64_t batch, height, width, channels;
  int64_t kernel_height, kernel_width, filters;
  int64_t stride, pad_top, pad_bottom, pad_left, pad_right;
  bool relu;

  int64_t padded_height() const { return pad_top + height + pad_bottom; }
  int64_t padded_width() const { return pad_left + width + pad_right; }
  int64_t output_height() const { return (padded_height() - kernel_height) / stride + 1; }
  int64_t output_width() const { return (padded_width() - kernel_width) / stride + 1; }
};

// output = relu(input weights + bias), with the ReLU optional.
struct Dense {
  const float* input;    // [batch, inputs]
  const float* weights;  // [inputs, units]
  int64_t batch, inputs, units;
  bool relu;
};

// A layer's backward pass. Each gradient is the loss's, and has the shape of what it names.
struct Backward {
  const float* output;
  const float* output_gradient;
  float* input_gradient;  // null for pixels, which have none
  float* weights_gradient;  // A dense layer leaves its factor `delta` here instead: see Outer.
  float* bias_gradient;
};

struct Lstm {
  const float* input;    // [steps, inputs]
  const float* memory;   // [2, units]: c and h before the first step
  const float* weights;  // [inputs + units, 4 units]
  int64_t steps, inputs, units;

  // The forward pass leaves these for the gradients.
  float* cells;   // [steps, units]
  float* gates;   // [steps, 4 units], after their nonlinearities
  float* joined;  // [steps, inputs + units]: what the weights multiplied
};

// The loss's gradients. The backward pass is given the first two, and finds the others.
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
};

// One update of one variable, by its gradient times `scale`. The arrays do not overlap.
struct SharedRMSProp {
  float* weights;
  float* mean_square;
  float learning_rate, decay, epsilon, scale;
};

// Likewise.
struct Adam {
  float *weights, *mean, *mean_square;
  float learning_rate, beta1, beta2, epsilon, scale;
};

// No size may be 0, except a Graves update's and an Outer's batch.
struct Kernels {
  void (*conv)(const Conv&, const float* bias, float* output, const ForEach&);
  void (*conv_backward)(const Conv&, const Backward&, const ForEach&);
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
  void (*adam_by_outer)(const Adam&, const Outer&, const ForEach&);
};

// The kernels for an instruction set, or null if this CPU lacks it. "" asks for the widest.
const Kernels* FindKernels(const std::string& instruction_set);

}  // namespace custom_ops
