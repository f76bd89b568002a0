// A family turns linear predictors into loss, slope and curvature. It never sees X.
#pragma once

#include <vector>

#include "engine/simd/lanes.hpp"
#include "lambdapath/options.hpp"
#include "lambdapath/views.hpp"

namespace lambdapath::engine {

// Consecutive rows. The linear predictor of row i and class k is eta + fixed(i, k).
struct ResponseRows {
  Index count;            // At most kBlockRows.
  Index predictors;       // K
  const double* y;        // count x K
  const double* weights;  // count
  const double* offset;   // count x K, or null
  const double* shift;    // K: a first guess at the intercepts, kept apart for precision

  double fixed(Index i, Index k) const {
    return offset ? offset[i * predictors + k] + shift[k] : shift[k];
  }
};

// Weighted sums over rows (and means over classes).
struct Totals {
  Wide loss = Wide::Zero();       // Half the deviance.
  Wide curvature = Wide::Zero();  // The second derivative of the loss.
  Wide residual = Wide::Zero();   // |y - mu|

  void operator+=(const Totals& other) {
    loss += other.loss;
    curvature += other.curvature;
    residual += other.residual;
  }
};

// Arrays of count x K x width, where width is kHalfLanes or kLanes. A row's weighted K x K Hessian
// has `curvature` on its diagonal and -coupling_k * coupling_l off it.
struct RowTerms {
  Index width;
  double* eta;  // On return, the weighted slope w (mu - y).
  double* curvature;
  double* coupling;  // Written only if K > 1.
};

// Weighted means, one for each class.
struct ResponseMeans {
  std::vector<double> y;
  std::vector<double> complement;  // Of 1 - y, which the mean of y cannot give when it is near 1.
  std::vector<double> offset;
};

// How far a change moves one row's predictors against its response: by the change of the `rising`
// predictor less that of the `falling` one. Either may be kNeither.
struct Harm {
  static constexpr Index kNeither = -1;

  double size = 0;
  Index rising = kNeither;
  Index falling = kNeither;
};

class Family {
 public:
  // Throws InputError unless the finite table y holds responses of this family.
  virtual void check(const TableView& y) const = 0;

  // The links of the means of y. Throws InputError if y leaves nothing to estimate.
  virtual std::vector<double> null_links(const ResponseMeans& means, bool intercept) const = 0;

  // Fills `terms` and adds to `totals`. Stable at any eta; rows of weight 0 give zeros.
  virtual void evaluate(const ResponseRows& rows, const RowTerms& terms, Totals& totals) const = 0;

  // For a `change` of K values. The loss has no minimum along a direction that moves some row, and
  // harms none.
  virtual Harm harm(const double* y, const double* change, Index predictors) const = 0;

  // Turns one row's links into the mean of y.
  virtual void to_mean(double* link, Index predictors) const = 0;

  // Whether a generated path should end, given its dev_ratio at five points or more.
  virtual bool gain_has_ended(const std::vector<double>& dev_ratio) const {
    return dev_ratio.end()[-1] - dev_ratio.end()[-2] < kLeastGain;
  }

  // What the ridge term is divided by. Throws InputError if the null model leaves nothing to fit.
  virtual double ridge_divisor(double /*null_loss*/, double /*shift*/) const { return 1; }

  virtual bool is_quadratic() const { return false; }

 protected:
  static constexpr double kLeastGain = 1e-5;  // glmnet's fdev.
  ~Family() = default;
};

const Family& family_of(lambdapath::Family name);

}  // namespace lambdapath::engine
