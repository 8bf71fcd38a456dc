#include "rpcrdma/src/rpc_message.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/xdr/decoder.hpp>

namespace rpcrdma::detail {
namespace {

enum class reject_status : std::uint32_t { rpc_mismatch = 0, auth_error = 1 };

template <class... Words>
void append_words(xdr::encoder& out, Words... words) {
    put_words(out.reserve(sizeof...(words) * xdr::word_bytes).data(), words...);
}

version_range get_range(xdr::decoder& in) noexcept { return {.low = in.get_u32(), .high = in.get_u32()}; }

std::error_code get_accepted(xdr::decoder& in, reply_header& header) noexcept {
    header.verifier = {.flavor = auth_flavor{in.get_u32()}, .body = in.get_opaque(max_auth_bytes)};
    switch (accept_status{in.get_u32()}) {
    case accept_status::success: return {};
    case accept_status::program_unavailable: return errc::program_unavailable;
    case accept_status::program_mismatch: header.versions = get_range(in); return errc::version_unavailable;
    case accept_status::procedure_unavailable: return errc::procedure_unavailable;
    case accept_status::garbage_arguments: return errc::garbage_arguments;
    case accept_status::system_error: return errc::system_error;
    }
    return errc::bad_reply;
}

std::error_code get_denied(xdr::decoder& in, reply_header& header) noexcept {
    switch (reject_status{in.get_u32()}) {
    case reject_status::rpc_mismatch: header.versions = get_range(in); return errc::wrong_rpc_version;
    case reject_status::auth_error: header.auth = auth_status{in.get_u32()}; return errc::auth_error;
    }
    return errc::bad_reply;
}

}  // namespace

void encode_program_mismatch(xdr::encoder& out, std::uint32_t xid, const opaque_auth& verifier, version_range served) {
    encode_accepted(out, xid, verifier, accept_status::program_mismatch);
    append_words(out, served.low, served.high);
}

void encode_rpc_mismatch(xdr::encoder& out, std::uint32_t xid) {
    append_words(out, xid, direction::reply, reply_status::denied, reject_status::rpc_mismatch, rpc_version,
                 rpc_version);
}

void encode_auth_error(xdr::encoder& out, std::uint32_t xid, auth_status reason) {
    append_words(out, xid, direction::reply, reply_status::denied, reject_status::auth_error, reason);
}

std::error_code take_reply_header(xdr::message& reply, reply_header& header) noexcept {
    xdr::decoder in{reply.stream};
    if (in.get_u32() != header.xid || direction{in.get_u32()} != direction::reply) { return errc::bad_reply; }

    const reply_status status{in.get_u32()};
    if (status != reply_status::accepted && status != reply_status::denied) { return errc::bad_reply; }
    const std::error_code reported =
        status == reply_status::accepted ? get_accepted(in, header) : get_denied(in, header);
    if (!in.ok()) { return errc::bad_reply; }
    reply.stream.remove_prefix(in.offset());
    return reported;
}

}  // namespace rpcrdma::detail
