#include "outcome.hpp"

#include <fmt/core.h>

namespace gateway {
namespace {

using rpcrdma::errc;
using rpcrdma::request;

/// Passes on the other side's refusal.
void refuse(request& call, const outcome& ended) {
    if (ended.error == errc::auth_error) {
        call.deny(ended.header.auth);
        return;
    }
    call.set_verifier(ended.header.verifier);
    if (ended.error == errc::version_unavailable) {
        call.fail(ended.header.versions);
    } else {
        call.fail(ended.error);
    }
}

void fail(request& call, std::string_view reason, std::error_code cause, const rpcrdma::log_sink& log) {
    warn(log, call.connection().remote, fmt::format("gets SYSTEM_ERR for the call {:#x}{}", call.xid(), reason), cause);
    call.fail(errc::system_error);
}

void try_answer(request& call, const binding& rules, const outcome& ended, const rpcrdma::log_sink& log) {
    if (is_refusal(ended.error)) {
        refuse(call, ended);
    } else if (ended.error == errc::call_too_large || ended.error == errc::bad_reply) {
        fail(call, "", ended.error, log);
    } else if (ended.error) {
        if (ended.error != errc::closed && !call.is_abandoned()) {
            warn(log, call.connection().remote, "loses its connection", ended.error);
        }
        call.drop();
    } else if (const auto results = mark(ended.results, rules, call.write_chunks())) {
        call.set_verifier(ended.header.verifier);
        call.reply(*results);
    } else {
        fail(call, ", as its results do not parse", results.error(), log);
    }
}

}  // namespace

bool is_refusal(std::error_code error) noexcept {
    return error == errc::auth_error || error == errc::program_unavailable || error == errc::version_unavailable ||
           error == errc::procedure_unavailable || error == errc::garbage_arguments || error == errc::system_error;
}

void answer(request call, const binding& rules, const outcome& ended, const rpcrdma::log_sink& log) noexcept {
    try {
        try {
            try_answer(call, rules, ended, log);
        } catch (const std::bad_alloc&) {
            warn(log, call.connection().remote, "loses its connection", errc::out_of_memory);
            call.drop();
        }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): an unanswered request sends SYSTEM_ERR.
    }
}

void answer_callback(request call, const outcome& ended) noexcept {
    try {
        if (ended.error) {
            refuse(call, ended);
            return;
        }
        call.set_verifier(ended.header.verifier);
        call.reply(xdr::buffer{ended.results});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): an unanswered request sends SYSTEM_ERR.
    }
}

void warn(const rpcrdma::log_sink& log, const rpcrdma::address& client, std::string_view what,
          std::error_code cause) noexcept {
    if (!log) { return; }
    try {
        try {
            log(rpcrdma::log_level::warning, fmt::format("{} {}: {}", to_string(client), what, cause.message()));
        } catch (const std::bad_alloc&) {
            log(rpcrdma::log_level::warning, "a client met a lack of memory; raise `ulimit -v` or the cgroup's limit");
        }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): there is nowhere left to tell.
    }
}

}  // namespace gateway
