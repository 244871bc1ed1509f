// The tuned Adam step as TensorFlow sees it. The arithmetic is in adam.h.
#include <array>
#include <vector>

#include "outer_inputs.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "variables.h"

namespace custom_ops {
namespace {

// TunedApplyAdam takes a gradient. Its twin takes the two factors of a dense layer's.
#define ADAM_OP(name)                                                                      \
  REGISTER_OP(name).Input("var: resource").Input("m: resource").Input("v: resource")       \
      .Input("lr: float").Input("beta1: float").Input("beta2: float")                      \
      .Input("epsilon: float").Input("scale: float")                                       \
      .Attr("instruction_set: string = ''").SetShapeFn(tf::shape_inference::NoOutputs)
ADAM_OP("TunedApplyAdam").Input("grad: float");
ADAM_OP("TunedOuterApplyAdam").Input("input: float").Input("delta: float");

enum Input { kVar, kM, kV, kLr, kBeta1, kBeta2, kEpsilon, kScale, kGrad };
constexpr const char* kNames[] = {"var", "m", "v", "lr", "beta1", "beta2", "epsilon", "scale"};

class ApplyAdamOp : public TunedOp {
 public:
  using TunedOp::TunedOp;

  void Compute(tf::OpKernelContext* context) override {
    const bool factored = context->num_inputs() > kGrad + 1;
    Outer outer;
    tf::TensorShape shape = context->input(kGrad).shape();
    if (factored) OP_REQUIRES_OK(context, ReadOuter(context, kGrad, &outer, &shape));
    for (int input = kLr; input <= kScale; ++input) {
      OP_REQUIRES(context, context->input(input).dims() == 0,
                  Invalid(kNames[input], " must be a scalar"));
    }

    std::array<Variable, 3> variables;
    std::array<tf::mutex*, 3> mutexes;
    for (int input : {kVar, kM, kV}) {
      OP_REQUIRES_OK(context, Find(context, input, kNames[input], variables[input]));
      mutexes[input] = variables[input]->mu();
    }
    std::sort(mutexes.begin(), mutexes.end());  // One order for all rules out a deadlock.
    OP_REQUIRES(context, std::adjacent_find(mutexes.begin(), mutexes.end()) == mutexes.end(),
                Invalid("var, m and v must be three different variables"));
    const tf::mutex_lock first(*mutexes[0]), second(*mutexes[1]), third(*mutexes[2]);

    // A value that was read before this update must not change. The first also moves to huge pages.
    const bool owned = owned_.exchange(true);
    float* data[3];
    for (int input : {kVar, kM, kV}) {
      tf::Tensor& value = *variables[input]->tensor();
      OP_REQUIRES_OK(context, Check(kNames[input], value, shape));
      if (shape.num_elements() == 0) return;
      if (!owned || !value.RefCountIsOne()) OP_REQUIRES_OK(context, Own(value));
      data[input] = value.flat<float>().data();
    }

    const auto scalar = [&](int input) { return context->input(input).scalar<float>()(); };
    const Adam update{data[kVar], data[kM], data[kV], scalar(kLr),
                      scalar(kBeta1), scalar(kBeta2), scalar(kEpsilon), scalar(kScale)};
    if (factored) return kernels_->adam_by_outer(update, outer, SessionThreads(context));
    kernels_->adam_by_array(update, context->input(kGrad).flat<float>().data(),
                            shape.num_elements(), SessionThreads(context));
  }

 private:
  std::atomic<bool> owned_{false};
};

REGISTER_KERNEL_BUILDER(Name("TunedApplyAdam").Device(tf::DEVICE_CPU), ApplyAdamOp);
REGISTER_KERNEL_BUILDER(Name("TunedOuterApplyAdam").Device(tf::DEVICE_CPU), ApplyAdamOp);

}  // namespace
}  // namespace custom_ops
