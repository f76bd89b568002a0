#include "engine/path/screen.hpp"

#include <cmath>
#include <utility>

#include "engine/solver/certificate.hpp"

namespace lambdapath::engine {

// A column's score is its gradient over the threshold at which it enters.
struct Appetite {
  double lookahead;   // The most by which scores are raised for the lambdas to come.
  double candidate;   // Columns that score more join the working set,
  double idle;        // and those at zero that score less leave it.
  double growth;      // The most that it grows at once, as a share of its size.
  double nearly_all;  // Past this share of the columns, it takes them all.
};

namespace {

constexpr Index kFewColumns = 48;       // With so few, screening costs more than it saves,
constexpr Index kFewTallColumns = 256;  // and on tall data a scan costs as much as a whole pass.

// With more rows than columns most columns enter in the end, and rebuilding is the main cost. On
// wide data thousands lie just under the threshold. Tuned on `square`, `wide` and `imdb_bow`.
constexpr Appetite kTallAppetite{1.4, 0.9, 0.5, 2, 0.4};
constexpr Appetite kWideAppetite{1, 0.99, 0.99, 0.7, 0.7};
constexpr Index kLeastGrowth = 64;

}  // namespace

Screen::Screen(Problem& problem, Iterate& start)
    : problem_(problem), usable_(length(problem.usable_columns())) {
  const bool take_all = problem.options.alpha == 0 || usable_ <= kFewColumns ||
                        (usable_ <= kFewTallColumns && problem.rows > usable_);
  std::vector<Index> chosen = take_all ? problem.usable_columns() : working_columns();
  if (!take_all) {
    l1_.resize(problem.columns);
    for (Index j = 0; j < problem.columns; ++j)
      l1_[j] = static_cast<float>(std::min(problem.l1(j), 1e30));
    scan_gradients(start);
    for (const Index column : strongest_outsiders()) chosen.push_back(column);
  }
  problem.select(std::move(chosen), {&start.coefficients});
  start = problem.evaluate(std::move(start.coefficients), 1);
  start.copy_lanes(LaneCopies::all_from(0));

  const double noise = Certificate(problem, start, Wide::Zero(), 1).noise[0];
  for (Index j = 0; j < length(problem.terms()); ++j) {
    const Term& term = problem.terms()[j];
    double size = 0;
    for (Index k = 0; term.penalised() && k < problem.classes; ++k) {
      const double gradient =
          start.gradient[j * problem.classes + k][0] - term.drift * start.gradient[k][0];
      size = problem.grouped() ? std::hypot(size, gradient) : std::max(size, std::abs(gradient));
    }
    if (size > noise) entry_lambda_ = std::max(entry_lambda_, size / problem.factor(term.column));
  }
}

void Screen::scan(const Iterate& at, const Wide& lambda) {
  scan_gradients(at);
  aim(lambda);
}

void Screen::aim(const Wide& lambda) {
  find_contenders((unit_ / lambda).min(1e300) * appetite().lookahead / appetite().candidate);
}

void Screen::scan_gradients(const Iterate& at) {
  ++problem_.work.scans;
  unit_ = at.residual.max(1e-280);
  problem_.data.scan(at.coefficients, unit_, scan_);
  intercept_gradient_.resize(problem_.classes);
  for (Index k = 0; k < problem_.classes; ++k) intercept_gradient_[k] = at.gradient[k] / unit_;
}

template <typename GradientOf>
EIGEN_ALWAYS_INLINE Wide Screen::pull(Index column, bool within_limits,
                                      const GradientOf& gradient_of) const {
  const bool may_rise = !within_limits || problem_.upper_limit(column) > 0;
  const bool may_fall = !within_limits || problem_.lower_limit(column) < 0;
  const double drift = problem_.drift(column);
  Wide result = Wide::Zero();
  for (Index k = 0; k < problem_.classes; ++k) {
    const Wide gradient = gradient_of(k) - drift * intercept_gradient_[k];
    Wide rate = Wide::Zero();
    if (may_rise) rate = rate.max(scan_.error - gradient);
    if (may_fall) rate = rate.max(scan_.error + gradient);
    for_lanes([&](Index l) {  // A float may have overflowed.
      const double found = rate[l];
      rate[l] = std::abs(gradient[l]) < kInfinity ? found : kInfinity;
    });
    result = problem_.grouped() ? Wide(result + rate.square()) : Wide(result.max(rate));
  }
  return problem_.grouped() ? Wide(result.sqrt()) : result;
}

EIGEN_ALWAYS_INLINE Wide Screen::pull(Index column, bool within_limits) const {
  return pull(column, within_limits, [&](Index k) {
    return converted<double>(scan_.gradient[column * problem_.classes + k]);
  });
}

template <typename Visit>
EIGEN_ALWAYS_INLINE void Screen::for_outsiders(const Visit& visit) const {
  auto inside = problem_.terms().begin() + 1;
  for (Index column = 0; column < problem_.columns; ++column) {
    if (inside != problem_.terms().end() && inside->column == column) {
      ++inside;
    } else if (problem_.usable(column)) {
      visit(column);
    }
  }
}

// A rough test in single precision, which nearly every column fails.
LAMBDAPATH_FLATTEN void Screen::find_contenders(const Wide& weights) {
  const Index classes = problem_.classes;
  Wide slack = Wide::Zero();
  for (const Wide& gradient : intercept_gradient_) slack = slack.max(gradient.abs());
  const Lanes<float> margin = (slack + scan_.error).min(1e30).cast<float>();  // |drift| < 1
  const Lanes<float> per_l1 =
      (0.999 / (weights * (problem_.grouped() ? std::sqrt(classes) : 1))).min(1e30).cast<float>();
  contenders_.clear();
  const Lanes<float>* gradients = scan_.gradient.data();
  for_outsiders([&](Index column) {
    const Lanes<float> threshold = per_l1 * l1_[column] - margin;
    Lanes<float> flags = Lanes<float>::Zero();
    for (Index k = 0; k < classes; ++k) {
      const Lanes<float> size = gradients[column * classes + k].abs();
      for_lanes([&](Index l) { flags[l] = size[l] < threshold[l] ? flags[l] : 1.0F; });
    }
    if (any_nonzero(flags)) contenders_.push_back(column);
  });
}

Appetite Screen::appetite() const {
  return problem_.rows > 2 * usable_ ? kTallAppetite : kWideAppetite;
}

std::vector<Index> Screen::working_columns() const {
  std::vector<Index> columns;
  for (Index j = 1; j < length(problem_.terms()); ++j)
    columns.push_back(problem_.terms()[j].column);
  return columns;
}

// Those that may be the strongest in lane 0, given the scan's error.
LAMBDAPATH_FLATTEN std::vector<Index> Screen::strongest_outsiders() const {
  const double slack = 2 * scan_.error[0] * std::sqrt(problem_.classes);
  double surely_reached = 0;
  std::vector<double> bounds(problem_.columns);
  for_outsiders([&](Index column) {
    const double bound = bounds[column] = pull(column, false)[0];
    if (bound < kInfinity)
      surely_reached = std::max(surely_reached, (bound - slack) / problem_.factor(column));
  });
  std::vector<Index> found;
  for_outsiders([&](Index column) {
    if (bounds[column] > surely_reached * problem_.factor(column)) found.push_back(column);
  });
  return found;
}

LAMBDAPATH_FLATTEN Wide Screen::clean_lanes(const Wide& lambda) const {
  Wide entry = Wide::Zero();
  for (const Index column : contenders_) {
    entry = entry.max(pull(column, true) * (1 / std::max(problem_.l1(column), 1e-300)));
  }
  return (entry * unit_ <= lambda).cast<double>();
}

LAMBDAPATH_FLATTEN bool Screen::revise(const Wide& lambda, const Wide& lookahead,
                                       const Wide& urgent, bool may_drop, Iterate& at,
                                       Table<double>& trial) {
  const Appetite appetite = this->appetite();
  const Wide per_lambda = (unit_ / lambda).min(1e300);
  const Wide reach = lookahead.min(appetite.lookahead) * per_lambda;
  const auto score_of = [&](const Wide& pull, const Wide& weights, Index column) {
    Wide scores = Wide::Zero();
    blend<double>(scores, weights, pull * weights);
    return scores.maxCoeff() / std::max(problem_.l1(column), 1e-300);
  };
  std::vector<std::pair<std::pair<bool, double>, Index>> candidates;  // By urgency, then score.
  bool needed = false;
  for (const Index column : contenders_) {
    const Wide found = pull(column, true);
    if (!((found * reach).maxCoeff() <= appetite.candidate * problem_.l1(column))) {
      const double score = score_of(found, reach, column);
      needed |= score >= 1 - 1e-12;
      candidates.push_back(
          {{score_of(found, urgent * per_lambda, column) >= 1 - 1e-12, score}, column});
    }
  }
  if (!needed) return false;
  // So few columns cost little beside the further scan that leaving them out would take.
  const Index cheap = std::min(usable_ / 16, problem_.rows / 4);
  const Index room = std::max(
      {kLeastGrowth, cheap, static_cast<Index>(appetite.growth * length(problem_.terms()))});
  if (length(candidates) > room) {
    std::nth_element(candidates.begin(), candidates.begin() + room, candidates.end(),
                     std::greater<>());
    candidates.resize(room);
  }

  std::vector<Index> chosen;
  chosen.reserve(candidates.size() + problem_.terms().size());
  for (const auto& candidate : candidates) chosen.push_back(candidate.second);
  for (Index j = 1; j < length(problem_.terms()); ++j) {
    const Term& term = problem_.terms()[j];
    bool keep = !may_drop || !term.penalised();
    for (Index v = j * problem_.classes; !keep && v < (j + 1) * problem_.classes; ++v) {
      keep = any_nonzero(at.coefficients[v]) || any_nonzero(trial[v]);
    }
    const auto gradient_of = [&](Index k) -> Wide {
      return at.gradient[j * problem_.classes + k] / unit_;
    };
    if (keep || score_of(pull(term.column, true, gradient_of), reach, term.column) > appetite.idle)
      chosen.push_back(term.column);
  }
  if (length(chosen) > appetite.nearly_all * usable_) chosen = problem_.usable_columns();
  fill_gradients(problem_.select(std::move(chosen), {&at.coefficients, &at.gradient, &trial}), at);
  return true;
}

// From the scan, for the terms at these positions.
void Screen::fill_gradients(const std::vector<Index>& positions, Iterate& at) const {
  const Index classes = problem_.classes;
  for (const Index j : positions) {
    const Index column = problem_.terms()[j].column;
    for (Index k = 0; k < classes; ++k) {
      const Wide gradient = converted<double>(scan_.gradient[column * classes + k]) * unit_;
      at.gradient[j * classes + k] = gradient.isFinite().select(gradient, 0.0);
    }
  }
}

}  // namespace lambdapath::engine
