// Registers the ops by which A3C's threads update and copy shared variables, without locks.
#include <algorithm>

#include "optimizer_inputs.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "variables.h"

namespace custom_ops {
namespace {

// Returns a tensor that shares the variable's memory, and keeps it alive with no lock held.
tf::Tensor SharedValue(tf::Var& variable) {
  tf::tf_shared_lock briefly(*variable.mu());  // Only an assignment excludes it.
  return *variable.tensor();
}

// ApplySharedRMSProp takes a gradient. Its twin takes the two factors of a dense layer's.
#define RMSPROP_OP(name)                                                                   \
  REGISTER_OP(name).Input("var: resource").Input("ms: resource").Input("lr: float")        \
      .Input("rho: float").Input("epsilon: float").Input("scale: float")                   \
      .Attr("instruction_set: string = ''").SetShapeFn(tf::shape_inference::NoOutputs)
RMSPROP_OP("ApplySharedRMSProp").Input("grad: float");
RMSPROP_OP("OuterApplySharedRMSProp").Input("input: float").Input("delta: float");

class ApplySharedRMSPropOp : public TunedOp {
 public:
  using TunedOp::TunedOp;

  void Compute(tf::OpKernelContext* context) override {
    OptimizerInputs<float, kVariables, kGrad> inputs(context, kNames);
    OP_REQUIRES_OK(context, inputs.ReadGradientAndScalars(*kernels_));
    tf::Tensor weights, mean_square;
    OP_REQUIRES_OK(context, FindWritable(context, kVar, inputs.shape(), weights));
    OP_REQUIRES_OK(context, FindWritable(context, kMs, inputs.shape(), mean_square));
    if (inputs.size() == 0) return;
    OP_REQUIRES(context, weights.data() != mean_square.data(),
                Invalid("var and ms must be different variables"));

    const SharedRMSProp update{Floats(weights), Floats(mean_square),
                               inputs.scalar(kLr), inputs.scalar(kRho),
                               inputs.scalar(kEpsilon), inputs.scalar(kScale)};
    if (inputs.factored()) {
      return kernels_->rmsprop_by_outer(update, inputs.factors(), SessionThreads(context));
    }
    kernels_->rmsprop_by_array(update, inputs.gradient(), inputs.size(), SessionThreads(context));
  }

 private:
  enum Input { kVar, kMs, kLr, kRho, kEpsilon, kScale, kGrad };
  static constexpr int kVariables = 2;
  static constexpr const char* kNames[] = {"var", "ms", "lr", "rho", "epsilon", "scale"};

  // Finds a variable's memory, which may then be written with no lock held.
  //
  // By default a read shares that memory, so a writer has to lock the variable and copy it. The
  // first update switches the variable to TensorFlow's other mode, in which each read is a copy.
  static absl::Status FindWritable(tf::OpKernelContext* context, int input,
                                   const tf::TensorShape& shape, tf::Tensor& memory) {
    Variable variable;
    TF_RETURN_IF_ERROR(FindVariable(context, input, kNames[input], variable));
    if (!variable->copy_on_read_mode) {
      tf::mutex_lock once(*variable->mu());
      TF_RETURN_IF_ERROR(CheckVariable(kNames[input], *variable->tensor(), shape));
      if (!variable->copy_on_read_mode) TF_RETURN_IF_ERROR(PrepareToWrite(*variable->tensor()));
      variable->copy_on_read_mode = true;
    }
    memory = SharedValue(*variable);
    return CheckVariable(kNames[input], memory, shape);
  }
};

REGISTER_OP("CopyVariable")
    .Input("source: resource")
    .Input("copy: resource")
    .SetShapeFn(tf::shape_inference::NoOutputs);

// Copies the source into the memory that the copy already has. The source's updates go on meanwhile.
class CopyVariableOp : public tf::OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    Variable source, copy;
    OP_REQUIRES_OK(context, FindVariable(context, 0, "source", source));
    const tf::Tensor from = SharedValue(*source);
    OP_REQUIRES_OK(context, CheckVariable("source", from, from.shape()));
    // Like any assignment, this may be the one that initializes the copy.
    const auto create = [](tf::Var** variable) {
      *variable = new tf::Var(tf::DT_FLOAT);
      return absl::OkStatus();
    };
    const auto& handles = context->input(1).flat<tf::ResourceHandle>();
    OP_REQUIRES(context, handles.size() == 1, Invalid("copy must be one variable"));
    OP_REQUIRES_OK(context, tf::LookupOrCreateResource<tf::Var>(context, handles(0), &copy, create));
    tf::mutex_lock lock(*copy->mu());
    tf::Tensor& to = *copy->tensor();
    if (!copy->is_initialized) to = from;
    OP_REQUIRES_OK(context, CheckVariable("copy", to, from.shape()));
    OP_REQUIRES_OK(context, PrepareToWrite(to));
    copy->is_initialized = true;
    if (from.NumElements() == 0) return;
    const bool finite = kernels_->copy_and_check(Floats(from), from.NumElements(), Floats(to));
    VariableBuffer::Of(to)->known_finite = finite && !copy->copy_on_read_mode;
  }

 private:
  const Kernels* const kernels_ = FindKernels("");
};

ON_CPU("ApplySharedRMSProp", ApplySharedRMSPropOp);
ON_CPU("OuterApplySharedRMSProp", ApplySharedRMSPropOp);
ON_CPU("CopyVariable", CopyVariableOp);

}  // namespace
}  // namespace custom_ops
