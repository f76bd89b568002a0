// loss = log(1 + e^eta) - y eta, for a share of events y in [0, 1].
#pragma once

#include "engine/family/univariate.hpp"

namespace lambdapath::engine {

struct BinomialRow {
  static constexpr bool kHasOdds = true;
  double y, fixed, entropy = 0;

  BinomialRow(double y, double fixed) : y(y), fixed(fixed) {
    if (y * (1 - y) > 0) entropy = -y * std::log(y) - (1 - y) * std::log1p(-y);
  }

  // Written in the less likely class, whose probability keeps its precision however small it is.
  UnitTerms at(double eta, double odds) const {
    const double link = eta + fixed, size = std::abs(link);
    const double likely = 1 / (1 + odds), unlikely = odds * likely;
    const double observed = link > 0 ? 1 - y : y;
    const double excess = unlikely - observed;
    return {observed * size - entropy, link > 0 ? -excess : excess, unlikely * likely};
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

  Harm harm(const double* y, const double* change, Index /*predictors*/) const override {
    return harm_of(*change, *y > 0, *y < 1);
  }

  void to_mean(double* link, Index /*predictors*/) const override {
    *link = 1 / (1 + std::exp(-*link));
  }
};

}  // namespace lambdapath::engine
