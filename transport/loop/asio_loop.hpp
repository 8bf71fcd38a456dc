#pragma once

#include "transport/loop/loop.hpp"

#include <boost/asio/any_io_executor.hpp>

#include <memory>

namespace rpcrdma::detail {

/// A loop on an executor that is single-threaded or a strand. Its pending waits count as the executor's work.
std::shared_ptr<loop> make_asio_loop(boost::asio::any_io_executor executor);

}  // namespace rpcrdma::detail
