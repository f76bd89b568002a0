// The cost model: CPU cycles for all lanes, from the shape of the working set alone. It never looks
// at a clock or at the thread count, so a fit takes the same steps every time.
#pragma once

#include "engine/solver/problem.hpp"

namespace lambdapath::engine {

struct Costs {
  double pass;           // An exact gradient.
  double scan;           // A check of all columns.
  double gram;           // Building a Gram matrix.
  double gram_step;      // A sweep or product with it,
  double factored_step;  // or through the columns.
  double projection;     // Deciding separation by ConeProjection.
  bool gram_fits;

  explicit Costs(const Problem& problem) {
    const DesignSize size = problem.data.size();
    const double classes = problem.classes, variables = problem.variables();
    const double entries = size.entries * classes, squares = variables * variables;
    const double bookkeeping = 60 * variables;
    pass = entries * (size.sparse ? 8 : 2.5) + 50 * classes * problem.rows + 4 * bookkeeping;
    scan = pass / 2 + size.scan_cycles * classes;
    const double class_pairs = std::max(1.0, classes * (classes - 1) / 2);
    const double products = size.sparse ? 1.5 * size.pairs : size.pairs / 64 + size.entries / 2;
    gram = pass / 2 + class_pairs * (products + 8.0 * problem.rows) + 3 * squares;
    projection = 2 * variables * (pass / 4 + 5 * squares);
    gram_step = 0.6 * squares + bookkeeping;
    factored_step =
        entries * (size.sparse ? 8 : 4) + 20 * (classes - 1) * problem.rows + 3 * bookkeeping;
    gram_fits = sizeof(float) * squares <= std::max(kLeastGramBytes, size.bytes / 16) &&
                variables <= kMostGramVariables;
    if (problem.data.factoring() == nullptr) {
      gram_fits = true;
      factored_step = kInfinity;
    }
  }

  // A typical outer step takes kInnerSteps inner ones. A Gram matrix lasts for a few outer steps,
  // but being stale it needs more of them.
  bool prefer_gram() const {
    return gram_fits && 2.2 * (pass + kInnerSteps * gram_step + gram / 4) <
                            1.3 * pass + kInnerSteps * factored_step;
  }

  static constexpr double kInnerSteps = 8;
  static constexpr double kLeastGramBytes = 36e6;
};

}  // namespace lambdapath::engine
