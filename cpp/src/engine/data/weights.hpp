#pragma once

#include <vector>

#include "engine/simd/lanes.hpp"
#include "lambdapath/views.hpp"

namespace lambdapath::engine {

struct Weights {
  std::vector<double> shares;  // They sum to 1.
  double total = 0;            // Before scaling.
  double largest = 0;
  Index heaviest = 0;

  // Exact if value_at is constant on the rows of positive weight.
  template <typename ValueAt>
  double mean_of(const ValueAt& value_at) const {
    const double origin = value_at(heaviest);
    double plain = 0;
    bool constant = true;
    for (Index first = 0; first < length(shares); first += kBlockRows) {
      double part = 0;  // One long sum would leave the null model short of its tolerance.
      for (Index i = first; i < std::min(first + kBlockRows, length(shares)); ++i) {
        part += shares[i] * value_at(i);
        constant &= shares[i] == 0 || value_at(i) == origin;
      }
      plain += part;
    }
    return constant ? origin : plain;
  }
};

[[noreturn]] inline void refuse_zero_weights() {
  throw InputError("weights are zero on every training row");
}

// `given`, or ones, with zeros for the rows `left_out`. If none is left, the total is 0.
inline Weights training_weights(const TableView& given, Index n,
                                const std::vector<Index>& left_out) {
  Weights weights;
  weights.shares.assign(n, 1);
  if (!given.absent()) std::copy_n(given.values, n, weights.shares.begin());
  for (const Index row : left_out) weights.shares[row] = 0;
  auto shares = Eigen::ArrayXd::Map(weights.shares.data(), n);
  const double largest = weights.largest = shares.maxCoeff(&weights.heaviest);
  if (largest == 0) return weights;
  shares /= largest;  // First, so that the sum cannot overflow.
  // In order, because a vectorised sum would depend on the alignment of the array.
  double sum = 0;
  for (const double share : weights.shares) sum += share;
  shares /= sum;
  weights.total = largest * sum;
  return weights;
}

}  // namespace lambdapath::engine
