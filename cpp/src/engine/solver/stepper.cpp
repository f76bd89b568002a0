#include "engine/solver/stepper.hpp"

#include <numeric>
#include <utility>

#include "engine/solver/costs.hpp"
#include "engine/solver/descent.hpp"
#include "engine/solver/factored_hessian.hpp"
#include "engine/solver/gram_hessian.hpp"
#include "engine/solver/line_search.hpp"

namespace lambdapath::engine {
namespace {

constexpr double kToleranceShare = 0.8;  // The model is solved to this share of tol, at the most.
constexpr double kTrustRadius = 10;      // No variable moves further, or than twice the largest.
constexpr double kMostRescaling = 1e4;   // Of kept factors, which are single precision.
constexpr double kFreshRate = 0.05;      // The progress of one step with a fresh Gram matrix.

// Adding one number to all classes of a column changes no probability. This picks the number that
// makes the penalty least: the median under the lasso, and the mean where there is no penalty.
void centre_classes(const Problem& problem, const Wide& lambda, const Wide& moving,
                    Table<double>& coefficients) {
  const Index classes = problem.classes;
  std::vector<double> values(classes);
  for (Index j = 0; j < length(problem.terms()); ++j) {
    const Term& term = problem.terms()[j];
    Wide* b = &coefficients[j * classes];
    Wide zeros = Wide::Zero();
    for (Index k = 0; k < classes; ++k)
      for_lanes([&](Index l) { zeros[l] += b[k][l] == 0 ? 1.0 : 0.0; });
    const bool smooth = !term.penalised() || term.l1 == 0 || problem.grouped();
    Wide shifts;
    for_lanes([&](Index l) {
      const bool by_median = (term.l2 == 0) & (2 * zeros[l] <= classes);
      shifts[l] = smooth | (lambda[l] == 0) ? classes - zeros[l] : by_median;
    });
    shifts *= moving;
    if (term.bounded() || !any_nonzero(shifts)) continue;
    for (Index l = 0; l < kLanes; ++l) {
      if (shifts[l] == 0) continue;
      const bool by_mean = smooth || lambda[l] == 0;
      for (Index k = 0; k < classes; ++k) values[k] = b[k][l];
      if (!by_mean) std::sort(values.begin(), values.end());
      const double centre = by_mean ? std::accumulate(values.begin(), values.end(), 0.0) / classes
                                    : (values[(classes - 1) / 2] + values[classes / 2]) / 2;
      for (Index k = 0; k < classes; ++k) b[k][l] -= centre;
    }
  }
}

Wide trust_radius(const Iterate& at) {
  Wide radius = Wide::Constant(kTrustRadius);
  for (const Wide& b : at.coefficients) radius = radius.max(2 * b.abs());
  return radius;
}

template <typename T, typename Interface>
class ModelStepper : public Interface {
 protected:
  explicit ModelStepper(Problem& problem)
      : problem_(problem), gram_(problem.team), factored_(problem.team) {}

  Hessian<T>& factored_at(const Iterate& at) {
    Factoring& factoring = *problem_.data.factoring();
    const Wide unit = Model<T>::curvature_unit(at);
    Wide scale = std::exchange(kept_unit_, Wide::Zero()) / unit;
    if (!(scale > 1 / kMostRescaling && scale < kMostRescaling).all()) {
      factoring.evaluate(at.coefficients, unit, factored_.factors);
      scale.setOnes();
    }
    factored_.prepare(factoring.packed_columns(), scale.cast<T>());
    return factored_;
  }

  Index descend(const Hessian<T>& hessian, Index budget) {
    return &hessian == &gram_ ? gram_descent_.solve(budget) : factored_descent_.solve(budget);
  }

  void build_gram(const Iterate& at, int lane) {
    ++problem_.work.grams;
    gram_.gram = {};
    problem_.data.gram(at.coefficients, lane, Model<T>::curvature_unit(at)[lane], gram_.gram);
    gram_.renew();
  }

  // The model's solution, held within the trust radius.
  LAMBDAPATH_FLATTEN Proposal finish(const Iterate& at, const Wide& lambda, const Wide& target) {
    Table<double> trial = model_.solution(problem_, at.coefficients);
    if (problem_.classes > 1) centre_classes(problem_, lambda, (target > 0).cast<double>(), trial);
    if (problem_.family.is_quadratic()) return {std::move(trial), Wide::Ones()};
    const Wide radius = trust_radius(at);
    Wide distance = Wide::Zero();
    for (Index v = 0; v < length(trial); ++v)
      distance = distance.max((trial[v] - at.coefficients[v]).abs());
    const Wide trusted = radius / distance.max(radius);
    if (!(trusted == 1).all()) trial = partial_step(at.coefficients, std::move(trial), trusted);
    return {std::move(trial), trusted};
  }

  Problem& problem_;
  GramHessian<T> gram_;
  FactoredHessian<T> factored_;
  Wide kept_unit_ = Wide::Zero();  // Of the factors, if the last evaluation has left them.
  Model<T> model_;
  Descent<T, GramHessian<T>> gram_descent_{problem_, model_, gram_};
  Descent<T, FactoredHessian<T>> factored_descent_{problem_, model_, factored_};
};

class Quick final : public ModelStepper<float, QuickStepper> {
 public:
  explicit Quick(Problem& problem) : ModelStepper(problem) {}

