// Coordinate descent on the model, with Nesterov's momentum from one sweep to the next. A lane
// loses its momentum when a sweep pushes against it (O'Donoghue and Candes, 2015).
#pragma once

#include <random>
#include <utility>

#include "engine/solver/moves.hpp"

namespace lambdapath::engine {

template <typename T, typename H>
class Sweeps {
 public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): a fit must repeat bit for bit.
  Sweeps(const Problem& problem, Model<T>& model, H& hessian)
      : problem_(problem), model_(model), hessian_(hessian), moves_(model, hessian) {}

  // Call once for each model.
  void prepare() {
    grouped_ = !model_.groups.empty();
    width_ = grouped_ ? model_.classes : 1;
    moves_.prepare(!kExact && problem_.data.size().sparse && problem_.options.intercept &&
                   model_.classes == 1);
  }

  struct Outcome {
    double sweeps = 0;      // A sweep of some of the blocks counts as a part of one.
    bool finished = false;  // Whether the last one met no violation over the tolerance.
  };

  // Sweeps for as long as that is the quicker way down, starting with every block or only with
  // those that are unsettled.
  Outcome run(bool every_block, double budget) {
    const bool held_only = hessian_.sweeps_are_dear() && !grouped_;
    const double whole_load = enlist([&](Index block) {
      const Index v = block * width_;
      if (held_only)
        return model_.coordinates[v].held_violation(model_.product[v]).maxCoeff() > kHeld;
      return every_block || model_.violation(block).maxCoeff() > kUnsettled;
    });
    Outcome outcome;
    if (load_ == 0 && !moves_.intercept_follows()) return outcome;

    moves_.begin();
    Lanes<T> streak = Lanes<T>::Zero();  // Of sweeps that agreed with the momentum.
    totals_.clear();
    while (outcome.sweeps < budget) {
      const bool broad = !held_only && load_ > kBroadShare * whole_load;
      if constexpr (!kExact) coast((streak / (streak + kInertia)).min(kMostMomentum), broad);
      outcome.sweeps += std::max(load_ / whole_load, kLeastShare);
      load_ = 0;
      stopped_.clear();
      Progress found;
      for (Run& run : runs_) sweep(run.blocks, run.shuffled || !broad, found);
      streak = (found.agreement > 0).select(streak + 1, T{0});
      totals_.push_back(found.total.sum());
      if (held_only) break;
      outcome.finished = !(found.worst.maxCoeff() > 1);
      if (outcome.finished || stalled()) break;
    }
    moves_.settle();
    return outcome;
  }

 private:
  // In tolerances. Where sweeps are dear, they only free the variables that are held by more.
  static constexpr T kHeld = 0.5;
  static constexpr T kUnsettled = 0.3;
  static constexpr T kAtRest = 0.03;  // A block that moves less sits out the sweeps that follow.

  static constexpr bool kExact = Model<T>::kExact;  // Then sweeps only crawl, and get no momentum.
  static constexpr T kInertia = 3;  // After k sweeps the momentum is k / (k + kInertia).
  static constexpr T kMostMomentum = 0.95;

  // Columns with so few entries seldom share a row, so their order does not matter, and they are
  // read fastest as they lie. In a fixed order, momentum can make other columns diverge, and also
  // the few that still move late in a run, which are those that do share rows.
  static constexpr Index kFewEntries = 32;

  static constexpr double kBlockLoad = 20;  // The cost of a block apart from its entries.
  static constexpr double kBroadShare = 0.1;
  static constexpr double kLeastShare = 0.05;
  static constexpr Index kAhead = 3;  // Blocks by which prefetching leads a sweep.

  // Two for each class, whose rows then stay in cache: its short columns, then the others.
  struct Run {
    std::vector<Index> blocks;
    bool shuffled;
  };

  struct Progress {
    Lanes<T> worst = Lanes<T>::Zero();  // Of the violations met,
    Lanes<T> total = Lanes<T>::Zero();
    Lanes<T> agreement = Lanes<T>::Zero();  // and the force on the variables . their velocity.
  };

  double load_of(Index block) const { return kBlockLoad + hessian_.entries(block * width_); }

  // Fills the runs with the chosen blocks. Returns the load of all blocks.
  template <typename Chosen>
  LAMBDAPATH_FLATTEN double enlist(const Chosen& chosen) {
    const bool stored = hessian_.matrix() != nullptr;
    const Index classes = grouped_ || stored ? 1 : model_.classes;
    runs_.resize(2 * classes);
    for (Index r = 0; r < length(runs_); ++r) {
      runs_[r].blocks.clear();
      runs_[r].shuffled = r % 2 == 1;
    }
    double whole_load = 0;
    load_ = 0;
    for (Index k = 0; k < classes; ++k) {
      for (Index block = k, end = model_.blocks(); block < end; block += classes) {
        whole_load += load_of(block);
        if (!chosen(block) || (block == 0 && moves_.intercept_follows())) continue;
        load_ += load_of(block);
        const bool shuffled = stored || hessian_.entries(block * width_) > kFewEntries;
        runs_[2 * k + shuffled].blocks.push_back(block);
      }
    }
    stopped_.clear();
    last_.resize(model_.product.size());
    for (Index v = 0; v < length(last_); ++v) last_[v] = model_.coordinates[v].step;
    return whole_load;
  }

