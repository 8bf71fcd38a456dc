#pragma once

#include <rpcrdma/address.hpp>
#include <rpcrdma/detail/asio_receiver.hpp>
#include <rpcrdma/request.hpp>
#include <rpcrdma/server_options.hpp>
#include <rpcrdma/statistics.hpp>

#include <boost/asio/any_io_executor.hpp>

#include <memory>
#include <string_view>
#include <vector>

namespace rpcrdma {

namespace detail {
class server_core;
}

/// Serves programs on any number of addresses. Connections go to its executors round-robin, and each stays on
/// its own for life, so with several executors handlers run at the same time. Each executor is single-threaded or a
/// strand. The server's own functions may run on any thread, one at a time; those that are not noexcept may throw
/// std::bad_alloc. One that has been moved from can only be assigned to or destroyed.
class RPCRDMA_API server {
public:
    using executor_type = boost::asio::any_io_executor;

    /// Copies the options, and does no I/O. Throws std::system_error for an option that is out of range.
    RPCRDMA_SAME_BOOST
    explicit server(executor_type executor, const server_options& options = {});
    RPCRDMA_SAME_BOOST
    explicit server(const std::vector<executor_type>& executors, const server_options& options = {});
    server(server&&) noexcept;
    server& operator=(server&&) noexcept;
    /// Closes the server. The executors' contexts must still exist.
    ~server();

    /// Call this before the first listen(); after that it throws std::logic_error. Other programs get PROG_UNAVAIL, and
    /// other versions PROG_MISMATCH. Procedure 0 reaches the handler like any other. The server keeps the handler until
    /// its last connection has closed. Throws std::invalid_argument for an empty one, or a version that is served
    /// already.
    void serve(std::uint32_t program, std::uint32_t version, request_handler handler,
               const service_options& options = {});
    /// Serves, by the same rules, every program and version that serve() does not name, as a proxy needs.
    void serve_others(request_handler handler);

    /// Binds at once, and returns what it bound. `rdma://` with a wildcard address binds `verbs` if there is a device,
    /// and `iwarp` too if the port is still free. `[::]` takes IPv4 as well. A host name is looked up here, which
    /// blocks. Throws std::system_error.
    std::vector<address> listen(std::string_view url);
    /// Works as listen() does, but returns the error.
    [[nodiscard]] result<std::vector<address>> try_listen(const address& local);
    /// Serves a TCP socket that listens already, such as one from systemd. It takes a duplicate, and makes the socket
    /// non-blocking. `rdma` means `iwarp` on the socket, and `verbs` at the same address too if a device can have that.
    /// Fails with errc::not_a_listener.
    [[nodiscard]] result<std::vector<address>> try_listen_on(int descriptor, transport kind);

    /// Starts no more handlers, and does not block. Each executor then drops its listeners and connections, after
    /// which the server is no work for it. Requests that are still held may be answered, to no effect.
    void close() noexcept;

    /// Stops listening and starts no more handlers, but closes each connection only once the calls that handlers have
    /// are answered and the client's host has acknowledged their replies. Completes with
    /// `void(boost::system::error_code)`, by default on the first executor: with errc::replies_cut if `grace` passed,
    /// close() came or a connection was lost before that, and with errc::closed if the server was closed or shutting
    /// down already.
    template <boost::asio::completion_token_for<void(boost::system::error_code)> Token>
    auto async_shutdown(std::chrono::milliseconds grace, Token&& token) {
        return boost::asio::async_initiate<Token, void(boost::system::error_code)>(
            [this, grace](auto handler) { shut_down(grace, detail::posting_receiver(std::move(handler), executor_)); },
            token);
    }

    /// Asks each executor for its part. Completes with `void(boost::system::error_code, snapshot)`, by default on the
    /// first executor; with errc::closed after close().
    template <boost::asio::completion_token_for<void(boost::system::error_code, snapshot)> Token>
    auto async_statistics(Token&& token) const {
        return boost::asio::async_initiate<Token, void(boost::system::error_code, snapshot)>(
            [this](auto handler) { take_snapshot(detail::posting_receiver(std::move(handler), executor_)); }, token);
    }

    /// Returns the executor on which that client of this server has its connection. It is safe from any thread.
    [[nodiscard]] executor_type executor_of(const peer& client) const { return executors_.at(client.executor_index()); }
    /// Returns the first executor.
    [[nodiscard]] executor_type get_executor() const noexcept { return executor_; }

private:
    void shut_down(std::chrono::milliseconds grace, std::function<void(std::error_code)> on_done);
    void take_snapshot(std::function<void(std::error_code, snapshot)> on_done) const;

    executor_type executor_;
    std::unique_ptr<detail::server_core> core_;
    std::vector<executor_type> executors_;
};

}  // namespace rpcrdma
