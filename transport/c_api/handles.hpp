#pragma once
/// The objects behind the C API's handles, and the conversions between its values and ours.

#include "transport/c_api/errors.hpp"
#include "transport/loop/epoll_loop.hpp"
#include "transport/rpc/mailbox.hpp"

#include <rpcrdma/request.h>
#include <rpcrdma/request.hpp>
#include <rpcrdma/statistics.hpp>

#include <array>
#include <memory>
#include <span>

struct rpcrdma_loop {
    std::shared_ptr<rpcrdma::detail::epoll_loop> event_loop = std::make_shared<rpcrdma::detail::epoll_loop>();
};

/// `chosen` points to the other members.
struct rpcrdma_call_options {
    rpcrdma::call_options chosen = {.bound =
                                        rpcrdma::reply_bound{.other_bytes = rpcrdma::raw_procedure{}.max_reply_bytes}};
    std::array<rpcrdma::xdr::bytes, rpcrdma::max_eligible_results> into = {};
    rpcrdma::opaque_auth credential = {};
    rpcrdma::opaque_auth verifier = {};
};

struct rpcrdma_reply {
    const rpcrdma::reply_header& header;
    const rpcrdma::xdr::message& results;
};

namespace rpcrdma::detail::c {

/// Returns the slice with a reference of its own.
[[nodiscard]] xdr::bytes share(const rpcrdma_bytes& slice) noexcept;
/// Takes over the caller's reference.
[[nodiscard]] xdr::bytes adopt(const rpcrdma_bytes& slice) noexcept;
/// Returns the slice without taking a reference.
[[nodiscard]] rpcrdma_bytes view_of(const xdr::bytes& slice) noexcept;
[[nodiscard]] rpcrdma_reader reader_of(const xdr::message& arrived) noexcept;
/// Returns what the reader has not passed, as a message.
[[nodiscard]] xdr::message unread_by(const rpcrdma_reader& reader);

[[nodiscard]] opaque_auth copy_of(const rpcrdma_auth& given);
[[nodiscard]] inline rpcrdma_auth view_of(const opaque_auth& auth) noexcept {
    return {static_cast<std::uint32_t>(auth.flavor), auth.body.data(), auth.body.size()};
}
[[nodiscard]] inline const rpcrdma_connection* view_of(const connection_info& info) noexcept {
    return reinterpret_cast<const rpcrdma_connection*>(&info);
}

/// Throws std::invalid_argument for pieces that make no XDR.
[[nodiscard]] xdr::buffer buffer_of(std::span<const rpcrdma_piece> pieces);
/// Works likewise, and also takes pieces of files.
void put_results(xdr::encoder& out, std::span<const rpcrdma_piece> pieces);
/// Returns a piece with one reference, for the caller. Throws std::system_error.
[[nodiscard]] rpcrdma_piece piece_of(result<xdr::file_piece> read);

[[nodiscard]] inline const call_options& chosen_of(const rpcrdma_call_options* options) noexcept {
    static constexpr call_options defaults;
    return options != nullptr ? options->chosen : defaults;
}

/// Passes the outcome of a raw call to a C callback.
struct reply_receiver {
    void operator()(std::error_code error, const reply<xdr::message>& got) const {
        const rpcrdma_reply ended{got.header(), *got};
        on_reply(code_of(error), &ended, user);
    }

    rpcrdma_on_reply on_reply;
    void* user;
};

/// The pointer to a request is that to its call, so that none is allocated.
[[nodiscard]] inline request take(const rpcrdma_request* pointer) noexcept {
    return request_access::make(reinterpret_cast<incoming_call*>(const_cast<rpcrdma_request*>(pointer)));
}

/// A request that the C caller still owns.
class borrowed {
public:
    explicit borrowed(const rpcrdma_request* pointer) noexcept : call_{take(pointer)} {}
    borrowed(const borrowed&) = delete;
    borrowed& operator=(const borrowed&) = delete;
    ~borrowed() { request_access::release(std::move(call_)); }

    request* operator->() noexcept { return &call_; }

private:
    request call_;
};

[[nodiscard]] request_handler handler_of(rpcrdma_handler handler, void* user);
/// Throws std::system_error.
[[nodiscard]] address address_of(const char* url);

/// Throws std::invalid_argument.
void check_format(rpcrdma_format format);
[[nodiscard]] std::string text_of(snapshot seen, rpcrdma_format format);

}  // namespace rpcrdma::detail::c
