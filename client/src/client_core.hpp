#pragma once

#include "client/src/route_list.hpp"
#include "transport/src/providers.hpp"
#include "transport/src/rdma_channel.hpp"
#include "transport/src/requester.hpp"

#include <rpcrdma/client_options.hpp>

namespace rpcrdma::detail {

/// A client on any loop: a requester, and the connection that it needs. Owned by shared pointer, and used on its loop.
class client_core final : public std::enable_shared_from_this<client_core>, channel::observer {
public:
    /// Throws std::system_error for an option that is out of range.
    client_core(std::shared_ptr<loop> home, providers devices, address server, std::uint32_t program,
                std::uint32_t version, const client_options& options);

    [[nodiscard]] requester& calls() noexcept { return calls_; }
    /// `on_done` runs in a later turn.
    void connect(std::function<void(std::error_code)> on_done);
    /// The core stays alive until every call has completed, so its owner may let go at once, even from a completion.
    void close() noexcept;
    /// Destroys every completion without running it, for a loop that will never run again.
    void discard() noexcept;

    /// Null while there is no open connection.
    [[nodiscard]] channel* connection() const noexcept { return open_ && !closed_ ? channel_.get() : nullptr; }
    [[nodiscard]] std::error_code last_failure() const noexcept { return last_failure_; }
    [[nodiscard]] const counters& statistics() const noexcept { return context_.tally; }

private:
    void start_connecting() noexcept;
    void look_up();
    void on_addresses(result<std::vector<socket_address>> found) noexcept;
    void try_route() noexcept;
    void give_up(std::error_code cause) noexcept;
    void tell_waiters(std::error_code outcome) noexcept;
    void on_open() override;
    void on_closed(std::error_code cause) noexcept override;

    std::shared_ptr<loop> home_;
    providers devices_;
    address server_;
    channel_context context_;
    bool connecting_ = false;
    bool open_ = false;
    bool closed_ = false;
    std::error_code last_failure_;
    std::vector<std::function<void(std::error_code)>> waiters_;
    std::optional<route_list> routes_;
    requester calls_;
    std::unique_ptr<channel> channel_;  // After the calls, whose memory it may be using.
};

}  // namespace rpcrdma::detail
