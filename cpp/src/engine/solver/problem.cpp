#include "engine/solver/problem.hpp"

#include <cmath>
#include <numeric>

#include "message.hpp"

namespace lambdapath::engine {

LAMBDAPATH_FLATTEN void Iterate::take(const Wide& chosen, const Iterate& other) {
  for (Index v = 0; v < length(coefficients); ++v) {
    blend(coefficients[v], chosen, other.coefficients[v]);
    blend(gradient[v], chosen, other.gradient[v]);
  }
  blend(loss, chosen, other.loss);
  blend(curvature, chosen, other.curvature);
  blend(residual, chosen, other.residual);
}

void Iterate::copy_lanes(const LaneCopies& copies) {
  for (Table<double>* table : {&coefficients, &gradient}) copies.apply(*table);
  for (Wide* total : {&loss, &curvature, &residual}) copies.apply(*total);
}

Problem::Problem(Data& data, const Options& options, Team& team)
    : data(data), options(options), family(family_of(options.family)), team(team) {
  const Summary summary = data.summarise();
  rows = summary.rows;
  columns = length(summary.columns);
  total_weight = summary.total_weight;
  unevenness = summary.extremes.unevenness();
  shift = family.null_links(summary.response, options.intercept);
  classes = length(shift);
  for (Index k = 0; k < classes; ++k) {
    shift[k] = options.intercept ? shift[k] - summary.response.offset[k] : 0;
  }
  scale_columns(summary);
  for (Index j = 0; j < columns; ++j) {
    if (usable(j) && factors_[j] > 0)
      least_yardstick = std::min(least_yardstick, term(j).yardstick);
  }
  data.standardise(columns_, shift);
}

void Problem::scale_columns(const Summary& summary) {
  std::vector<Column> scaled(columns);
  drift_.assign(columns, 0);
  magnitude_.resize(columns);
  sd_to_scale_.assign(options.standardize ? columns : 0, 0);
  for (Index j = 0; j < columns; ++j) {
    const auto [origin, offset, sd, present] = summary.columns[j];
    const double centre = options.intercept ? summary.centre(j) : 0;
    const double remainder = (origin - centre) + offset;
    const double scale = std::abs(remainder) < 1e-8 * sd ? sd : std::hypot(sd, remainder);
    // A constant column can stand in for a missing intercept, unless it must be divided by its sd.
    const bool varies = sd > 0 || (!options.intercept && !options.standardize && scale > 1e-300);
    magnitude_[j] = 1 / std::sqrt(std::max(present, 1e-12));
    scaled[j] = {j, centre, varies ? 1 / scale : 0};
    if (options.intercept) drift_[j] = remainder * scaled[j].inverse_scale;
    if (options.standardize) sd_to_scale_[j] = sd * scaled[j].inverse_scale;
  }
  scale_factors(scaled);
  columns_ = std::make_shared<const std::vector<Column>>(std::move(scaled));
}

// As in glmnet, an excluded column counts as 1 when the factors are scaled to sum to p.
void Problem::scale_factors(std::vector<Column>& scaled) {
  factors_ = options.penalty_factor.value_or(std::vector<double>(columns, 1));
  for (const Index j : options.exclude) factors_[j] = kInfinity;
  for (Index j = 0; j < columns; ++j) {
    if (factors_[j] < kInfinity) continue;
    factors_[j] = 1;
    scaled[j].inverse_scale = 0;
  }
  const double largest = *std::max_element(factors_.begin(), factors_.end());
  double sum = 0;
  for (double& factor : factors_) sum += factor /= largest;
  for (double& factor : factors_) factor *= static_cast<double>(columns) / sum;
}

double Problem::to_standard(Index column) const {
  return options.standardize ? sd_to_scale_[column] : scaling(column).inverse_scale;
}

Term Problem::term(Index column) const {
  Term term;
  if (column == kIntercept) {
    if (!options.intercept) term.lower = term.upper = 0;
    return term;
  }
  term.column = column;
  term.to_standard = to_standard(column);
  term.l1 = l1(column);
  term.l2 =
      std::min((1 - options.alpha) * factor(column) * term.to_standard / ridge_divisor, 1e290);
  term.lower = lower_limit(column) / scaling(column).inverse_scale;
  term.upper = upper_limit(column) / scaling(column).inverse_scale;
  term.yardstick = std::min(1.0, factors_[column]) * term.to_standard;
  term.drift = drift_[column];
  term.magnitude = magnitude_[column];
  term.spread = std::sqrt(1 - term.drift * term.drift);
  return term;
}

std::vector<Index> Problem::usable_columns() const {
  std::vector<Index> found;
  for (Index j = 0; j < columns; ++j) {
    if (usable(j)) found.push_back(j);
  }
  return found;
}

std::vector<Index> Problem::select(std::vector<Index> chosen,
                                   const std::vector<Table<double>*>& tables) {
  chosen.push_back(kIntercept);
  std::sort(chosen.begin(), chosen.end());
  std::vector<Index> sources(chosen.size()), added;
  for (Index now = 0, before = 0; now < length(chosen); ++now) {
    while (before < length(terms_) && terms_[before].column < chosen[now]) ++before;
    const bool kept = before < length(terms_) && terms_[before].column == chosen[now];
    sources[now] = kept ? before : -1;
    if (!kept) added.push_back(now);
  }
  terms_.clear();
  for (const Index column : chosen) terms_.push_back(term(column));
  for (Table<double>* table : tables) {
    Table<double> moved(variables());
    for_terms(20, [&](Index j, const Term& /*term*/) {
      for (Index k = 0; k < classes; ++k)
        moved[j * classes + k] = sources[j] < 0 ? Wide::Zero() : (*table)[sources[j] * classes + k];
    });
    *table = std::move(moved);
  }
  data.select(chosen);
  return added;
}

std::vector<Term> Problem::close_limits() {
  std::vector<Term> before = terms_;
  for (Term& term : terms_) {
    if (term.lower > -kInfinity) term.lower = 0;
    if (term.upper < kInfinity) term.upper = 0;
  }
  return before;
}

Iterate Problem::evaluate(Table<double> coefficients, int lanes) {
  ++work.passes;
  return {data.evaluate(coefficients, lanes), std::move(coefficients)};
}

double Problem::unscaled(const Term& term, double b) const {
  const double lower = lower_limit(term.column);
  const double upper = upper_limit(term.column);
  if (b <= term.lower) return lower;
  if (b >= term.upper) return upper;
  const double beta = b * scaling(term.column).inverse_scale;
  if (!std::isfinite(beta)) {
    throw InputError(message("x is on so small a scale in column ", term.column,
                             " that its coefficient overflows"),
                     {term.column});
  }
  return clip(beta, lower, upper);
}

}  // namespace lambdapath::engine
