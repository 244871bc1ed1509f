// What the ops that write resource variables in place have in common.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "tensorflow/core/framework/resource_mgr.h"
#include "tensorflow/core/framework/resource_var.h"
#include "tuned_op.h"

namespace custom_ops {

// Every step walks megabytes of weights. On 4 KiB pages, much of that time goes on finding them.
class HugePages : public tf::Allocator {
 public:
  std::string Name() override { return "huge_pages"; }
  void DeallocateRaw(void* memory) override { std::free(memory); }

  void* AllocateRaw(size_t alignment, size_t bytes) override {
    constexpr size_t kPage = 2 << 20;
    if (bytes >= kPage / 2) alignment = kPage;
    bytes = (bytes + alignment - 1) / alignment * alignment;
    void* memory = std::aligned_alloc(alignment, bytes);
#ifdef MADV_HUGEPAGE
    if (memory && alignment == kPage) madvise(memory, bytes, MADV_HUGEPAGE);  // Only a hint.
#endif
    return memory;
  }
};

using Variable = tf::core::RefCountPtr<tf::Var>;

inline absl::Status Find(tf::OpKernelContext* context, int input, const char* name, Variable& variable) {
  const auto& handles = context->input(input).flat<tf::ResourceHandle>();
  if (handles.size() != 1) return Invalid(name, " must be one variable");
  if (!tf::LookupResource(context, handles(0), &variable).ok() || !variable->is_initialized) {
    return absl::FailedPreconditionError(
        absl::StrCat(name, " is uninitialized: run the variables' initializer first"));
  }
  return absl::OkStatus();
}

inline absl::Status Check(const char* name, const tf::Tensor& value, const tf::TensorShape& shape) {
  if (value.dtype() != tf::DT_FLOAT) return Invalid(name, " must be float");
  if (value.shape() == shape) return absl::OkStatus();
  return Invalid(name, " must have the shape ", shape.DebugString(), ", not ",
                 value.shape().DebugString());
}

// Gives `value` a copy of its memory that nothing else refers to.
inline absl::Status Own(tf::Tensor& value) {
  static HugePages& allocator = *new HugePages;  // It outlives every tensor.
  tf::Tensor own(&allocator, value.dtype(), value.shape());
  if (!own.IsInitialized()) return absl::ResourceExhaustedError("no memory to copy a variable");
  std::memcpy(own.data(), value.data(), value.TotalBytes());
  value = own;
  return absl::OkStatus();
}

}  // namespace custom_ops
