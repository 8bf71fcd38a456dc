/// Call options and replies.

#include "transport/c_api/handles.hpp"

using namespace rpcrdma::detail::c;

int rpcrdma_call_options_new(rpcrdma_call_options** made) {
    return guarded([&] { *made = new rpcrdma_call_options; });
}

void rpcrdma_call_options_free(rpcrdma_call_options* options) { delete options; }

int rpcrdma_call_options_set(rpcrdma_call_options* options, rpcrdma_call_option name, uint64_t value) {
    return guarded([&] {
        const bool is_switch = name == RPCRDMA_CALL_RESEND || name == RPCRDMA_CALL_PLACEMENT;
        require(value <= (is_switch ? 1 : UINT32_MAX), "the value is out of range");
        const auto word = static_cast<std::uint32_t>(value);
        rpcrdma::call_options& chosen = options->chosen;
        switch (name) {
        case RPCRDMA_CALL_REPLY_BYTES: chosen.bound->other_bytes = word; return;
        case RPCRDMA_CALL_TIMEOUT_MS: chosen.timeout = std::chrono::milliseconds{word}; return;
        case RPCRDMA_CALL_RESEND: chosen.resend = word == 1; return;
        case RPCRDMA_CALL_PLACEMENT: chosen.placement = word == 1; return;
        case RPCRDMA_CALL_XID: chosen.xid = word; return;
        case RPCRDMA_CALL_PROGRAM: chosen.program = word; return;
        case RPCRDMA_CALL_VERSION: chosen.version = word; return;
        }
        require(false, "there is no such option");
    });
}

int rpcrdma_call_options_set_result(rpcrdma_call_options* options, size_t index, rpcrdma_bytes into) {
    return guarded([&] {
        require(index < rpcrdma::max_eligible_results, "only the first 4 eligible results can have room of their own");
        require(into.size <= UINT32_MAX, "no XDR item is that long");
        options->chosen.bound->eligible_bytes[index] = static_cast<std::uint32_t>(into.size);
        options->into[index] = into.data != nullptr ? share(into) : rpcrdma::xdr::bytes{};
        std::span<const rpcrdma::xdr::bytes> lent = options->into;
        while (!lent.empty() && lent.back().empty()) { lent = lent.first(lent.size() - 1); }
        options->chosen.into = lent;
    });
}

int rpcrdma_call_options_set_auth(rpcrdma_call_options* options, rpcrdma_auth credential, rpcrdma_auth verifier) {
    return guarded([&] {
        std::tie(options->credential, options->verifier) = std::pair{copy_of(credential), copy_of(verifier)};
        options->chosen.credential = &options->credential;
        options->chosen.verifier = &options->verifier;
    });
}

rpcrdma_reader rpcrdma_reply_results(const rpcrdma_reply* reply) { return reader_of(reply->results); }
uint32_t rpcrdma_reply_xid(const rpcrdma_reply* reply) { return reply->header.xid; }
rpcrdma_auth rpcrdma_reply_verifier(const rpcrdma_reply* reply) { return view_of(reply->header.verifier); }
uint32_t rpcrdma_reply_auth_status(const rpcrdma_reply* reply) { return static_cast<uint32_t>(reply->header.auth); }

void rpcrdma_reply_versions(const rpcrdma_reply* reply, uint32_t* low, uint32_t* high) {
    *low = reply->header.versions.low;
    *high = reply->header.versions.high;
}
