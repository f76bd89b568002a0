#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

namespace lambdapath {

using Index = std::ptrdiff_t;

// Bad input. The message names the argument and the cause.
class InputError : public std::invalid_argument {
 public:
  explicit InputError(const std::string& message, std::vector<Index> columns = {});
  InputError(const InputError&) = default;
  ~InputError() override;

  std::vector<Index> columns;  // The columns of x at fault, if any.
};

// No finite solution: no penalty or limit keeps the coefficients of `columns` from growing.
class SeparationError : public InputError {
 public:
  using InputError::InputError;
  SeparationError(const SeparationError&) = default;
  ~SeparationError() override;
};

// A point could not be certified to the tolerance asked for.
class ConvergenceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  ConvergenceError(const ConvergenceError&) = default;
  ~ConvergenceError() override;
};

// Options::progress returned false.
class Cancelled : public std::runtime_error {
 public:
  Cancelled();
  Cancelled(const Cancelled&) = default;
  ~Cancelled() override;
};

}  // namespace lambdapath
