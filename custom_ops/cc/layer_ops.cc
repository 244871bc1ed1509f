// The tuned layers as TensorFlow sees them. The arithmetic is in conv.h, dense.h and outer.h.
#include <algorithm>
#include <vector>

#include "lstm_ops.h"
#include "outer_inputs.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tuned_op.h"

namespace custom_ops {
namespace {

using tf::shape_inference::DimensionHandle;
using tf::shape_inference::InferenceContext;
using tf::shape_inference::ShapeHandle;

// A backward op takes the forward op's inputs, then its output and that output's gradient.
// In both, a noisy layer's three further inputs come last.
enum Input { kInput, kWeights, kBias, kOutput, kOutputGradient };

struct Window {
  template <typename Context>
  absl::Status Read(Context* context) {
    TF_RETURN_IF_ERROR(context->GetAttr("stride", &stride));
    TF_RETURN_IF_ERROR(context->GetAttr("padding", &padding));
    if (padding.size() == 4 && *std::min_element(padding.begin(), padding.end()) >= 0) {
      return absl::OkStatus();
    }
    return Invalid("padding must be four counts of pixels: top, bottom, left, right");
  }

  int32_t stride;
  std::vector<int32_t> padding;
};

// Checks the ranks, and the two sizes that the weights share with the input and the bias.
absl::Status LayerShapes(InferenceContext* c, int rank, ShapeHandle* input, ShapeHandle* weights) {
  ShapeHandle bias;
  DimensionHandle merged;
  TF_RETURN_IF_ERROR(c->WithRank(c->input(kInput), rank, input));
  TF_RETURN_IF_ERROR(c->WithRank(c->input(kWeights), rank, weights));
  TF_RETURN_IF_ERROR(c->WithRank(c->input(kBias), 1, &bias));
  TF_RETURN_IF_ERROR(c->Merge(c->Dim(*input, -1), c->Dim(*weights, -2), &merged));
  return c->Merge(c->Dim(bias, 0), c->Dim(*weights, -1), &merged);
}

absl::Status DenseShape(InferenceContext* c) {
  ShapeHandle input, weights;
  TF_RETURN_IF_ERROR(LayerShapes(c, 2, &input, &weights));
  c->set_output(0, c->Matrix(c->Dim(input, 0), c->Dim(weights, 1)));
  return absl::OkStatus();
}

absl::Status ConvShape(InferenceContext* c) {
  ShapeHandle input, weights;
  Window window;
  TF_RETURN_IF_ERROR(LayerShapes(c, 4, &input, &weights));
  TF_RETURN_IF_ERROR(window.Read(c));
  DimensionHandle size[2];
  for (int axis = 0; axis < 2; ++axis) {
    // (size + padding - kernel) / stride + 1
    const int64_t padding = int64_t{window.padding[2 * axis]} + window.padding[2 * axis + 1];
    TF_RETURN_IF_ERROR(c->Add(c->Dim(input, axis + 1), padding, &size[axis]));
    TF_RETURN_IF_ERROR(c->Subtract(size[axis], c->Dim(weights, axis), &size[axis]));
    TF_RETURN_IF_ERROR(c->Divide(size[axis], window.stride, /*evenly=*/false, &size[axis]));
    TF_RETURN_IF_ERROR(c->Add(size[axis], 1, &size[axis]));
  }
  c->set_output(0, c->MakeShape({c->Dim(input, 0), size[0], size[1], c->Dim(weights, 3)}));
  return absl::OkStatus();
}

// Pixels have no gradient: an empty vector stands in its place. A dense layer's second result is
// not yet its weights' gradient but `delta`, which has the output's shape.
template <Input Second>
absl::Status BackwardShape(InferenceContext* c) {
  tf::DataType type;
  TF_RETURN_IF_ERROR(c->GetAttr("T", &type));
  c->set_output(kInput, type == tf::DT_UINT8 ? c->Vector(0) : c->input(kInput));
  c->set_output(kWeights, c->input(Second));
  c->set_output(kBias, c->input(kBias));
  return absl::OkStatus();
}

#define LAYER_OP(name)                                                        \
  REGISTER_OP(name).Input("input: T").Input("weights: float").Input("bias: float") \
      .Attr("relu: bool").Attr("instruction_set: string = ''")
#define BACKWARD_OP(name, second)                                       \
  LAYER_OP(name).Input("output: float").Input("output_gradient: float") \
      .Output("input_gradient: float").Output(second ": float").Output("bias_gradient: float")
#define OUTER_OP(name)                                                                      \
  REGISTER_OP(name).Input("input: float").Input("delta: float").Output("output: float")    \
      .Attr("instruction_set: string = ''")
#define NOISE_INPUTS Input("sigma: float").Input("input_noise: float").Input("output_noise: float")
#define CONV_ATTRS Attr("T: {float, uint8}").Attr("stride: int >= 1").Attr("padding: list(int)")

LAYER_OP("TunedConv2D").CONV_ATTRS.Output("output: float").SetShapeFn(ConvShape);
LAYER_OP("TunedDense").Attr("T: {float}").Output("output: float").SetShapeFn(DenseShape);
BACKWARD_OP("TunedConv2DBackward", "weights_gradient").CONV_ATTRS.SetShapeFn(BackwardShape<kWeights>);
BACKWARD_OP("TunedDenseBackward", "delta").Attr("T: {float}").SetShapeFn(BackwardShape<kOutput>);
LAYER_OP("TunedNoisyDense").NOISE_INPUTS.Attr("T: {float}").Output("output: float")
    .SetShapeFn(DenseShape);
BACKWARD_OP("TunedNoisyDenseBackward", "delta").NOISE_INPUTS.Attr("T: {float}")
    .SetShapeFn(BackwardShape<kOutput>);
OUTER_OP("TunedOuterSumOfSquares").SetShapeFn(tf::shape_inference::ScalarShape);
OUTER_OP("TunedOuter").SetShapeFn([](InferenceContext* c) {
  ShapeHandle input, delta;
  TF_RETURN_IF_ERROR(c->WithRank(c->input(0), 2, &input));
  TF_RETURN_IF_ERROR(c->WithRank(c->input(1), 2, &delta));
  c->set_output(0, c->Matrix(c->Dim(input, 1), c->Dim(delta, 1)));
  return absl::OkStatus();
});

// Shapes that were unknown while the graph was built are checked when it runs.
absl::Status CheckShapes(tf::OpKernelContext* context, int rank) {
  const tf::Tensor &input = context->input(kInput), &weights = context->input(kWeights),
                   &bias = context->input(kBias);
  if (input.dims() == rank && weights.dims() == rank && bias.dims() == 1 &&
      weights.NumElements() > 0 && input.dim_size(rank - 1) == weights.dim_size(rank - 2) &&
      bias.dim_size(0) == weights.dim_size(rank - 1)) {
    return absl::OkStatus();
  }
  return Invalid("input ", input.shape().DebugString(), ", weights ", weights.shape().DebugString(),
                 " and bias ", bias.shape().DebugString(), " do not make a layer");
}

// Each layer turns an op's inputs into the arithmetic's description, and the output's shape.
struct DenseLayer {
  using Description = Dense;
  static constexpr auto kForward = &Kernels::dense;
  static constexpr auto kBackward = &Kernels::dense_backward;
  static constexpr int kShapesOfResults[] = {kInput, kOutput, kBias};

