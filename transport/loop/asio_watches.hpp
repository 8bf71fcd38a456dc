#pragma once

#include "transport/loop/loop.hpp"

#include <boost/asio/any_io_executor.hpp>

namespace rpcrdma::detail {

/// Watches descriptors for one single-threaded executor.
///
/// Asio makes a system call for each wait. A poll_set makes none, but costs two for each batch. So the first few
/// descriptors go to Asio, and the rest into one poll_set, for which Asio waits.
class asio_watches {
public:
    [[nodiscard]] std::unique_ptr<watch> make(const boost::asio::any_io_executor& executor, int descriptor,
                                              std::function<void(readiness)> on_ready);

private:
    class group;

    /// Counts the watches that Asio has for itself, which may outlive this object.
    std::shared_ptr<std::size_t> direct_watches_ = std::make_shared<std::size_t>();
    std::weak_ptr<group> group_;
};

}  // namespace rpcrdma::detail
