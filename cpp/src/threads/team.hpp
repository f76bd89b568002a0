#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "threads/monitor.hpp"

namespace lambdapath {

// The number of threads to use: `requested`, or else the CPUs that this process may run on, capped
// by OMP_NUM_THREADS.
int thread_count(std::optional<int> requested);

// Threads that live for one call, so that none is left behind to hang after fork. Callers split
// their work by its shape alone and add up in task order, so results never depend on size().
class Team {
 public:
  Team(int size, Monitor& monitor) : size_(size), monitor_(monitor) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int size() const { return size_; }
  Monitor& monitor() const { return monitor_; }

  // Calls task(index, worker) for each index below count, with worker < size(). `cycles` estimates
  // the whole job; small jobs stay on this thread. Rethrows the error of the lowest failed index.
  template <typename Task>
  void run(Index count, double cycles, const Task& task) {
    if (count > 1 && worth_sharing(cycles)) return share(count, std::cref(task));
    for (Index index = 0; index < count; ++index) {
      monitor_.poll();
      task(index, 0);
    }
  }

  // Calls task(first, last) for each range of `step` indices below count.
  template <typename Task>
  void run_ranges(Index count, Index step, double cycles, const Task& task) {
    run((count + step - 1) / step, cycles, [&](Index range, int /*worker*/) {
      task(range * step, std::min(count, (range + 1) * step));
    });
  }

 private:
  using Job = std::function<void(Index, int)>;

  bool worth_sharing(double cycles);
  void share(Index count, const Job& job);
  void serve(int worker);
  void take_tasks(const Job& job, int worker);
  void fail(Index index);
  template <typename Condition>
  bool sleep_until(const Condition& holds, std::chrono::milliseconds limit);
  void wake_sleepers();

  int size_;
  Monitor& monitor_;
  double cycles_seen_ = 0;
  std::vector<std::thread> threads_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<Index> generation_{0};  // Rises with each job, and when the team ends.
  std::atomic<Index> next_{0};
  std::atomic<int> busy_{0};
  std::atomic<int> sleepers_{0};
  std::atomic<const Job*> job_{nullptr};  // While threads may join it.
  Index count_ = 0;
  std::atomic<bool> ending_{false};
  std::exception_ptr error_;
  Index error_index_ = 0;
};

}  // namespace lambdapath
