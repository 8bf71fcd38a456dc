#pragma once
/// Rejects a client with an MPA Reply of its own revision (RFC 5044, section 7.1.2; RFC 6581, section 10).

#include "transport/loop/loop.hpp"
#include "transport/net/tcp_socket.hpp"
#include "transport/provider/iwarp/handshake.hpp"

#include <list>

namespace rpcrdma::detail::iwarp {

void reject(const tcp_socket& client, const startup_frame& request) noexcept;
/// Rejects a client whose MPA Request has not been read. If the Request has not come, the Reply has revision 1, which
/// every peer knows.
void reject_unread(const tcp_socket& client) noexcept;

/// Keeps a few clients that are to be rejected, for a moment, until their MPA Requests come. It lives on one loop.
class rejection_queue {
public:
    explicit rejection_queue(loop& event_loop) noexcept : loop_{event_loop} {}

    void add(tcp_socket client) noexcept;

private:
    struct waiting {
        explicit waiting(tcp_socket refused) noexcept : client{std::move(refused)} {}
        waiting(const waiting&) = delete;
        waiting& operator=(const waiting&) = delete;
        ~waiting() { reject_unread(client); }

        tcp_socket client;
        std::unique_ptr<watch> arrival;
        std::unique_ptr<timer> limit;
    };

    loop& loop_;
    std::list<waiting> waiting_;  // The oldest is first.
};

}  // namespace rpcrdma::detail::iwarp
