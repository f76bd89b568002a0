// Defined here so that every copy of the engine throws the same types.
#include "lambdapath/errors.hpp"

#include <utility>

namespace lambdapath {

InputError::InputError(const std::string& message, std::vector<Index> columns)
    : std::invalid_argument(message), columns(std::move(columns)) {}
InputError::~InputError() = default;
SeparationError::~SeparationError() = default;
ConvergenceError::~ConvergenceError() = default;
Cancelled::Cancelled() : std::runtime_error("the fit was cancelled") {}
Cancelled::~Cancelled() = default;

}  // namespace lambdapath
