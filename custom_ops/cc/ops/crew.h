// Runs an op's tasks as a parallel loop, without locks.
//
// An op lasts about a millisecond, and waking a thread can take a good part of that. So the caller
// starts at once and never sleeps, a helper that comes late is not waited for, and the first few
// helpers spin while they wait for the next op.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <thread>

#include "tensorflow/core/platform/denormal.h"
#include "tensorflow/core/platform/threadpool.h"

namespace custom_ops {

// The threads of the process that work on parallel loops: the callers, and helpers from a pool.
class Crew {
 public:
  // Runs task(0) to task(count - 1) on up to `threads` threads, the caller's among them.
  static void Run(int64_t count, const std::function<void(int64_t)>& task, int threads,
                  tensorflow::thread::ThreadPool& pool) {
    if (std::min<int64_t>(count, threads) <= 1) return Job(count, task).Work();

    const auto job = std::make_shared<Job>(count, task);
    std::atomic_store(&latest_, job);
    const uint64_t number = ++posted_;
    const int64_t helpers = std::min<int64_t>(count, threads - second_callers) - 1;
    for (int64_t helper = spinning_; helper < helpers; ++helper) {
      const bool spins = helper < kMaxSpinning;
      spinning_ += spins;
      pool.Schedule([job, spins, number, threads] {
        job->Work();
        if (spins) SpinForJobs(number, threads);
      });
    }
    job->Work();
    while (job->finished < count) std::this_thread::yield();
  }

  // Joins every job until `done` is set. It is for a caller that has run out of its own work.
  static void Help(const std::atomic<bool>& done) {
    for (uint64_t seen = 0; !done;) JoinNext(seen);
  }

  // Counts the threads that run ops beside the first. Each takes a core, and so a helper's place.
  static inline std::atomic<int> second_callers{0};

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr int kMaxSpinning = 3;
  // This outlasts the emulator's step and the drawing of a batch, which lie between two ops.
  static constexpr std::chrono::milliseconds kSpinTime{3};
  // Closing a session waits for its pool's threads, which another session's jobs must not keep.
  static constexpr std::chrono::seconds kLongestStay{1};

  // One parallel loop, whose tasks the threads claim by an atomic counter.
  struct Job {
    Job(int64_t count, const std::function<void(int64_t)>& task) : count(count), task(task) {}

    void Work() {
      // On every thread alike, or a result would depend on which of them took the task.
      tensorflow::port::ScopedFlushDenormal flush_denormals;
      for (int64_t index; (index = started++) < count; ++finished) task(index);
    }

    const int64_t count;
    const std::function<void(int64_t)>& task;  // Gone once all have finished, and not called then.
    std::atomic<int64_t> started{0}, finished{0};
  };

  // Joins the latest job, unless `seen` has its number already.
  static bool JoinNext(uint64_t& seen) {
    if (posted_ == seen) {
      std::this_thread::yield();  // Anything else that wants this core gets it.
      return false;
    }
    seen = posted_;
    std::atomic_load(&latest_)->Work();
    return true;
  }

  // Joins each job after the one with this number, until none has come for a while.
  static void SpinForJobs(uint64_t seen, int threads) {
    auto deadline = Clock::now() + kSpinTime;
    const auto last = Clock::now() + kLongestStay;
    while (Clock::now() < deadline && spinning_ + second_callers < threads) {
      if (JoinNext(seen)) deadline = std::min(Clock::now() + kSpinTime, last);
    }
    --spinning_;
  }

  static inline std::shared_ptr<Job>& latest_ = *new std::shared_ptr<Job>;  // Outlives helpers.
  static inline std::atomic<uint64_t> posted_{0};
  static inline std::atomic<int> spinning_{0};
};

}  // namespace custom_ops
