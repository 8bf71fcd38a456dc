#pragma once

#include <rpcrdma/connection_info.hpp>
#include <rpcrdma/detail/call.hpp>

#include <functional>
#include <memory>
#include <vector>

namespace rpcrdma {

class request;

namespace detail {

class mailbox;

/// A callback on its way to its connection's executor. It owns all that it refers to.
struct RPCRDMA_API callback {
    callback(std::uint32_t number, const reply_bound& bound, const call_options& chosen);

    std::uint32_t procedure;
    call_options options;
    opaque_auth credential;
    opaque_auth verifier;
    std::vector<xdr::bytes> into;
    result<xdr::buffer> arguments;
    std::function<void(call_outcome&)> on_done;
};

}  // namespace detail

/// The other end of the connection that a request came by. It does not keep the connection open, may outlive it and
/// its server, and is safe to copy and use on any thread. Functions that are not noexcept may throw std::bad_alloc.
class RPCRDMA_API peer {
public:
    /// No two connections of one server, or of one client, have the same id.
    [[nodiscard]] std::uint64_t id() const noexcept;
    [[nodiscard]] const connection_info& connection() const noexcept;
    /// Returns the place of the connection's executor among those that the server was made with. See
    /// server::executor_of().
    [[nodiscard]] std::size_t executor_index() const noexcept;
    /// Returns what request::set_user_data() was given, or null once that has been released.
    [[nodiscard]] std::shared_ptr<void> user_data() const noexcept;
    /// The largest callback, and the largest reply to one, with their RPC headers. On RDMA both must go inline.
    [[nodiscard]] std::size_t max_call_bytes() const noexcept;
    [[nodiscard]] std::size_t max_reply_bytes() const noexcept;

    /// Sends a callback to a client (RFC 8167). Do so only once it has said that it serves that program, as with
    /// NFSv4.1's CREATE_SESSION. `on_done` runs once: on the connection's executor, or inside this function if the
    /// connection has closed. Borrowed memory in the arguments, and the buffers of `options.into`, must last until
    /// then. A callback is never sent again. An exception from `on_done` is logged, and goes no further. `backchannel`
    /// offers this with Asio's completion tokens.
    template <class Arguments, class Results>
    void call(std::uint32_t program, std::uint32_t version, const procedure<Arguments, Results>& called,
              const std::type_identity_t<Arguments>& arguments, const call_options& options,
              std::type_identity_t<std::function<void(std::error_code, reply<Results>)>> on_done) const {
        auto made =
            std::make_shared<detail::callback>(called.number, detail::bound_of(called, arguments, options), options);
        made->options.program = program;
        made->options.version = version;
        made->arguments = xdr::encode(arguments);
        made->on_done = [notify = std::move(on_done)](detail::call_outcome& outcome) {
            reply<Results> decoded = detail::decode_reply<Results>(outcome);
            notify(outcome.error, std::move(decoded));
        };
        start(std::move(made));
    }

    /// Closes the connection in a later turn of its executor. Calls on it get no reply.
    void close() const;
    /// Runs `event` once the connection has closed: on its executor, or inside this function if it has already.
    /// An exception from it is logged or, inside this function, passed on.
    void on_close(std::function<void()> event) const;

    /// Returns why callbacks do not reach the client, or no error: the connection has closed, or the last callback that
    /// ended had timed out, found its program unserved or had its credential refused. NFSv4.1 reports that by
    /// SEQ4_STATUS_CB_PATH_DOWN.
    [[nodiscard]] std::error_code backchannel_error() const noexcept;
    /// Runs `event` once, when backchannel_error() next has an error: on the connection's executor, or inside this
    /// function if the connection has closed. Exceptions are as for on_close().
    void on_backchannel_down(std::function<void(std::error_code)> event) const;

    bool operator==(const peer&) const = default;

private:
    friend class request;

    explicit peer(std::shared_ptr<detail::mailbox> box) noexcept : mailbox_{std::move(box)} {}
    void start(std::shared_ptr<detail::callback> made) const;

    std::shared_ptr<detail::mailbox> mailbox_;
};

}  // namespace rpcrdma
