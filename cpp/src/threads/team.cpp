#include "threads/team.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#ifdef __linux__
#include <sched.h>
#endif

namespace lambdapath {
namespace {

constexpr double kCyclesPerJob = 4e4;       // Handing over a job costs a few thousand cycles,
constexpr double kCyclesBeforeStart = 4e6;  // and starting a thread a few hundred thousand.
constexpr std::chrono::microseconds kSpinTime{2000};  // Longer than most gaps between jobs.
constexpr std::chrono::milliseconds kPollInterval{10};
constexpr std::chrono::hours kLongSleep{1};
constexpr int kChecksPerYield = 1000;

// Waits for a short while without sleeping, because waking up takes longer than many jobs.
template <typename Condition>
bool spin_until(const Condition& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int check = 0; check < kChecksPerYield; ++check) {
      if (holds()) return true;
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

int allowed_cpus() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

int thread_count(std::optional<int> requested) {
  if (requested) return *requested;
  const char* setting = std::getenv("OMP_NUM_THREADS");
  const long cap = setting ? std::strtol(setting, nullptr, 10) : 0;
  return cap > 0 ? static_cast<int>(std::min<long>(cap, allowed_cpus())) : allowed_cpus();
}

Team::~Team() {
  ending_ = true;
  ++generation_;
  wake_sleepers();
  for (std::thread& thread : threads_) thread.join();
}

bool Team::worth_sharing(double cycles) {
  if (size_ == 1 || cycles < kCyclesPerJob) return false;
  cycles_seen_ += cycles;
  return cycles_seen_ >= kCyclesBeforeStart;
}

void Team::share(Index count, const Job& job) {
  while (static_cast<Index>(threads_.size()) + 1 < std::min<Index>(size_, count)) {
    threads_.emplace_back(&Team::serve, this, static_cast<int>(threads_.size()) + 1);
  }
  count_ = count;
  next_ = 0;
  job_ = &job;
  ++generation_;
  wake_sleepers();
  take_tasks(job, 0);
  job_ = nullptr;  // A thread that is not yet busy will now leave the job alone.

  const auto idle = [&] { return busy_ == 0; };
  if (!spin_until(idle)) {
    while (!sleep_until(idle, kPollInterval)) {
      try {
        monitor_.poll();
      } catch (...) {
        fail(-1);
      }
    }
  }
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Team::serve(int worker) {
  Index seen = 0;
  const auto news = [&] { return generation_ != seen; };
  while (true) {
    while (!spin_until(news) && !sleep_until(news, kLongSleep)) continue;
    seen = generation_;
    if (ending_) return;
    ++busy_;
    if (const Job* job = job_) take_tasks(*job, worker);
    --busy_;
    wake_sleepers();
  }
}

template <typename Condition>
bool Team::sleep_until(const Condition& holds, std::chrono::milliseconds limit) {
  std::unique_lock lock(mutex_);
  ++sleepers_;
  const bool held = changed_.wait_for(lock, limit, holds);
  --sleepers_;
  return held;
}

// Most jobs take microseconds, so while every thread is awake, none touches the mutex.
void Team::wake_sleepers() {
  if (sleepers_ == 0) return;
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

void Team::take_tasks(const Job& job, int worker) {
  for (Index index = next_++; index < count_; index = next_++) {
    try {
      monitor_.poll();
      job(index, worker);
    } catch (...) {
      fail(index);
    }
  }
}

// Keeps the exception in flight unless an earlier task has failed, and starts no more tasks.
// Earlier tasks run to their end, so the same error is reported on any number of threads.
void Team::fail(Index index) {
  const std::lock_guard lock(mutex_);
  next_ = count_;
  try {
    throw;
  } catch (const InputError&) {        // NOLINT(bugprone-empty-catch)
  } catch (const ConvergenceError&) {  // NOLINT(bugprone-empty-catch)
  } catch (const Cancelled&) {
    monitor_.cancel();
    index = count_;  // Whatever caused the cancellation matters more.
  } catch (...) {
    monitor_.cancel();
  }
  if (error_ && error_index_ <= index) return;
  error_ = std::current_exception();
  error_index_ = index;
}

}  // namespace lambdapath
