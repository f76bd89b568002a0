#include "engine/path/window.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include "engine/path/schedule.hpp"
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

// Steps in which the first lane may fail to halve its violation before it is solved exactly.
constexpr int kPatience = 8;
constexpr int kPatienceAfterRescue = 2;

// A scan is due once its cost, times this, is matched by that of the steps since the last one,
// times the lanes that wait for it.
constexpr double kScanWait = 4.5;

// Targets from one lane to the next at the far end of the window. A ridge path has no kinks, and
// can be interpolated over longer gaps.
constexpr Index kStride = 3;
constexpr Index kRidgeStride = 6;
constexpr double kLeastTolWithGaps = 3e-5;

constexpr double kSolvedRate = 0.03;  // The progress credited to a lane that has just converged.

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
        schedule_(std::move(targets)),
        stepper_(quick_stepper(problem)),
        base_(std::move(start)),
        trial_(base_.coefficients) {
    schedule_.plan(stride(), !screen_.complete());
    schedule_.refill();
    if (!screen_.complete()) {
      screen_.aim(lambda());
      revise(schedule_.live(), Wide::Zero(), false);
    }
    certify();
  }

  Table<double> run(const std::function<bool(const Solution&)>& accept) {
    while (true) {
      step();
      if (stalled()) rescue();
      const Index ready = schedule_.leading(converged());
      if (ready == 0 || !(screen_.complete() || scan_is_due(ready))) continue;
      const Index certified = screen_.complete() ? ready : schedule_.leading(converged() * scan());
      for (Index count = 0; count < certified; ++count) {
        const int lane = schedule_.head();
        const bool go_on = schedule_.reported()[lane] == 0 ||
                           accept({base_, lane, lambda()[lane], certificate_.kkt[lane]});
        if (!go_on || !schedule_.advance()) {
          LaneCopies::all_from(lane).apply(base_.coefficients);
          return std::move(base_.coefficients);
        }
        last_rescued_ = std::exchange(head_rescued_, false);
      }
      slide(certified);
    }
  }

 private:
  // Starts for the lanes that have just filled gaps. Their gradients are only interpolated.
  struct Guess {
    Iterate start;  // As base_ in the other lanes.
    Wide kkt;       // That of their neighbours, and 0 in the other lanes.
  };

  const Wide& lambda() const { return schedule_.lambda(); }

  Wide unsolved() const {
    const Wide tolerance = ((1 - schedule_.reported()) * kStoneTolerance).max(problem_.options.tol);
    return schedule_.live() * (1 - (certificate_.kkt <= tolerance).cast<double>());
  }
  Wide converged() const { return (schedule_.live() - unsolved()) * exact_; }

  void certify() { certificate_ = Certificate(problem_, base_, lambda(), problem_.options.tol); }

  // One outer step in every lane that needs it. A lane whose last step failed tries a shorter one,
  // unless that step began at a guess, and so may not have been downhill.
  void step() {
    const std::optional<Guess> guess = std::exchange(guess_, std::nullopt);
    const Iterate& start = guess ? guess->start : base_;
    const Wide live = schedule_.live(), open = unsolved(), moving = open * (1 - retrying_);
    Wide before = certificate_.kkt;
    if (guess) blend(before, guess->kkt, guess->kkt);
    Table<double> proposal;
    if (any_nonzero(moving)) {
      proposal = stepper_->propose(start, certificate_, lambda(), (moving != 0).select(before, 0.0),
                                   schedule_.typical(moving));
      cycles_since_scan_ += stepper_->cycles;
    } else {
      proposal = base_.coefficients;
    }
    for (Index v = 0; any_nonzero(retrying_) && v < length(proposal); ++v)
      blend(proposal[v], retrying_, trial_[v]);
    const bool upper_half = (live.tail<kLanes - kHalfLanes>() != 0).any();
    Iterate next = stepper_->evaluate(std::move(proposal), upper_half ? kLanes : kHalfLanes, base_);
    cycles_since_scan_ += Costs(problem_).pass;
    if (!(live != 0).all()) next.take(1 - live, base_);

    const Wide share =
        (open != 0).select(step_share(problem_, base_, certificate_, next, lambda()), 1.0);
    const Wide failed = (share < 1).cast<double>();
    retrying_ = guess ? (guess->kkt == 0).select(failed, 0.0) : failed;
    if (any_nonzero(failed)) stepper_->forget_evaluation();
    exact_ = exact_.max(live - failed);
    stepper_->observe(start, next);
    base_.take(1 - failed, next);
    trial_ = partial_step(base_.coefficients, std::move(next.coefficients), share);

    certify();
    const Wide counted = open * unsolved();
    if (any_nonzero(counted)) {
      const Wide rates =
          (counted != 0).select((certificate_.kkt / before).min(1.0).log(), std::log(kSolvedRate));
      stepper_->observe_progress(std::exp((rates * open).sum() / open.sum()));
    }
  }

  bool stalled() {
    const double kkt = certificate_.kkt[schedule_.head()];
    if (kkt < best_kkt_ / 2 || converged()[schedule_.head()] != 0) {
      best_kkt_ = kkt;
      fruitless_steps_ = 0;
    }
    return ++fruitless_steps_ > (head_rescued_ || last_rescued_ ? kPatienceAfterRescue : kPatience);
  }

  // Solves the head exactly, and restarts the unsolved lanes from it.
  void rescue() {
    ++problem_.work.rescues;
    const int lane = schedule_.head();
    Table<double> start = base_.coefficients;
    LaneCopies::all_from(lane).apply(start);
    const Wide restarted = schedule_.live() - converged();
    base_.take(restarted,
               solve_exactly(problem_, std::move(start), lambda()[lane], problem_.options.tol));
    exact_ = exact_.max(restarted);
    stepper_->forget_evaluation();
    retrying_.setZero();
    head_rescued_ = true;
    certify();
  }

  // A scan, with the rebuilding that follows it, should not cost much more than the steps between.
  bool scan_is_due(Index ready) const {
    const Costs costs(problem_);
    const double cycles = costs.scan + (costs.prefer_gram() ? costs.gram : costs.pass);
    return ready == schedule_.leading(schedule_.live()) ||
           cycles_since_scan_ * static_cast<double>(ready) >= kScanWait * cycles;
  }

  // Returns 1 for the lanes that need no column outside the working set, or as stones, hardly any.
  Wide scan() {
    cycles_since_scan_ = 0;
    screen_.scan(base_, lambda());
    return screen_.clean_lanes(lambda() * (1 + (1 - schedule_.reported()) * kStoneTolerance));
  }

  // A guess saves the first few steps of a lane. That is nothing where a pass is dear and one step
  // is enough, and too little where tol needs many more.
  Index stride() const {
    if (problem_.family.is_quadratic() && screen_.complete()) return 1;
    if (problem_.options.tol < kLeastTolWithGaps) return 1;
    return problem_.options.alpha == 0 ? kRidgeStride : kStride;
  }

  // Refills the lanes that the head has just left.
  void slide(Index left) {
    const double least = schedule_.plan(stride(), !screen_.complete());
    if (!screen_.complete()) {
      Wide lookahead = schedule_.live();
      lookahead[schedule_.last()] = lambda()[schedule_.last()] / least;
      revise(lookahead, converged(), left > 0);
    }
    best_kkt_ = kInfinity;
    fruitless_steps_ = 0;
    refill(schedule_.refill());
  }

  void revise(const Wide& lookahead, const Wide& urgent, bool may_drop) {
    if (!screen_.revise(lambda(), lookahead, urgent, may_drop, base_, trial_)) return;
    stepper_->reset();
    exact_.setZero();
  }

  // Idle lanes are copies too, which keeps them from holding idle columns in the working set.
  void refill(const Refill& refill) {
    const Iterate known = refill.means.empty() ? Iterate{} : base_;
    const Wide kkt = certificate_.kkt;
    base_.copy_lanes(refill.copies);
    stepper_->copy_lanes(refill.copies);
    refill.copies.apply(exact_);
    retrying_ *= 1 - refill.fresh;
    certify();
    if (refill.means.empty()) return;
    guess_ = Guess{base_, Wide::Zero()};
    std::vector<LaneMean> means;
    const Wide open = unsolved();
    for (const LaneMean& mean : refill.means) {
      if (open[mean.lane] == 0) continue;
      means.push_back(mean);
      guess_->kkt[mean.lane] =
          std::max({kkt[mean.sources[0]], kkt[mean.sources[1]], problem_.options.tol});
    }
    interpolate(known, means, guess_->start);
  }

  // Writes these means of the lanes of `known` into `start`, held within the limits.
  void interpolate(const Iterate& known, const std::vector<LaneMean>& means, Iterate& start) const {
    problem_.for_terms(100, [&](Index j, const Term& term) {
      for (Index v = j * problem_.classes; v < (j + 1) * problem_.classes; ++v) {
        for (const LaneMean& mean : means) {
          start.coefficients[v][mean.lane] =
              clip(mean.of(known.coefficients[v]), term.lower, term.upper);
          start.gradient[v][mean.lane] = mean.of(known.gradient[v]);
        }
      }
    });
  }

  Problem& problem_;
  Screen& screen_;
  Schedule schedule_;
  std::unique_ptr<QuickStepper> stepper_;

  Wide exact_ = Wide::Ones();     // Whether all of the lane's gradients are.
  Wide retrying_ = Wide::Zero();  // Whether trial_ holds a shortened step.

  Iterate base_;  // The best point of each lane.
  Table<double> trial_;
  Certificate certificate_;  // Of base_.
  std::optional<Guess> guess_;

  double cycles_since_scan_ = 0;
  double best_kkt_ = kInfinity;
  int fruitless_steps_ = 0;
  bool head_rescued_ = false;
  bool last_rescued_ = false;  // The target before the head.
};

}  // namespace

Table<double> solve_lambdas(Problem& problem, Screen& screen, Iterate start,
                            const std::vector<double>& lambdas,
                            const std::function<bool(const Solution&)>& accept) {
  return Window(problem, screen, std::move(start), with_stepping_stones(problem, screen, lambdas))
      .run(accept);
}

}  // namespace lambdapath::engine
