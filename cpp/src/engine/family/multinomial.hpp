// loss = log sum_k e^eta_k - sum_k y_k eta_k, for shares y that sum to 1.
#pragma once

#include <cmath>

#include "engine/family/family.hpp"
#include "engine/simd/math.hpp"
#include "message.hpp"

namespace lambdapath::engine {

class Multinomial final : public Family {
 public:
  void check(const TableView& y) const override {
    if (y.columns < 2) {
      throw InputError("y must have a column for each of two or more classes for multinomial");
    }
    for (Index i = 0; i < y.rows; ++i) {
      const auto row = Eigen::ArrayXd::Map(y.values + i * y.columns, y.columns);
      if (row.minCoeff() < 0 || std::abs(row.sum() - 1) > 1e-12) {
        throw InputError(message("y must hold shares that sum to 1, but row ", i, " does not"));
      }
    }
  }

  std::vector<double> null_links(const ResponseMeans& means, bool /*intercept*/) const override {
    std::vector<double> links;
    for (const double share : means.y) {
      if (share == 0) {
        throw InputError(message("y has no row of positive weight in class ", links.size()));
      }
      links.push_back(std::log(share));
    }
    return links;
  }

  void evaluate(const ResponseRows& rows, const RowTerms& terms, Totals& totals) const override {
    Totals sums;
    const Index size = rows.predictors * terms.width;
    for (Index i = 0; i < rows.count; ++i) {
      const RowTerms row{terms.width, terms.eta + i * size, terms.curvature + i * size,
                         terms.coupling + i * size};
      if (rows.weights[i] == 0) {
        for (double* values : {row.eta, row.curvature, row.coupling}) std::fill_n(values, size, 0);
      } else if (terms.width == kLanes) {
        evaluate_row<kLanes>(rows, i, row, sums);
      } else {
        evaluate_row<kHalfLanes>(rows, i, row, sums);
      }
    }
    sums.curvature /= static_cast<double>(rows.predictors);
    sums.residual /= static_cast<double>(rows.predictors);
    totals += sums;
  }

  Harm harm(const double* y, const double* change, Index predictors) const override {
    const Index most = std::max_element(change, change + predictors) - change;
    Harm worst;
    for (Index k = 0; k < predictors; ++k) {
      if (y[k] > 0 && change[most] - change[k] > worst.size)
        worst = {change[most] - change[k], most, k};
    }
    return worst;
  }

  void to_mean(double* link, Index predictors) const override {
    auto row = Eigen::ArrayXd::Map(link, predictors);
    row = (row - row.maxCoeff()).exp();
    row /= row.sum();
  }

 private:
  // Odds are taken against the likeliest class, and summed over the others, so that 1 - mu keeps
  // its precision when mu is near 1.
  template <int Width>
  LAMBDAPATH_FLATTEN static void evaluate_row(const ResponseRows& rows, Index i,
                                              const RowTerms& row, Totals& sums) {
    const double* y = rows.y + i * rows.predictors;
    const double weight = rows.weights[i], root_weight = std::sqrt(weight);
    Wide largest = Wide::Constant(-kInfinity), others = Wide::Zero(), ties = Wide::Constant(-1);
    Wide loss = Wide::Zero(), reciprocal;
    for (Index k = 0; k < rows.predictors; ++k) {
      double* eta = row.eta + k * Width;
      const double fixed = rows.fixed(i, k);
      vector_loop(Width, [&](Index l) { largest[l] = greater(largest[l], eta[l] += fixed); });
    }
    for (Index k = 0; k < rows.predictors; ++k) {
      double* eta = row.eta + k * Width;
      const double share = y[k], entropy = share * (1 - share) > 0 ? -share * std::log(share) : 0;
      vector_loop(Width, [&](Index l) {
        const double gap = eta[l] - largest[l], odds = exponential(gap).value();
        eta[l] = odds;
        others[l] += odds < 1 ? odds : 0;
        ties[l] += odds < 1 ? 0.0 : 1.0;
        loss[l] -= share * gap + entropy;
      });
    }
    vector_loop(Width, [&](Index l) {
      const OnePlus total = one_plus(others[l] += ties[l]);
      reciprocal[l] = total.reciprocal;
      sums.loss[l] += weight * (loss[l] + total.log);
    });
    for (Index k = 0; k < rows.predictors; ++k) {
      const double share = y[k];
      vector_loop(Width, [&](Index l) {
        const Index at = k * Width + l;
        const double odds = row.eta[at], mean = odds * reciprocal[l];
        const double rest = others[l] * reciprocal[l];
        const double slope = weight * (odds < 1 ? mean - share : (1 - share) - rest);
        const double bend = weight * mean * (odds < 1 ? 1 - mean : rest);
        row.eta[at] = slope;
        row.curvature[at] = bend;
        row.coupling[at] = root_weight * mean;
        sums.curvature[l] += bend;
        sums.residual[l] += std::abs(slope);
      });
    }
  }
};

}  // namespace lambdapath::engine
