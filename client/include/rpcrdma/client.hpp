#pragma once

#include <rpcrdma/client_options.hpp>
#include <rpcrdma/detail/asio_receiver.hpp>
#include <rpcrdma/detail/call.hpp>
#include <rpcrdma/request.hpp>
#include <rpcrdma/statistics.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/async_result.hpp>

#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>

namespace rpcrdma {

namespace detail {
class client_core;
}

/// Calls one program on one server. It connects when a call needs it. Until it has connected once, a failure to
/// connect ends the calls; after that they wait for the server to come back, each until its own deadline.
///
/// Its executor is single-threaded or a strand, and all its functions, the destructor too, run there or while the
/// executor is not running. An open connection counts as the executor's work, so `io_context::run()` returns only
/// once the client is closed or destroyed. Functions that are not noexcept may throw std::bad_alloc. One that has been
/// moved from can only be assigned to or destroyed.
class RPCRDMA_API client {
public:
    using executor_type = boost::asio::any_io_executor;

    /// Copies the options, and does no I/O. Throws std::system_error for a malformed address, or an option that is out
    /// of range.
    RPCRDMA_SAME_BOOST
    client(executor_type executor, std::string_view url, std::uint32_t program, std::uint32_t version,
           const client_options& options = {});
    RPCRDMA_SAME_BOOST
    client(executor_type executor, const address& server, std::uint32_t program, std::uint32_t version,
           const client_options& options = {});
    /// Makes a client with a connection to each of one server's addresses.
    RPCRDMA_SAME_BOOST
    client(executor_type executor, const std::vector<address>& server, std::uint32_t program, std::uint32_t version,
           const client_options& options = {});
    client(client&&) noexcept = default;
    client& operator=(client&& other) noexcept;
    /// Closes the client, and does not block. The executor's context must still exist.
    ~client();

    [[nodiscard]] executor_type get_executor() const noexcept { return executor_; }

    /// Completes with `void(boost::system::error_code, reply<Results>)`, once, and never inside this function.
    /// Borrowed memory in the arguments, and the buffers of `options.into`, must last until then. The server can
    /// reach none of it afterwards, however the call ended. may_have_run() tells whether it is safe to call again.
    ///
    /// Cancel only from the client's executor. Any kind ends a call that the server cannot have seen, and `terminal`
    /// ends any call, which may cost its connection. It then completes with `operation_aborted`.
    template <class Arguments, class Results,
              boost::asio::completion_token_for<void(boost::system::error_code, reply<Results>)> Token>
    auto async_call(const procedure<Arguments, Results>& called, std::type_identity_t<Arguments> arguments,
                    const call_options& options, Token&& token) {
        return boost::asio::async_initiate<Token, void(boost::system::error_code, reply<Results>)>(
            [this](auto handler, const procedure<Arguments, Results>& what, const Arguments& with,
                   const call_options& how) {
                detail::start_call(*calls_, what, with, how, detail::asio_receiver{std::move(handler), executor_});
            },
            token, called, std::move(arguments), options);
    }
    template <class Arguments, class Results,
              boost::asio::completion_token_for<void(boost::system::error_code, reply<Results>)> Token>
    auto async_call(const procedure<Arguments, Results>& called, std::type_identity_t<Arguments> arguments,
                    Token&& token) {
        return async_call(called, std::move(arguments), call_options{}, std::forward<Token>(token));
    }

    /// Connects now, to learn of a failure before the first call. Completes with `void(boost::system::error_code)`.
    template <boost::asio::completion_token_for<void(boost::system::error_code)> Token>
    auto async_connect(Token&& token) {
        return boost::asio::async_initiate<Token, void(boost::system::error_code)>(
            [this](auto handler) { connect(detail::posting_receiver(std::move(handler), executor_)); }, token);
    }

    /// Serves callbacks from the server (RFC 8167), on the client's executor. A client that serves anything connects
    /// again by itself when it has lost a connection. Throws std::invalid_argument for an empty handler, or a version
    /// that is served already.
    void serve(std::uint32_t program, std::uint32_t version, request_handler handler);
    /// Serves callbacks, as serve() does, to every program and version that serve() does not name.
    void serve_others(request_handler handler);

    /// Ends every call, and refuses later ones: with errc::closed if it was sent, and else with errc::closed_unsent.
    void close() noexcept;

    /// Refuses later calls with errc::closed_unsent, and closes once those under way have completed, each by its own
    /// deadline. It has the server forget its Kerberos context, which takes at most a second. Then it completes with
    /// `void(boost::system::error_code)`, and never with an error.
    template <boost::asio::completion_token_for<void(boost::system::error_code)> Token>
    auto async_shutdown(Token&& token) {
        return boost::asio::async_initiate<Token, void(boost::system::error_code)>(
            [this](auto handler) { shut_down(detail::posting_receiver(std::move(handler), executor_)); }, token);
    }

    /// Describes the first open connection. The result is empty while there is none.
    [[nodiscard]] std::optional<connection_info> connection() const;
    /// Returns how many calls the server lets us have in flight on that connection now, or 0.
    [[nodiscard]] std::uint32_t granted_credits() const noexcept;
    /// Returns why the last connection ended or could not be made, which is the cause of errc::connection_lost.
    [[nodiscard]] std::error_code last_failure() const noexcept;
    /// Returns the handle of the Kerberos context in use, which is empty before the first call. It names the context
    /// in callbacks too, and so is both handles of NFSv4.1's `gss_cb_handles4`.
    [[nodiscard]] xdr::bytes context_handle() const noexcept;
    [[nodiscard]] snapshot statistics() const;

private:
    void connect(std::function<void(std::error_code)> on_done);
    void shut_down(std::function<void(std::error_code)> on_done);

    executor_type executor_;
    std::shared_ptr<detail::client_core> core_;
    detail::requester* calls_;
};

}  // namespace rpcrdma
