#pragma once

#include "binding.hpp"
#include "settings.hpp"

#include <rpcrdma/client.hpp>

#include <deque>

namespace gateway {

/// One client's connection, and the TCP connection to the server that lives and dies with it. Calls cross it in both
/// directions. Owned by shared pointer, and used on the executor of that connection.
class bridge : public std::enable_shared_from_this<bridge> {
public:
    bridge(const boost::asio::any_io_executor& home, rpcrdma::peer client, const settings& chosen);

    void forward(rpcrdma::request call);
    void close() noexcept;

private:
    void on_reply(rpcrdma::request call, const binding& rules, std::error_code error,
                  const rpcrdma::reply<xdr::message>& got);
    void call_back(rpcrdma::request call);
    void warn(const std::string& what, std::error_code cause) const;

    const settings& chosen_;
    rpcrdma::peer client_;
    /// Linux's client posts Receives only when a reply of its own comes, so calls back cannot go on without one.
    std::uint32_t callbacks_since_reply_ = 0;
    std::deque<rpcrdma::request> held_callbacks_;
    rpcrdma::client server_;
};

}  // namespace gateway