  explicit DenseLayer(tf::OpKernelConstruction* context) {
    OP_REQUIRES_OK(context, context->GetAttr("relu", &relu));
  }

  absl::Status Describe(tf::OpKernelContext* context, Dense* dense, tf::TensorShape* output) const {
    TF_RETURN_IF_ERROR(CheckShapes(context, 2));
    const tf::Tensor &input = context->input(kInput), &weights = context->input(kWeights);
    *dense = {input.flat<float>().data(), weights.flat<float>().data(),
              input.dim_size(0), weights.dim_size(0), weights.dim_size(1), relu};
    return tf::TensorShape::BuildTensorShape({dense->batch, dense->units}, output);
  }

  bool relu;
};

struct NoisyDenseLayer : DenseLayer {
  using DenseLayer::DenseLayer;

  absl::Status Describe(tf::OpKernelContext* context, Dense* dense, tf::TensorShape* output) const {
    TF_RETURN_IF_ERROR(DenseLayer::Describe(context, dense, output));
    const int first = context->num_inputs() - 3;
    const tf::Tensor &sigma = context->input(first), &input_noise = context->input(first + 1),
                     &output_noise = context->input(first + 2);
    if (sigma.shape() != context->input(kWeights).shape() ||
        input_noise.shape() != tf::TensorShape({dense->inputs}) ||
        output_noise.shape() != tf::TensorShape({dense->units})) {
      return Invalid("sigma and the noise do not fit the weights ",
                     context->input(kWeights).shape().DebugString());
    }
    dense->sigma = sigma.flat<float>().data();
    dense->input_noise = input_noise.flat<float>().data();
    dense->output_noise = output_noise.flat<float>().data();
    return absl::OkStatus();
  }
};

struct ConvLayer {
  using Description = Conv;
  static constexpr auto kForward = &Kernels::conv;
  static constexpr auto kBackward = &Kernels::conv_backward;
  static constexpr int kShapesOfResults[] = {kInput, kWeights, kBias};

  explicit ConvLayer(tf::OpKernelConstruction* context) {
    OP_REQUIRES_OK(context, context->GetAttr("relu", &relu));
    OP_REQUIRES_OK(context, window.Read(context));
  }

