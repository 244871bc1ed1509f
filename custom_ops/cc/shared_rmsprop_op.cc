// ApplySharedRMSProp: A3C's optimizer step, which threads take at the same time without locks.
#include <algorithm>

#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/resource_mgr.h"
#include "tensorflow/core/framework/resource_var.h"
#include "tensorflow/core/framework/shape_inference.h"
#include "tuned_op.h"

namespace custom_ops {
namespace {

using tf::shape_inference::InferenceContext;
using tf::shape_inference::ShapeHandle;

enum Input { kVar, kMs, kLr, kRho, kEpsilon, kScale, kGrad };
constexpr const char* kNames[] = {"var", "ms", "lr", "rho", "epsilon", "scale"};

REGISTER_OP("ApplySharedRMSProp")
    .Input("var: resource")
    .Input("ms: resource")
    .Input("lr: float")
    .Input("rho: float")
    .Input("epsilon: float")
    .Input("scale: float")
    .Input("grad: float")
    .Attr("instruction_set: string = ''")
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle shape = c->input(kGrad), scalar;
      for (int input : {kVar, kMs}) {
        const auto* held = c->input_handle_shapes_and_types(input);
        if (held && !held->empty()) TF_RETURN_IF_ERROR(c->Merge(shape, held->front().shape, &shape));
      }
      for (int input = kLr; input <= kScale; ++input) {
        TF_RETURN_IF_ERROR(c->WithRank(c->input(input), 0, &scalar));
      }
      return absl::OkStatus();
    });

class ApplySharedRMSPropOp : public TunedOp {
 public:
  using TunedOp::TunedOp;

  void Compute(tf::OpKernelContext* context) override {
    tf::Tensor weights, mean_square;
    OP_REQUIRES_OK(context, Buffer(context, kVar, weights));
    OP_REQUIRES_OK(context, Buffer(context, kMs, mean_square));
    const tf::Tensor& gradient = context->input(kGrad);
    if (gradient.NumElements() == 0) return;
    OP_REQUIRES(context, weights.data() != mean_square.data(),
                Invalid("var and ms must be different variables"));
    for (int input = kLr; input <= kScale; ++input) {
      OP_REQUIRES(context, context->input(input).dims() == 0,
                  Invalid(kNames[input], " must be a scalar"));
    }

    const auto scalar = [&](int input) { return context->input(input).scalar<float>()(); };
    kernels_->shared_rmsprop(
        {weights.flat<float>().data(), mean_square.flat<float>().data(),
         gradient.flat<float>().data(), scalar(kLr), scalar(kRho), scalar(kEpsilon), scalar(kScale)},
        gradient.NumElements(), SessionThreads(context));
  }

 private:
  // A variable's own memory, to be written with no lock held. `buffer` keeps it alive.
  //
  // By default a read shares that memory, so a writer has to lock the variable and copy it. The
  // first update switches the variable to TensorFlow's other mode, in which each read is a copy.
  static absl::Status Buffer(tf::OpKernelContext* context, int input, tf::Tensor& buffer) {
    const auto& handles = context->input(input).flat<tf::ResourceHandle>();
    if (handles.size() != 1) return Invalid(kNames[input], " must be one variable");
    tf::core::RefCountPtr<tf::Var> variable;
    if (!tf::LookupResource(context, handles(0), &variable).ok() || !variable->is_initialized) {
      return absl::FailedPreconditionError(absl::StrCat(
          kNames[input], " is uninitialized: run the variables' initializer after minimize()"));
    }
    if (variable->tensor()->dtype() != tf::DT_FLOAT) return Invalid(kNames[input], " must be float");

    if (!variable->copy_on_read_mode) {
      tf::mutex_lock once(*variable->mu());
      if (!variable->copy_on_read_mode) {
        tf::Tensor &value = *variable->tensor(), own;
        TF_RETURN_IF_ERROR(context->allocate_temp(tf::DT_FLOAT, value.shape(), &own));
        std::copy_n(value.flat<float>().data(), value.NumElements(), own.flat<float>().data());
        value = own;
        variable->copy_on_read_mode = true;
      }
    }

    tf::tf_shared_lock briefly(*variable->mu());  // Only an assignment excludes it.
    buffer = *variable->tensor();
    const tf::TensorShape& shape = context->input(kGrad).shape();
    if (buffer.shape() == shape) return absl::OkStatus();
    return Invalid(kNames[input], " and grad must have the same shape, not ",
                   buffer.shape().DebugString(), " and ", shape.DebugString());
  }
};

REGISTER_KERNEL_BUILDER(Name("ApplySharedRMSProp").Device(tf::DEVICE_CPU), ApplySharedRMSPropOp);

}  // namespace
}  // namespace custom_ops
