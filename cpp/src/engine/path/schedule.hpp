// Which lambda each lane works on. The first lambdas of the window are consecutive. Further ahead
// there are gaps, which are filled late, when a start can be interpolated that is nearly right.
#pragma once

#include <cmath>

#include "engine/simd/lane_sources.hpp"

namespace lambdapath::engine {

struct Target {
  double lambda;
  bool reported;
};

// Where the lanes start after a refill.
struct Refill {
  LaneCopies copies;            // The nearest lane, for each that is new or idle.
  std::vector<LaneMean> means;  // For those that lie between older lanes: a cubic in log lambda.
  Wide fresh = Wide::Ones();    // 1 for the lanes that are new or idle.
};

class Schedule {
 public:
  // The targets are in falling order. No lane has one until the first refill.
  explicit Schedule(std::vector<Target> targets);

  // The lanes of the first target that is still open, and of the last that has one.
  int head() const { return lanes_[head_]; }
  int last() const { return lanes_[end_ - 1]; }

  // The middle one of the lanes whose flag is not 0. Each lane without a flag halves the say of
  // those after it, because it cannot leave until those before it have.
  int typical(const Wide& flags) const;

  const Wide& live() const { return live_; }
  const Wide& lambda() const { return lambda_; }
  const Wide& reported() const { return reported_; }

  // For how many consecutive targets, from the head, the lane's flag is not 0.
  Index leading(const Wide& flags) const;

  // Closes the head's target. Returns whether any is left.
  bool advance();

  // Chooses targets for the free lanes, `stride` apart at the far end. Returns the least lambda
  // that the window will then hold.
  double plan(Index stride, bool screened);

  // Carries out the plan.
  Refill refill();

 private:
  static constexpr int kNoLane = -1;

  LaneMean mean_at(Index target, int lane, const std::vector<Index>& known) const;
  double distance(Index from, Index to) const { return std::abs(logs_[from] - logs_[to]); }

  std::vector<Target> targets_;
  std::vector<double> logs_;  // Of their lambdas.
  std::vector<int> lanes_;    // For each target.
  Index head_ = 0;
  Index end_ = 0;
  Index old_head_ = 0;  // At the last refill. The lanes closed since then still hold their answers.
  std::vector<Index> planned_;

  Wide live_ = Wide::Zero();
  Wide lambda_;
  Wide reported_ = Wide::Zero();
};

}  // namespace lambdapath::engine
