#pragma once

#include "transport/ledger/account.hpp"
#include "transport/support/fifo.hpp"

#include <rpcrdma/request.hpp>

namespace rpcrdma::detail {

/// The calls of one connection that wait for request::reserve(), in the order of their asking.
class reservation_queue {
public:
    /// Gives a call back to the application, and does not throw.
    using resumer = std::function<void(const request_handler&, request)>;

    reservation_queue(std::shared_ptr<account> of, loop& event_loop, resumer resume);

    /// Returns whether the call has its room at once. If not, this has taken `call` and `then`, and resumes them in a
    /// later turn. After an exception it has taken neither.
    [[nodiscard]] bool reserve(request& call, std::size_t bytes, request_handler& then);
    /// Resumes all that wait, with nothing reserved. The connection has closed.
    void abandon_all() noexcept;

private:
    struct entry {
        request call;
        std::size_t bytes = 0;
        request_handler then;
    };

    void resume_granted() noexcept;
    void resume_first(charge room) noexcept;

    resumer resume_;
    fifo<entry> waiting_;
    /// What those calls hold already.
    std::size_t parked_bytes_ = 0;
    claim claim_;
};

}  // namespace rpcrdma::detail
