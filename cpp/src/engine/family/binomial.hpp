// loss = log(1 + e^eta) - y eta, for a share of events y in [0, 1].
#pragma once

#include "engine/family/univariate.hpp"
#include "engine/simd/math.hpp"

namespace lambdapath::engine {

// It takes the odds of the less likely class, whose probability keeps its precision however small
// it is, with the sign of the link. Binomial::to_odds has already counted the loss.
struct BinomialRow {
  double y;

  static BinomialRow of(double y, double /*fixed*/) { return {y}; }

  UnitTerms at(double signed_odds) const {
    const double odds = std::abs(signed_odds), likely = 1 / (1 + odds), unlikely = odds * likely;
    return {0, signed_odds > 0 ? (1 - y) - unlikely : unlikely - y, unlikely * likely};
  }
};

class Binomial final : public Univariate<BinomialRow> {
 public:
  void check(const TableView& y) const override {
    check_range(y, 0, 1, "between 0 and 1 for the binomial family");
  }

  std::vector<double> null_links(const ResponseMeans& means, bool /*intercept*/) const override {
    if (means.y[0] == 0 || means.complement[0] == 0) {
      throw InputError(
          message("y has only one class (", means.y[0] == 0 ? 0 : 1,
                  ") among the rows of positive weight; the binomial family needs two"));
    }
    return {std::log(means.y[0]) - std::log(means.complement[0])};
  }

  // Three loops are quicker than one, because a processor overlaps only short iterations.
  void evaluate(const ResponseRows& rows, const RowTerms& terms, Totals& totals) const override {
    totals.loss +=
        terms.width == kLanes ? to_odds<kLanes>(rows, terms) : to_odds<kHalfLanes>(rows, terms);
    Univariate::evaluate(rows, terms, totals);
  }

  Harm harm(const double* y, const double* change, Index /*predictors*/) const override {
    return harm_of(*change, *y > 0, *y < 1);
  }

  void to_mean(double* link, Index /*predictors*/) const override {
    *link = 1 / (1 + std::exp(-*link));
  }

 private:
  // Replaces eta by the signed odds, and returns the loss.
  template <int Width>
  LAMBDAPATH_FLATTEN static Wide to_odds(const ResponseRows& rows, const RowTerms& terms) {
    const Wide linear_loss = reduce<Width>(rows, terms);
    // Rows of one weight share a logarithm: `product` is that of their 1 + odds, less 1.
    Wide loss = Wide::Zero(), product = Wide::Zero();
    double product_weight = 0;
    const auto take_logarithm = [&] {
      vector_loop(Width, [&](Index l) {
        loss[l] += product_weight * one_plus(product[l]).log;
        product[l] = 0;
      });
    };
    for (Index i = 0; i < rows.count; ++i) {
      const double weight = rows.weights[i];
      if (weight == 0) continue;
      if (weight != product_weight) take_logarithm();
      product_weight = weight;
      double* eta = terms.eta + i * Width;
      const double* r = terms.curvature + i * Width;
      vector_loop(Width, [&](Index l) {
        const double odds = std::abs(eta[l] = exponential({eta[l], r[l]}).value());
        product[l] += odds + odds * product[l];
      });
    }
    take_logarithm();
    return linear_loss + loss;
  }

  // Leaves the Reduced form of the odds in eta, with the sign of the link, and in the curvature.
  // Returns the loss apart from log(1 + odds).
  template <int Width>
  static Wide reduce(const ResponseRows& rows, const RowTerms& terms) {
    Wide loss = Wide::Zero();
    double entropy = 0;
    for (Index i = 0; i < rows.count; ++i) {
      const double weight = rows.weights[i], y = rows.y[i], fixed = rows.fixed(i, 0);
      if (weight == 0) continue;
      if (y * (1 - y) > 0) entropy -= weight * (y * std::log(y) + (1 - y) * std::log1p(-y));
      const double if_above = weight * (1 - y), if_below = -weight * y;
      double *eta = terms.eta + i * Width, *r = terms.curvature + i * Width;
      vector_loop(Width, [&](Index l) {
        const double link = eta[l] + fixed;
        const Reduced odds = reduced(-std::abs(link));
        eta[l] = std::copysign(odds.power, link);
        r[l] = odds.r;
        loss[l] += greater(if_above * link, if_below * link);
      });
    }
    return loss - entropy;
  }
};

}  // namespace lambdapath::engine
