#pragma once
/// The client's side of RPCSEC_GSS (RFC 2203). It makes a context when a call needs one, and another when the server no
/// longer takes that. A context belongs to no connection.
///
/// Owns: the context in use, and the one before it, for callbacks that are on their way. A transmission keeps the one
/// that it was sealed in. Invariant: the sequence numbers in flight lie within the server's window, so that it discards
/// none. Ends: with its client. What is still on the helper thread then finds it gone.

#include "transport/gss/established_context.hpp"
#include "transport/rpc/requester.hpp"
#include "transport/rpc/service_table.hpp"

#include <rpcrdma/options.hpp>

#include <set>

namespace rpcrdma::detail {

/// It is owned by shared pointer, and used only on its loop.
class gss_session final : public call_sealer, public std::enable_shared_from_this<gss_session> {
public:
    /// All that it is given by reference outlives it. Throws std::system_error in a build without Kerberos.
    gss_session(loop& event_loop, requester& calls, xdr::pool memory, const log_sink& log, security level,
                std::string service);

    /// Returns that of the context in use, or nothing.
    [[nodiscard]] xdr::bytes handle() const noexcept { return current_ ? current_->made->handle : xdr::bytes{}; }
    /// Verifies a callback that claims a context, and has `services` run each that is strong enough.
    void serve_callback(request call, security weakest, const service_table& services);
    /// Starts the call that has the server forget the context, and after which no other is made. Returns false if there
    /// is nothing to destroy.
    [[nodiscard]] bool start_destroying() noexcept;

    [[nodiscard]] std::uint32_t wrapping_bytes() const noexcept override { return gss::wrapping_bytes_of(protection_); }
    [[nodiscard]] bool get_ready() noexcept override;
    [[nodiscard]] std::unique_ptr<transmission> seal(std::uint32_t xid, const call_target& target,
                                                     const xdr::buffer& arguments, xdr::encoder& out) override;

private:
    struct creation {
        std::shared_ptr<gss::context> keys;
        xdr::bytes handle = {};
        std::uint32_t window = 0;
        /// The verifier that signs the window.
        opaque_auth proof = {};
    };
    struct context {
        std::shared_ptr<gss::established_context> made;
        std::uint32_t window = 0;
        std::set<std::uint32_t> in_flight = {};
        bool is_refused = false;
    };
    class sealed;

    [[nodiscard]] bool has_context() const noexcept;
    /// Runs a stage of making a context. An exception from it ends the attempt.
    void run_stage(const std::function<void()>& stage) noexcept;
    void advance(const xdr::bytes& token);
    void on_advanced(const gss::step& made);
    void on_reply(std::error_code error, const reply<gss::init_results>& got);
    void fail(std::error_code cause) noexcept;

    loop& loop_;
    requester& calls_;
    xdr::pool memory_;
    const log_sink& log_;
    gss::service protection_;
    std::string service_;
    std::shared_ptr<context> current_;
    std::shared_ptr<context> previous_;
    std::optional<creation> being_made_;
    bool is_destroying_ = false;
};

}  // namespace rpcrdma::detail
