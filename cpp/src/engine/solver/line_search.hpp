// The safeguard of the outer step: it must lower the true objective.
#pragma once

#include "engine/solver/certificate.hpp"

namespace lambdapath::engine {

// For each lane, 1 if the step from `base` to `trial` is good, and otherwise the share of it to
// try.
Wide step_share(const Problem& problem, const Iterate& base, const Certificate& at_base,
                const Iterate& trial, const Wide& lambda);

// base + share * (trial - base), exactly `trial` where share is 1.
Table<double> partial_step(const Table<double>& base, Table<double> trial, const Wide& share);

}  // namespace lambdapath::engine
