// One stored Gram matrix serves every lane. Each lane corrects it with the secants of its own last
// steps (BFGS; Nocedal and Wright, Numerical Optimization, chapter 6), kept apart as a low-rank
// sum.
#pragma once

#include <array>
#include <deque>

#include "engine/simd/lane_sources.hpp"
#include "engine/solver/hessian.hpp"
#include "threads/team.hpp"

namespace lambdapath::engine {

template <typename T>
class GramHessian final : public Hessian<T> {
 public:
  explicit GramHessian(Team& team) : team_(team) {}

  Symmetric<T> gram;

  // Call when the variables have changed.
  void forget() { secants_.clear(); }

  // Call when `gram` has changed. It suits one lane, so the others still need their last secants.
  void renew() {
    while (length(secants_) > 1) secants_.pop_front();
    for (Secant& secant : secants_) secant.predicted.clear();
  }

  // Notes that `step` changed the gradient by `response`.
  void remember(Table<T> step, Table<T> response) {
    if (length(secants_) == kMemory) secants_.pop_front();
    secants_.push_back({std::move(step), std::move(response), {}});
  }

  void copy_lanes(const LaneCopies& copies) {
    for (Secant& secant : secants_) {
      for (Table<T>* table : {&secant.step, &secant.response, &secant.predicted})
        copies.apply(*table);
    }
  }

  // Call before use, and after any of the above.
  LAMBDAPATH_FLATTEN void prepare() {
    this->diagonal.resize(gram.size);
    moved_.resize(std::max(gram.size, kLongBatch));
    changes_.resize(moved_.size());
    for (Index v = 0; v < gram.size; ++v) this->diagonal[v].setConstant(gram(v, v));
    rank_ = 0;
    for (Secant& secant : secants_) add_correction(secant);
    for (Index v = 0; v < gram.size; ++v) {
      this->diagonal[v] = this->diagonal[v].max(gram(v, v) / kMostCorrection);
    }
  }

  LAMBDAPATH_FLATTEN Lanes<T> peek(Index v, const Table<T>& product) override {
    Lanes<T> sum = product[v], corrected = Lanes<T>::Zero();
    const T* row = &gram(v, 0);  // The next flush needs this row too.
    Index u = 0;
    for (; u + 2 <= pending_; u += 2) {
      sum += row[moved_[u]] * changes_[u];
      corrected += row[moved_[u + 1]] * changes_[u + 1];
    }
    if (u < pending_) sum += row[moved_[u]] * changes_[u];
    for (Index r = 0; r < rank_; r += 2) {
      corrected += factors_[r][v] * loads_[r] - factors_[r + 1][v] * loads_[r + 1];
    }
    return sum + corrected;
  }

  LAMBDAPATH_FLATTEN void move(Index v, const Lanes<T>& change, Table<T>& product) override {
    queue(v, change);
    for (Index r = 0; r < rank_; ++r) loads_[r] += factors_[r][v] * change;
    if (pending_ == (gram.size < kLongRow ? kShortBatch : kLongBatch)) flush(product);
  }

  void coast(const Lanes<T>& momentum, Table<T>& product) override {
    flush(product);
    extrapolate(product, last_product_, momentum);
    extrapolate(loads_, last_loads_, momentum);
  }

  void settle(Table<T>& product) override {
    flush(product);
    add_loads(product);
  }

  void add_product(const Table<T>& directions, Table<T>& product) override {
    add_gram_product(directions, product);
    for (Index r = 0; r < rank_; ++r) loads_[r] = dot(factors_[r], directions);
    add_loads(product);
  }

  const Symmetric<T>* matrix() const override { return &gram; }

 private:
  static constexpr Index kMemory = 4;

  // Moves that share one pass over the product. A long batch of long rows is worth sharing out.
  static constexpr Index kShortBatch = 16;
  static constexpr Index kLongBatch = 32;
  static constexpr Index kLongRow = 600;
  static constexpr Index kTaskRows = 256;

