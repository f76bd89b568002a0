// loss = (y - eta)^2 / 2
#pragma once

#include "engine/family/univariate.hpp"

namespace lambdapath::engine {

struct GaussianRow {
  double target;

  static GaussianRow of(double y, double fixed) { return {y - fixed}; }

  UnitTerms at(double eta) const {
    const double error = eta - target;
    return {error * error / 2, error, 1};
  }
};

class Gaussian final : public Univariate<GaussianRow> {
 public:
  void check(const TableView& y) const override {
    check_range(y, -1e150, 1e150, "at most 1e150 in size, so that its square is finite");
  }

  std::vector<double> null_links(const ResponseMeans& means, bool /*intercept*/) const override {
    return means.y;
  }

  Harm harm(const double* /*y*/, const double* change, Index /*predictors*/) const override {
    return harm_of(*change, true, true);
  }

  void to_mean(double* /*link*/, Index /*predictors*/) const override {}

  bool gain_has_ended(const std::vector<double>& dev_ratio) const override {
    return dev_ratio.end()[-1] - dev_ratio.end()[-2] < kLeastGain * dev_ratio.back();
  }

  // The standard deviation of y, as in glmnet.
  double ridge_divisor(double null_loss, double shift) const override {
    const double spread = std::sqrt(2 * null_loss);
    if (!(spread > std::max(kEpsilon * std::abs(shift), 1e-150))) {
      throw InputError(
          "y (less any offset) is constant on the rows of positive weight, or varies by under "
          "1e-150: there is nothing to fit");
    }
    return spread;
  }

  bool is_quadratic() const override { return true; }
};

}  // namespace lambdapath::engine
