#include "engine/family/binomial.hpp"
#include "engine/family/gaussian.hpp"
#include "engine/family/multinomial.hpp"
#include "engine/family/poisson.hpp"

namespace lambdapath::engine {

template <typename Chosen>
constexpr Chosen kInstance{};

const Family& family_of(lambdapath::Family name) {
  switch (name) {
    case lambdapath::Family::gaussian:
      return kInstance<Gaussian>;
    case lambdapath::Family::binomial:
      return kInstance<Binomial>;
    case lambdapath::Family::poisson:
      return kInstance<Poisson>;
    case lambdapath::Family::multinomial:
      return kInstance<Multinomial>;
  }
  throw InputError("family is not one of the values of lambdapath::Family");
}

}  // namespace lambdapath::engine
