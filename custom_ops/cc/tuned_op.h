// What every op here needs from TensorFlow: its choice of kernels, and the session's threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>
#include <thread>

#include "kernels.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/platform/denormal.h"
#include "tensorflow/core/platform/threadpool.h"

namespace custom_ops {

namespace tf = tensorflow;

template <typename... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

class TunedOp : public tf::OpKernel {
 public:
  explicit TunedOp(tf::OpKernelConstruction* context) : OpKernel(context) {
    std::string instruction_set;
    OP_REQUIRES_OK(context, context->GetAttr("instruction_set", &instruction_set));
    kernels_ = FindKernels(instruction_set);
    OP_REQUIRES(context, kernels_, Invalid("This CPU has no instruction set ", instruction_set));
  }

 protected:
  const Kernels* kernels_;
};

// Shares tasks between the calling thread and the session's intra-op pool. An op lasts about a
// millisecond, so the caller starts at once and never sleeps; a helper that wakes late finds the
// tasks gone and is not waited for.
inline ForEach SessionThreads(tf::OpKernelContext* context) {
  const auto* pool = context->device()->tensorflow_cpu_worker_threads();
  return [pool](int64_t count, const std::function<void(int64_t)>& task) {
    struct Progress {
      std::atomic<int64_t> started{0}, finished{0};
    };
    const auto progress = std::make_shared<Progress>();
    const auto work = [progress, count, &task] {
      // As the pool's own threads do, or a result would depend on which thread took the task.
      tf::port::ScopedFlushDenormal flush_denormals;
      for (int64_t index; (index = progress->started++) < count; ++progress->finished) task(index);
    };
    const int64_t threads = std::min<int64_t>(count, pool->num_threads);
    for (int64_t helper = 1; helper < threads; ++helper) pool->workers->Schedule(work);
    work();
    while (progress->finished < count) std::this_thread::yield();
  };
}

}  // namespace custom_ops
