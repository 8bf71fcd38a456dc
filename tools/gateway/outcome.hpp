#pragma once

#include "binding.hpp"

#include <rpcrdma/options.hpp>
#include <rpcrdma/request.hpp>

namespace gateway {

/// How a call that crossed has ended.
struct outcome {
    std::error_code error = {};
    rpcrdma::reply_header header = {};
    xdr::bytes results = {};
};

/// Whether the error is the other side's answer, and not a failure of the connection.
bool is_refusal(std::error_code error) noexcept;

/// Answers a client's call, or closes its connection so that it sends the call again. Safe from any thread.
void answer(rpcrdma::request call, const binding& rules, const outcome& ended, const rpcrdma::log_sink& log) noexcept;

/// Answers the server's callback, with SYSTEM_ERR if the client did not.
void answer_callback(rpcrdma::request call, const outcome& ended) noexcept;

/// Logs "CLIENT WHAT: CAUSE", if there is memory for that.
void warn(const rpcrdma::log_sink& log, const rpcrdma::address& client, std::string_view what,
          std::error_code cause) noexcept;

}  // namespace gateway
