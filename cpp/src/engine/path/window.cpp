#include "engine/path/window.hpp"

#include <cmath>

#include "engine/solver/costs.hpp"
#include "engine/solver/line_search.hpp"
#include "engine/solver/newton.hpp"
#include "engine/solver/stepper.hpp"

namespace lambdapath::engine {
namespace {

// A long jump in lambda is bridged by stepping stones, which are solved roughly and not reported.
constexpr double kStoneSpacing = 0.6;
constexpr double kStoneTolerance = 0.25;
constexpr Index kRowsPerColumnToJump = 10;  // With so many rows, Newton's method needs no bridge.

// Of lambda across the window. Further ahead, a lane would overfit a working set that is too small.
constexpr double kWidestSpan = 7;

// Steps in which the first lane may fail to halve its violation before it is solved exactly.
constexpr int kPatience = 8;
constexpr int kPatienceAfterRescue = 2;

// A scan is due once its cost, times this, is matched by that of the steps since the last one,
// times the lanes that wait for it.
constexpr double kScanWait = 3;

constexpr double kSolvedRate = 0.03;  // The progress credited to a lane that has just converged.

struct Target {
  double lambda;
  bool reported;
};

std::vector<Target> with_stepping_stones(const Problem& problem, const Screen& screen,
                                         const std::vector<double>& lambdas) {
  const bool bridged =
      !screen.complete() || problem.rows < kRowsPerColumnToJump * problem.variables();
  double above = screen.entry_lambda() / std::max(problem.options.alpha, 0.01);
  std::vector<Target> targets;
  for (const double lambda : lambdas) {
    const double gap = std::log(lambda) - std::log(above);
    const double stones =
        bridged && gap < 0 ? std::min(std::floor(gap / std::log(kStoneSpacing)), kLanes - 1.0) : 0;
    for (int i = 1; i <= stones; ++i)
      targets.push_back({above * std::exp(gap * i / (stones + 1)), false});
    targets.push_back({lambda, true});
    above = std::min(above, lambda);
  }
  return targets;
}

class Window {
 public:
  Window(Problem& problem, Screen& screen, Iterate start, std::vector<Target> targets)
      : problem_(problem),
        screen_(screen),
        targets_(std::move(targets)),
        stepper_(quick_stepper(problem)),
        base_(std::move(start)),
        trial_(base_.coefficients) {
    lambda_.setConstant(targets_.front().lambda);
    admit();
    if (!screen_.complete()) {
      screen_.aim(lambda_);
      revise(live_, Wide::Zero(), false);
    }
    certify();
  }

  Table<double> run(const std::function<bool(const Solution&)>& accept) {
    while (true) {
      step();
      if (stalled()) rescue();
      const Index ready = leading(converged());
      if (ready == 0 || !(screen_.complete() || scan_is_due(ready))) continue;
      const Index certified = screen_.complete() ? ready : leading(converged() * scan());
      for (Index count = 0; count < certified; ++count, ++head_) {
        const int lane = lane_of(head_);
        const bool go_on = !targets_[head_].reported ||
                           accept({base_, lane, lambda_[lane], certificate_.kkt[lane]});
        if (!go_on || head_ + 1 == length(targets_)) {
          clone_lane(base_.coefficients, Wide{Wide::Ones()}, lane);
          return std::move(base_.coefficients);
        }
      }
      slide(certified);
    }
  }

 private:
  static int lane_of(Index target) { return static_cast<int>(target % kLanes); }

  Wide converged() const {
    return live_ * exact_ * (certificate_.kkt <= tolerance_).cast<double>();
  }

  // How many lanes in a row, from the head, have a flag that is not 0.
  Index leading(const Wide& flags) const {
    Index count = 0;
    while (head_ + count < end_ && flags[lane_of(head_ + count)] != 0) ++count;
    return count;
  }

  void certify() { certificate_ = Certificate(problem_, base_, lambda_, problem_.options.tol); }

  // One outer step in every lane that needs it. A lane whose last step failed tries a shorter one.
  void step() {
    const Wide unsolved = live_ * (certificate_.kkt > tolerance_).cast<double>();
    const Wide moving = unsolved * (1 - retrying_);
    Table<double> proposal = base_.coefficients;
    if (any_nonzero(moving)) {
      proposal =
          stepper_->propose(base_, certificate_, lambda_, moving, lane_of((head_ + end_) / 2));
      cycles_since_scan_ += stepper_->cycles;
    }
    for (Index v = 0; any_nonzero(retrying_) && v < length(proposal); ++v)
      blend(proposal[v], retrying_, trial_[v]);
    const bool upper_half = (live_.tail<kLanes - kHalfLanes>() != 0).any();
    Iterate next = stepper_->evaluate(std::move(proposal), upper_half ? kLanes : kHalfLanes, base_);
    cycles_since_scan_ += Costs(problem_).pass;
    next.take(1 - live_, base_);

    const Wide share =
        (unsolved != 0).select(step_share(problem_, base_, certificate_, next, lambda_), 1.0);
    retrying_ = (share < 1).cast<double>();
    if (any_nonzero(retrying_)) stepper_->forget_evaluation();
    exact_ = exact_.max(live_ - retrying_);
    stepper_->observe(base_, next);
    base_.take(1 - retrying_, next);
    trial_ = partial_step(base_.coefficients, std::move(next.coefficients), share);

    const Wide before = certificate_.kkt;
    certify();
    const Wide counted = unsolved * (certificate_.kkt > tolerance_).cast<double>();
    if (any_nonzero(counted)) {
      const Wide rates =
          (counted != 0).select((certificate_.kkt / before).min(1.0).log(), std::log(kSolvedRate));
      stepper_->observe_progress(std::exp((rates * unsolved).sum() / unsolved.sum()));
    }
  }