  Table<double> propose(const Iterate& at, const Certificate& certificate, const Wide& lambda,
                        const Wide& kkt, int typical) override {
    const Costs costs(problem_);
    const double step_cycles = costs.prefer_gram() ? costs.gram_step : costs.factored_step;
    cycles = costs.prefer_gram() ? 0 : costs.factored_step;
    Hessian<float>& hessian = costs.prefer_gram() ? gram_at(at, typical, costs) : factored_at(at);

    // The cheaper the model is beside a pass, the further it is worth solving.
    const double forcing = clip(step_cycles / costs.pass, 0.003, 0.1);
    const auto budget = static_cast<Index>(clip(8 * costs.pass / step_cycles, 80.0, 1000.0));
    const Wide target =
        (kkt != 0).select((forcing * kkt).max(kToleranceShare * problem_.options.tol), 0.0);
    model_.assign(problem_, at, certificate, lambda, target, hessian.diagonal);
    cycles += step_cycles * static_cast<double>(descend(hessian, budget));
    good_rate_ = std::max(kFreshRate, forcing);
    last_cycles_ = cycles + costs.pass;
    return finish(at, lambda, target).coefficients;
  }

  // The next proposal starts from here in every lane that it moves, so the factors serve it.
  Iterate evaluate(Table<double> proposal, int lanes, const Iterate& from) override {
    kept_unit_.setZero();
    if (Costs(problem_).prefer_gram()) return problem_.evaluate(std::move(proposal), lanes);
    ++problem_.work.passes;
    kept_unit_ = Model<float>::curvature_unit(from);
    return {problem_.data.factoring()->evaluate(proposal, kept_unit_, factored_.factors),
            std::move(proposal)};
  }

  void forget_evaluation() override { kept_unit_.setZero(); }

  void reset() override {
    has_gram_ = false;
    gram_.forget();
  }

  LAMBDAPATH_FLATTEN void observe(const Iterate& from, const Iterate& to) override {
    if (!has_gram_ || problem_.family.is_quadratic()) return;
    const Index size = problem_.variables();
    Wide distance = Wide::Zero(), change = Wide::Zero();
    for (Index v = 0; v < size; ++v) {
      distance = distance.max((to.coefficients[v] - from.coefficients[v]).abs());
      change += (to.gradient[v] - from.gradient[v]).abs();
    }
    const Wide unit =
        distance * (Model<float>::curvature_unit(from) + Model<float>::curvature_unit(to)) / 2;
    const Wide usable = (change < 1e9 * unit && unit > 1e-300).cast<double>();
    const Wide per_step = distance.inverse(), per_slope = unit.inverse();
    Table<float> step(size), response(size);
    for (Index v = 0; v < size; ++v) {
      Wide moved = Wide::Zero(), responded = Wide::Zero();
      blend<double>(moved, usable, (to.coefficients[v] - from.coefficients[v]) * per_step);
      blend<double>(responded, usable, (to.gradient[v] - from.gradient[v]) * per_slope);
      step[v] = converted<float>(moved);
      response[v] = converted<float>(responded);
    }
    gram_.remember(std::move(step), std::move(response));
  }

  void observe_progress(double rate) override {
    if (problem_.family.is_quadratic()) return;
    wasted_ += last_cycles_ * clip(1 - std::log(rate) / std::log(good_rate_), 0.0, 1.0);
  }

  void copy_lanes(const LaneCopies& copies) override {
    if (has_gram_) gram_.copy_lanes(copies);
    if (!any_nonzero(kept_unit_)) return;
    copies.apply(kept_unit_);
    for (Table<float>* table : {&factored_.factors.curvature, &factored_.factors.coupling})
      copies.apply(*table);
  }

 private:
  // A stale matrix is rebuilt once it has wasted as much as a new one costs.
  Hessian<float>& gram_at(const Iterate& at, int lane, const Costs& costs) {
    if (!has_gram_ || wasted_ >= costs.gram) {
      build_gram(at, lane);
      has_gram_ = true;
      wasted_ = 0;
    }
    gram_.prepare();
    return gram_;
  }

  bool has_gram_ = false;
  double wasted_ = 0;
  double last_cycles_ = 0;
  double good_rate_ = kFreshRate;
};

class Exact final : public ModelStepper<double, ExactStepper> {
 public:
  explicit Exact(Problem& problem) : ModelStepper(problem) {}

  Proposal propose(const Iterate& at, const Certificate& certificate, const Wide& lambda,
                   Curvature curvature) override {
    const bool stored = Costs(problem_).gram_fits;
    if (stored &&
        !(has_gram_ && (curvature != Curvature::fresh || problem_.family.is_quadratic()))) {
      build_gram(at, 0);
      gram_.prepare();
      has_gram_ = true;
    }
    Hessian<double>& hessian = stored ? gram_ : factored_at(at);
    Wide target = Wide::Zero();
    target[0] = std::max(kForcing * certificate.kkt[0], 1e-300);
    model_.assign(problem_, at, certificate, lambda, target, hessian.diagonal);
    if (curvature == Curvature::damped)
      model_.damp(violation_above(target, certificate) / trust_radius(at) /
                  Model<double>::curvature_unit(at));
    descend(hessian, kBudget);
    return finish(at, lambda, target);
  }

 private:
  // The largest violation among the columns that the step must improve.
  Wide violation_above(const Wide& target, const Certificate& certificate) const {
    Wide largest = Wide::Zero();
    for (Index j = 0; j < length(problem_.terms()); ++j) {
      const Wide& found = certificate.column_violations[j];
      largest = largest.max(
          (found > target * certificate.yardstick(problem_.terms()[j])).select(found, 0.0));
    }
    return largest;
  }

  static constexpr double kForcing = 1e-3;
  static constexpr Index kBudget = 400;
  bool has_gram_ = false;
};

}  // namespace

std::unique_ptr<QuickStepper> quick_stepper(Problem& problem) {
  return std::make_unique<Quick>(problem);
}

std::unique_ptr<ExactStepper> exact_stepper(Problem& problem) {
  return std::make_unique<Exact>(problem);
}

}  // namespace lambdapath::engine
