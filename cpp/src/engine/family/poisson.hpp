// loss = e^eta - y eta, for any real y >= 0.
#pragma once

#include "engine/family/univariate.hpp"
#include "engine/simd/math.hpp"

namespace lambdapath::engine {

// The mean is taken in units of y, which keeps the deviance and the slope precise for huge counts.
// A y near 0 cannot be the unit, because the ratio would pass the clip in `exponential`.
struct PoissonRow {
  double y, unit;
  double over_y, over_unit;  // The log of the mean at eta = 0 over each of them.

  static constexpr double kLeastUnit = 1e-100;

  static PoissonRow of(double y, double fixed) {
    const double over_y = fixed - logarithm(greater(y, 1e-300));
    return {y, y > kLeastUnit ? y : 1, over_y, y > kLeastUnit ? over_y : fixed};
  }

  UnitTerms at(double eta) const {
    const double log_ratio = eta + over_unit;
    const Exponential ratio = exponential(log_ratio);
    const double rough = unit * ratio.power, rest = rough * ratio.rest;
    const double mean = rough + rest, slope = (rough - y) + rest;
    // Past the clip the loss must still rise.
    const double beyond = greater(log_ratio - kLargestExponent, 0.0);
    return {slope - y * (eta + over_y) + mean * beyond, slope, mean};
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
    if (intercept && means.y[0] < 1e-200) {
      throw InputError(
          "y has a mean under 1e-200, which is too small for the poisson family: rescale it");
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
