#include "engine/path/schedule.hpp"

#include <cmath>
#include <iterator>
#include <utility>

namespace lambdapath::engine {
namespace {

// Of lambda across a screened window. Further ahead, a lane would overfit a working set that is too
// small.
constexpr double kWidestSpan = 7;

constexpr Index kConsecutive = 12;  // Targets from the head that all have lanes.

// Of a cubic's outer nodes from the inner ones, as a share of the gap between those.
constexpr double kLeastSpacing = 0.6;

}  // namespace

Schedule::Schedule(std::vector<Target> targets)
    : targets_(std::move(targets)),
      lanes_(targets_.size(), kNoLane),
      lambda_(Wide::Constant(targets_.front().lambda)) {
  for (const Target& target : targets_) logs_.push_back(std::log(target.lambda));
}

int Schedule::typical(const Wide& flags) const {
  std::vector<int> found;
  double say = 1, total = 0, moment = 0;
  for (Index target = head_; target < end_; ++target) {
    const int lane = lanes_[target];
    if (lane == kNoLane) continue;
    if (flags[lane] == 0) {
      say /= 2;
    } else {
      total += say;
      moment += say * static_cast<double>(found.size());
      found.push_back(lane);
    }
  }
  return found[std::lround(moment / total)];
}

Index Schedule::leading(const Wide& flags) const {
  Index target = head_;
  while (target < end_ && lanes_[target] != kNoLane && flags[lanes_[target]] != 0) ++target;
  return target - head_;
}

bool Schedule::advance() {
  live_[lanes_[head_++]] = 0;
  return head_ < length(targets_);
}

// First the consecutive targets, then those a stride apart. Lanes left over fill gaps early.
double Schedule::plan(Index stride, bool screened) {
  Index end = std::min(head_ + kConsecutive + stride * (kLanes - kConsecutive), length(targets_));
  while (screened && targets_[end - 1].lambda * kWidestSpan < targets_[head_].lambda) --end;

  planned_.clear();
  const auto take = [&](Index target) {
    if (lanes_[target] == kNoLane && live_.sum() + length(planned_) < kLanes &&
        std::find(planned_.begin(), planned_.end(), target) == planned_.end())
      planned_.push_back(target);
  };
  for (Index target = head_; target < std::min(head_ + kConsecutive, end); ++target) take(target);
  for (Index target = std::max(head_ + kConsecutive, end_) - 1 + stride; target < end;
       target += stride)
    take(target);
  if (end == length(targets_)) take(end - 1);
  for (Index target = head_; target < end; ++target) take(target);

  Index last = end_ - 1;
  for (const Index target : planned_) last = std::max(last, target);
  return targets_[last].lambda;
}

Refill Schedule::refill() {
  std::vector<Index> known;
  for (Index target = std::exchange(old_head_, head_); target < end_; ++target) {
    if (lanes_[target] != kNoLane) known.push_back(target);
  }
  Refill refill;
  refill.fresh -= live_;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (live_[lane] == 0 && !known.empty()) refill.copies.sources[lane] = last();
  }
  int lane = 0;
  for (const Index target : planned_) {
    while (live_[lane] != 0) ++lane;
    if (!known.empty() && target < known.back()) {
      refill.means.push_back(mean_at(target, lane, known));
      refill.copies.sources[lane] = refill.means.back().sources[0];
    }
    lanes_[target] = lane;
    end_ = std::max(end_, target + 1);
    live_[lane] = 1;
    lambda_[lane] = targets_[target].lambda;
    reported_[lane] = targets_[target].reported;
  }
  return refill;
}

// Lagrange's weights for the nearest known target on each side, the nearer one first, and for one
// more beyond each that is far enough to keep the weights small.
LaneMean Schedule::mean_at(Index target, int lane, const std::vector<Index>& known) const {
  const auto after = std::upper_bound(known.begin(), known.end(), target), before = after - 1;
  const double gap = distance(*before, *after);
  std::vector<Index> nodes{*before, *after};
  if (distance(target, *after) < gap / 2) std::swap(nodes[0], nodes[1]);
  const auto add_beyond = [&](const auto& from, const auto& end) {
    const auto found = std::find_if(
        from, end, [&](Index other) { return distance(*from, other) > kLeastSpacing * gap; });
    if (found != end) nodes.push_back(*found);
  };
  add_beyond(after, known.end());
  add_beyond(std::make_reverse_iterator(after), known.rend());

  LaneMean mean{lane, {}, {}};
  mean.sources.fill(lanes_[nodes[0]]);
  for (Index k = 1; gap > 0 && k < length(nodes); ++k) {
    mean.sources[k] = lanes_[nodes[k]];
    mean.weights[k] = 1;
    for (const Index other : nodes) {
      if (other != nodes[k])
        mean.weights[k] *= (logs_[target] - logs_[other]) / (logs_[nodes[k]] - logs_[other]);
    }
  }
  return mean;
}

}  // namespace lambdapath::engine