  absl::Status Describe(tf::OpKernelContext* context, Conv* conv, tf::TensorShape* output) const {
    TF_RETURN_IF_ERROR(CheckShapes(context, 4));
    const tf::Tensor &input = context->input(kInput), &weights = context->input(kWeights);
    const bool pixels = input.dtype() == tf::DT_UINT8;
    const auto& padding = window.padding;
    *conv = {{input.dim_size(0), input.dim_size(1), input.dim_size(2), input.dim_size(3),
              weights.dim_size(0), weights.dim_size(1),
              window.stride, padding[0], padding[1], padding[2], padding[3]},
             pixels ? nullptr : input.flat<float>().data(),
             pixels ? input.flat<uint8_t>().data() : nullptr,
             weights.flat<float>().data(), weights.dim_size(3), relu};
    if (!conv->Fit()) {
      return Invalid("weights ", weights.shape().DebugString(), " do not fit in the padded input ",
                     input.shape().DebugString());
    }
    return tf::TensorShape::BuildTensorShape(
        {conv->batch, conv->output_height(), conv->output_width(), conv->filters}, output);
  }

  bool relu;
  Window window;
};

template <typename Layer>
class ForwardOp : public TunedOp {
 public:
  explicit ForwardOp(tf::OpKernelConstruction* context) : TunedOp(context), layer_(context) {}

  void Compute(tf::OpKernelContext* context) override {
    typename Layer::Description layer;
    tf::TensorShape shape;
    tf::Tensor* output;
    OP_REQUIRES_OK(context, layer_.Describe(context, &layer, &shape));
    OP_REQUIRES_OK(context, context->allocate_output(0, shape, &output));
    if (layer.batch == 0) return;
    (kernels_->*Layer::kForward)(layer, context->input(kBias).flat<float>().data(),
                                 output->flat<float>().data(), SessionThreads(context));
  }

 private:
  const Layer layer_;
};

template <typename Layer>
class BackwardOp : public TunedOp {
 public:
  explicit BackwardOp(tf::OpKernelConstruction* context) : TunedOp(context), layer_(context) {}

  void Compute(tf::OpKernelContext* context) override {
    typename Layer::Description layer;
    tf::TensorShape shape;
    OP_REQUIRES_OK(context, layer_.Describe(context, &layer, &shape));
    const tf::Tensor &output = context->input(kOutput), &gradient = context->input(kOutputGradient);
    OP_REQUIRES(context, output.shape() == shape && gradient.shape() == shape,
                Invalid("output and output_gradient must have the shape ", shape.DebugString()));

    float* gradients[3];
    for (int input : {kInput, kWeights, kBias}) {
      const bool pixels = context->input_dtype(input) == tf::DT_UINT8;
      const tf::TensorShape& like = context->input(Layer::kShapesOfResults[input]).shape();
      tf::Tensor* result;
      OP_REQUIRES_OK(context,
                     context->allocate_output(input, pixels ? tf::TensorShape({0}) : like, &result));
      gradients[input] = pixels ? nullptr : result->flat<float>().data();
      if (layer.batch == 0) std::fill_n(gradients[input], result->NumElements(), 0.f);
    }
    if (layer.batch == 0) return;
    const Backward backward{output.flat<float>().data(), gradient.flat<float>().data(),
                            gradients[kInput], gradients[kWeights], gradients[kBias]};
    (kernels_->*Layer::kBackward)(layer, backward, SessionThreads(context));
  }

 private:
  const Layer layer_;
};

template <bool SumOfSquares>
class OuterOp : public TunedOp {
 public:
  using TunedOp::TunedOp;

  void Compute(tf::OpKernelContext* context) override {
    Outer outer;
    tf::TensorShape shape;
    tf::Tensor* output;
    OP_REQUIRES_OK(context, ReadOuter(context, 0, &outer, &shape));
    OP_REQUIRES_OK(context,
                   context->allocate_output(0, SumOfSquares ? tf::TensorShape() : shape, &output));
    float* result = output->flat<float>().data();
    if (!SumOfSquares) return kernels_->outer_write(outer, result, SessionThreads(context));
    *result = kernels_->outer_sum_of_squares(outer, SessionThreads(context));
  }
};

ON_CPU("TunedOuter", OuterOp<false>);
ON_CPU("TunedOuterSumOfSquares", OuterOp<true>);
ON_CPU("TunedConv2D", ForwardOp<ConvLayer>);
ON_CPU("TunedConv2DBackward", BackwardOp<ConvLayer>);
ON_CPU("TunedDense", ForwardOp<DenseLayer>);
ON_CPU("TunedDenseBackward", BackwardOp<DenseLayer>);
ON_CPU("TunedNoisyDense", ForwardOp<NoisyDenseLayer>);
ON_CPU("TunedNoisyDenseBackward", BackwardOp<NoisyDenseLayer>);

}  // namespace
}  // namespace custom_ops