  bool stalled() {
    const double kkt = certificate_.kkt[lane_of(head_)];
    if (kkt < best_kkt_ / 2 || converged()[lane_of(head_)] != 0) {
      best_kkt_ = kkt;
      fruitless_steps_ = 0;
    }
    return ++fruitless_steps_ > (just_rescued_ ? kPatienceAfterRescue : kPatience);
  }

  // Solves the head exactly, and restarts the unsolved lanes from it.
  void rescue() {
    ++problem_.work.rescues;
    const int lane = lane_of(head_);
    Table<double> start = base_.coefficients;
    clone_lane(start, Wide{Wide::Ones()}, lane);
    const Wide restarted = live_ - converged();
    base_.take(restarted,
               solve_exactly(problem_, std::move(start), lambda_[lane], problem_.options.tol));
    exact_ = exact_.max(restarted);
    stepper_->forget_evaluation();
    retrying_.setZero();
    rescued_ = head_;
    certify();
  }

  // A scan, with the rebuilding that follows it, should not cost much more than the steps between.
  bool scan_is_due(Index ready) const {
    const Costs costs(problem_);
    const double cycles = costs.scan + (costs.prefer_gram() ? costs.gram : costs.pass);
    return head_ + ready == end_ ||
           cycles_since_scan_ * static_cast<double>(ready) >= kScanWait * cycles;
  }

  // Returns 1 for the lanes that need no column outside the working set, or as stones, hardly any.
  Wide scan() {
    cycles_since_scan_ = 0;
    screen_.scan(base_, lambda_);
    return screen_.clean_lanes(lambda_ * (1 + (1 - reported_) * kStoneTolerance));
  }

  // Refills the lanes that the head has just left.
  void slide(Index left) {
    if (!screen_.complete()) {
      Wide lookahead = Wide::Zero();
      for (Index target = head_; target < end_; ++target) lookahead[lane_of(target)] = 1;
      const Wide urgent = lookahead * converged();
      const Index last = next_end() - 1;
      lookahead[lane_of(end_ - 1)] = targets_[end_ - 1].lambda / targets_[last].lambda;
      revise(lookahead, urgent, left > 0);
    }
    just_rescued_ = rescued_ >= head_ - 1;
    best_kkt_ = kInfinity;
    fruitless_steps_ = 0;
    admit();
    certify();
  }

  void revise(const Wide& lookahead, const Wide& urgent, bool may_drop) {
    if (!screen_.revise(lambda_, lookahead, urgent, may_drop, base_, trial_)) return;
    stepper_->reset();
    exact_.setZero();
  }

  Index next_end() const {
    Index end = std::min(head_ + kLanes, length(targets_));
    while (!screen_.complete() && targets_[end - 1].lambda * kWidestSpan < targets_[head_].lambda)
      --end;
    return end;
  }

  // New lanes start as copies of the last one. So do lanes with no target left, which keeps them
  // from holding idle columns in the working set.
  void admit() {
    const int source = lane_of(std::max<Index>(end_ - 1, 0));
    Wide fresh = Wide::Ones();
    for (Index target = head_; target < end_; ++target) fresh[lane_of(target)] = 0;
    live_ = 1 - fresh;
    for (const Index end = next_end(); end_ < end; ++end_) {
      const int lane = lane_of(end_);
      live_[lane] = 1;
      lambda_[lane] = targets_[end_].lambda;
      reported_[lane] = targets_[end_].reported;
      tolerance_[lane] =
          std::max(problem_.options.tol, targets_[end_].reported ? 0 : kStoneTolerance);
    }
    base_.clone_lane(fresh, source);
    stepper_->clone_lane(fresh, source);
    clone_lane(exact_, fresh, source);
    retrying_ *= 1 - fresh;
  }

  Problem& problem_;
  Screen& screen_;
  std::vector<Target> targets_;
  std::unique_ptr<QuickStepper> stepper_;

  Index head_ = 0;  // The window holds targets [head_, end_), each in lane_of(target).
  Index end_ = 0;
  Wide lambda_;
  Wide tolerance_ = Wide::Zero();
  Wide live_ = Wide::Zero();
  Wide reported_ = Wide::Zero();
  Wide exact_ = Wide::Ones();     // Whether all of the lane's gradients are.
  Wide retrying_ = Wide::Zero();  // Whether trial_ holds a shortened step.

  Iterate base_;  // The best point of each lane.
  Table<double> trial_;
  Certificate certificate_;  // Of base_.

  double cycles_since_scan_ = 0;
  double best_kkt_ = kInfinity;
  int fruitless_steps_ = 0;
  Index rescued_ = -2;
  bool just_rescued_ = false;
};

}  // namespace

Table<double> solve_lambdas(Problem& problem, Screen& screen, Iterate start,
                            const std::vector<double>& lambdas,
                            const std::function<bool(const Solution&)>& accept) {
  return Window(problem, screen, std::move(start), with_stepping_stones(problem, screen, lambdas))
      .run(accept);
}

}  // namespace lambdapath::engine