  // Whether conjugate gradients would now be quicker. They gain little on a face that keeps
  // changing, as it does with sparse columns or few rows. Tuned on `square`, `wide` and `text`.
  bool stalled() const {
    const bool patient = hessian_.matrix() == nullptr || problem_.rows < 2 * problem_.variables();
    const Index span = kExact ? 1 : (patient ? 8 : 4);
    const T rate = kExact ? 0.4 : (patient ? 0.9 : 0.7);
    return length(totals_) > span && !(totals_.back() < rate * totals_.end()[-1 - span]);
  }

  // Carries the blocks of the runs on by `momentum` times their last moves. If they are `broad`,
  // it is cheaper to carry the whole product on, and take back the share of those that stopped.
  LAMBDAPATH_FLATTEN void coast(const Lanes<T> momentum, bool broad) {
    const auto shift = [&](Index v, const Lanes<T>& change) {
      if (any_nonzero(change)) moves_.move(v, change);
    };
    const auto for_steps = [&](const std::vector<Index>& blocks, const auto& visit) {
      for (const Index block : blocks) {
        for (Index v = block * width_; v < (block + 1) * width_; ++v)
          visit(v, model_.coordinates[v].step);
      }
    };
    if (broad) {
      moves_.coast(momentum);
      for_steps(stopped_, [&](Index v, Lanes<T>& step) { shift(v, momentum * (last_[v] - step)); });
    }
    for (const Run& run : runs_) {
      for_steps(run.blocks, [&](Index v, Lanes<T>& step) {
        extrapolate(step, last_[v], momentum);
        if (!broad) shift(v, step - last_[v]);
      });
    }
  }

  // The first block, which is the intercept where there is one, goes last: all others move it.
  void shuffle(std::vector<Index>& blocks) {
    if (blocks.empty()) return;
    for (Index i = length(blocks); i > 1; --i)
      std::swap(blocks[i - 1], blocks[random_() * i >> 31]);
    std::iter_swap(std::min_element(blocks.begin(), blocks.end()), blocks.end() - 1);
  }

  LAMBDAPATH_FLATTEN void sweep(std::vector<Index>& blocks, bool shuffled, Progress& progress) {
    if (shuffled) shuffle(blocks);
    Progress found = progress;
    Index kept = 0;
    for (Index i = 0, count = length(blocks); i < count; ++i) {
      if (i % 256 == 0) problem_.team.monitor().poll();
      if (!grouped_ && i + kAhead < count) expect(blocks[i + kAhead]);
      const Index block = blocks[i];
      const bool moving = grouped_ ? minimise_group(block, found) : minimise(block, found);
      if (moving || totals_.empty()) {
        blocks[kept++] = block;
        load_ += load_of(block);
      } else {
        stopped_.push_back(block);
      }
    }
    blocks.resize(kept);
    progress = std::move(found);
  }

  // These three return whether anything is still in motion.

  bool minimise(Index v, Progress& found) {
    const Coordinate<T>& c = model_.coordinates[v];
    const Lanes<T> step = c.minimum(moves_.peek(v));
    const Lanes<T> force = (step - c.step) / c.inverse_curvature;
    note(force.abs() * c.inverse_tolerance, found);
    return move(v, step, force, found);
  }

  bool minimise_group(Index column, Progress& found) {
    const Group<T> group = model_.group(column);
    const Index first = column * width_;
    steps_.resize(width_);
    for (Index k = 0; k < width_; ++k) steps_[k] = moves_.peek(first + k);
    group.minimise(steps_.data(), model_.bounded);
    const Lanes<T> curvature = group.members->inverse_curvature.inverse();
    Lanes<T> squares = Lanes<T>::Zero();
    bool moving = false;
    for (Index k = 0; k < width_; ++k) {
      const Lanes<T> force = (steps_[k] - group.members[k].step) * curvature;
      squares += force.square();
      moving |= move(first + k, steps_[k], force, found);
    }
    note(squares.sqrt() * group.members->inverse_tolerance, found);
    return moving;
  }

  bool move(Index v, const Lanes<T>& step, const Lanes<T>& force, Progress& found) {
    Coordinate<T>& c = model_.coordinates[v];
    const Lanes<T> change = step - c.step, velocity = kExact ? change : step - last_[v];
    found.agreement += force * velocity;
    if (any_nonzero(change)) {
      c.step = step;
      moves_.move(v, change);
    }
    const Lanes<T> pace = velocity.abs().max(change.abs()) * c.inverse_tolerance;
    return any_nonzero<T>((pace - kAtRest * c.inverse_curvature).max(T{0}));
  }

  static void note(const Lanes<T>& violation, Progress& found) {
    found.worst = found.worst.max(violation);
    found.total += violation;
  }

  void expect(Index v) const {
    const auto* bytes = reinterpret_cast<const char*>(&model_.coordinates[v]);
    for (std::size_t at = 0; at < sizeof(Coordinate<T>); at += 64) prefetch(bytes + at);
    prefetch(&model_.product[v]);
    prefetch(&last_[v]);
    moves_.expect(v);
  }

  const Problem& problem_;
  Model<T>& model_;
  const H& hessian_;
  Moves<T, H> moves_;

  bool grouped_ = false;
  Index width_ = 1;  // Variables in a block.
  std::vector<Run> runs_;
  double load_ = 0;             // Of the blocks in the runs.
  std::vector<Index> stopped_;  // The blocks that left them in the last sweep.
  std::vector<T> totals_;       // Of the violations met in each sweep.
  Table<T> last_;               // The steps before the last sweep and the coasting that led to it.
  Table<T> steps_;              // Of one group.
  std::minstd_rand random_;
};

}  // namespace lambdapath::engine
