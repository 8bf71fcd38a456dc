#pragma once

#include <boost/system/result.hpp>

#include <system_error>

namespace rpcrdma {

/// A value, or the reason why there is none. `value()` throws std::system_error.
template <class T>
using result = boost::system::result<T, std::error_code>;

}  // namespace rpcrdma