  static constexpr T kMostCorrection = 1e3;  // Beyond this factor a secant would drown in rounding.

  struct Secant {
    Table<T> step, response;
    Table<T> predicted;  // gram * step
  };

  // H += y y' / s'y - Hs (Hs)' / s'Hs
  void add_correction(Secant& secant) {
    if (secant.predicted.empty()) {
      set_zero(secant.predicted, gram.size);
      add_gram_product(secant.step, secant.predicted);
    }
    Table<T>&gained = factors_[rank_], &lost = factors_[rank_ + 1];
    lost = secant.predicted;
    for (Index r = 0; r < rank_; ++r) loads_[r] = dot(factors_[r], secant.step);
    add_loads(lost);
    const Lanes<T> found = dot(secant.step, secant.response), expected = dot(secant.step, lost);
    const Lanes<bool> valid = found * kMostCorrection > expected &&
                              expected * kMostCorrection > found &&
                              expected > T(1e-6) * dot(secant.step, secant.step);
    const Lanes<T> gain = valid.select(found.sqrt().inverse(), T{0});
    const Lanes<T> loss = valid.select(expected.sqrt().inverse(), T{0});
    gained.resize(gram.size);
    for (Index v = 0; v < gram.size; ++v) {
      gained[v] = secant.response[v] * gain;
      lost[v] *= loss;
      this->diagonal[v] += gained[v].square() - lost[v].square();
    }
    rank_ += 2;
  }

  LAMBDAPATH_FLATTEN void add_loads(Table<T>& product) {
    Lanes<T>* out = product.data();
    for (Index r = 0; r < rank_; r += 2) {
      const Lanes<T>*gained = factors_[r].data(), *lost = factors_[r + 1].data();
      const Lanes<T> gain = loads_[r], loss = loads_[r + 1];
      for (Index v = 0, size = gram.size; v < size; ++v)
        out[v] += gained[v] * gain - lost[v] * loss;
    }
    for (Lanes<T>& load : loads_) load.setZero();
  }

  void queue(Index v, const Lanes<T>& change) {
    moved_[pending_] = v;
    changes_[pending_++] = change;
  }

  // product += gram * (the queued moves)
  void flush(Table<T>& product) {
    const auto add_part = [&](Index first, Index last) {
      ReadAhead ahead;
      for (Index u = 0; u < pending_; u += kLongBatch) {
        const auto row = [moved = &moved_[u], stride = gram.stride](Index k) {
          return moved[k] * stride;
        };
        multiply_add(Left{&gram.values[first], Fixed<1>{}, row}, last - first,
                     std::min(kLongBatch, pending_ - u), kLanes,
                     Rows<const T>{changes_[u].data(), kLanes}, Rows{product[first].data(), kLanes},
                     ahead);
      }
    };
    if (gram.size <= kTaskRows) {
      add_part(0, gram.size);
    } else {
      const Index tasks = std::min<Index>(team_.size(), divide_up(gram.size, kTaskRows));
      const Index share = divide_up(gram.size, tasks * kLanes) * kLanes;
      team_.run_ranges(gram.size, share, 2.0 * gram.size * pending_, add_part);
    }
    pending_ = 0;
  }

  void add_gram_product(const Table<T>& directions, Table<T>& product) {
    for (Index v = 0; v < gram.size; ++v) {
      if (any_nonzero(directions[v])) queue(v, directions[v]);
    }
    flush(product);
  }

  Team& team_;
  std::deque<Secant> secants_;
  Index rank_ = 0;
  std::array<Table<T>, 2 * kMemory> factors_;  // H = gram + sum_r (-1)^r factor_r factor_r'
  Table<T> loads_ = Table<T>(2 * kMemory, Lanes<T>::Zero());  // factor_r . (unsettled moves)

  Table<T> last_product_, last_loads_;  // As `coast` last found them.

  Index pending_ = 0;  // Queued moves, which the product does not yet hold.
  std::vector<Index> moved_;
  Table<T> changes_;
};

}  // namespace lambdapath::engine
