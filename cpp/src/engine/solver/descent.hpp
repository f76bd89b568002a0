// Solves the model: sweeps of coordinate descent find the face, and if they slow down, conjugate
// gradients finish it.
#pragma once

#include "engine/solver/group_face.hpp"
#include "engine/solver/sweeps.hpp"

namespace lambdapath::engine {

template <typename T, typename H>
class Descent {
 public:
  Descent(Problem& problem, Model<T>& model, H& hessian)
      : problem_(problem), model_(model), hessian_(hessian), sweeps_(problem, model, hessian) {}

  // Runs until the model's violation is within tolerance in every lane, or `budget` sweeps and
  // products are spent. Returns their number.
  Index solve(Index budget) {
    sweeps_.prepare();
    Index spent = 0;
    for (int round = 1; spent < budget; ++round) {
      const auto outcome = sweeps_.run(round == 1, static_cast<double>(budget - spent));
      const auto sweeps = static_cast<Index>(std::ceil(outcome.sweeps));
      problem_.work.sweeps += sweeps;
      spent += std::max<Index>(sweeps, 1);
      const Lanes<T> left = violation();
      if (!kExact && !(left > 1).any()) break;
      // Sweeps that finished have left only the few variables that they had set aside.
      if (!kExact && outcome.finished && round % kRoundsToFace != 0) continue;
      spent += descend_face(left, budget - spent);
      if (!(violation() > 1).any()) break;
    }
    return spent;
  }

 private:
  static constexpr bool kExact = Model<T>::kExact;
  static constexpr int kRoundsToFace = 3;
  static constexpr T kFaceShare = 0.1;  // Of the violation, at which the face is looked at again.
  static constexpr Index kFaceSteps = 20;

  Index descend_face(const Lanes<T>& violation, Index budget) {
    const Lanes<T> target = kExact ? Lanes<T>(violation.min(T{1}) * T(1e-3))
                                   : Lanes<T>((violation * kFaceShare).max(T{1}));
    // A face with more variables than rows sheds them one at a time, which a hard problem must see
    // through.
    const Index most = kExact ? budget : std::min(budget, kFaceSteps + length(model_.product) / 2);
    Monitor& monitor = problem_.team.monitor();
    const Index steps = model_.groups.empty()
                            ? face_.descend(model_, hessian_, target, most, monitor)
                            : group_face_.descend(model_, hessian_, target, most, monitor);
    problem_.work.cg_steps += steps;
    return steps;
  }

  LAMBDAPATH_FLATTEN Lanes<T> violation() const {
    Lanes<T> worst = Lanes<T>::Zero();
    for (Index block = 0, end = model_.blocks(); block < end; ++block)
      worst = worst.max(model_.violation(block));
    return worst;
  }

  Problem& problem_;
  Model<T>& model_;
  H& hessian_;
  Sweeps<T, H> sweeps_;
  FaceSolver<T> face_;
  GroupFaceSolver<T> group_face_;
};

}  // namespace lambdapath::engine
