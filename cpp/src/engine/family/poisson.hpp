// loss = e^eta - y eta, for any real y >= 0.
#pragma once

#include "engine/family/univariate.hpp"
#include "engine/simd/math.hpp"

namespace lambdapath::engine {

struct PoissonRow {
  double y, unit, fixed;

  // Measuring eta from log y keeps the deviance and the slope precise for huge counts.
  PoissonRow(double y, double fixed)
      : y(y), unit(y > 0 ? y : 1), fixed(unit == 1 ? fixed : fixed - std::log(unit)) {}

  UnitTerms at(double eta) const {
    const double log_ratio = eta + fixed;
    const Exponential ratio = exponential(log_ratio);
    const double mean = unit * ratio.value();
    const double excess = y * ratio.minus_one();
    const double slope = y > 0 ? excess : mean;
    // Past the clip in `exponential` the loss must still rise.
    const double beyond = greater(log_ratio - kLargestExponent, 0.0);
    return {slope - y * log_ratio + mean * beyond, slope, mean};
  }
};

class Poisson final : public Univariate<PoissonRow> {
 public:
  void check(const TableView& y) const override {
    check_range(y, 0, 1e100, "non-negative (and at most 1e100) for the poisson family");
  }

  std::vector<double> null_links(const ResponseMeans& means, bool intercept) const override {
    if (intercept && means.y[0] == 0) {
      throw InputError(
          "y is zero on all rows of positive weight; the poisson family needs a positive count");
    }
    return {std::log(means.y[0])};
  }

  Harm harm(const double* y, const double* change, Index /*predictors*/) const override {
    return harm_of(*change, *y > 0, true);
  }

  void to_mean(double* link, Index /*predictors*/) const override { *link = std::exp(*link); }

  bool gain_has_ended(const std::vector<double>& dev_ratio) const override {
    return dev_ratio.end()[-1] - dev_ratio.end()[-5] < 10 * kLeastGain * dev_ratio.back();
  }
};

}  // namespace lambdapath::engine
