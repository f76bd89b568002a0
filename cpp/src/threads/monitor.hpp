#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <thread>

#include "lambdapath/errors.hpp"

namespace lambdapath {

// Progress and cancellation for one call, shared by its threads. Only the thread that made the
// monitor runs the callback.
class Monitor {
 public:
  explicit Monitor(std::function<bool(Index, Index)> callback = {});

  void plan(Index total) { total_ = total; }
  void advance() { ++done_; }
  void cancel() { cancelled_ = true; }

  // Runs the callback if it is due, and throws Cancelled if the call should end. It is cheap
  // enough to call every few microseconds, and every long loop must.
  void poll();

  // Runs the callback now.
  void report();

 private:
  using Clock = std::chrono::steady_clock;

  std::function<bool(Index, Index)> callback_;
  std::thread::id owner_ = std::this_thread::get_id();
  Clock::time_point last_report_ = Clock::now();
  std::atomic<Index> done_{0};
  std::atomic<Index> total_{0};
  std::atomic<bool> cancelled_{false};
};

}  // namespace lambdapath
