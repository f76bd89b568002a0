#include "threads/monitor.hpp"

#include <utility>

namespace lambdapath {

constexpr std::chrono::milliseconds kReportInterval{50};

Monitor::Monitor(std::function<bool(Index, Index)> callback) : callback_(std::move(callback)) {}

void Monitor::poll() {
  if (cancelled_.load(std::memory_order_relaxed)) throw Cancelled();
  if (callback_ && std::this_thread::get_id() == owner_ &&
      Clock::now() - last_report_ >= kReportInterval) {
    report();
  }
}

void Monitor::report() {
  if (!callback_) return;
  const bool go_on = callback_(done_, total_);
  last_report_ = Clock::now();
  if (!go_on) throw Cancelled();
}

}  // namespace lambdapath
