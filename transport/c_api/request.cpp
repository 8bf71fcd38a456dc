/// Requests and peers.

#include "transport/c_api/handles.hpp"

#include <rpcrdma/saved_reply.hpp>
#include <rpcrdma/ulb/binding.hpp>

struct rpcrdma_peer {
    rpcrdma::peer other;
};

struct rpcrdma_saved_reply {
    rpcrdma::saved_reply saved;
};

namespace rpcrdma::detail::c {
namespace {

rpcrdma_request* hand_over(request call) noexcept {
    return reinterpret_cast<rpcrdma_request*>(request_access::release(std::move(call)));
}

xdr::file_range range_of(const rpcrdma_file_range& range) noexcept {
    return {range.descriptor, range.offset, range.size};
}

ulb::binding nfs_binding_of(const rpcrdma_request* pointer) {
    borrowed call{pointer};
    const auto rules = ulb::nfs_binding(call->program(), call->version(), call->procedure());
    require(rules.has_value(), "the call is not one of NFS version 2, 3 or 4");
    return ulb::is_wrapped(call->credential()) ? ulb::binding{} : *rules;
}

xdr::buffer marked_for(const rpcrdma_request* call, const rpcrdma_bytes& results, std::size_t chunks) {
    result<xdr::buffer> marked = ulb::mark(share(results), nfs_binding_of(call), chunks);
    if (!marked) { throw std::system_error{marked.error(), "the results"}; }
    return std::move(*marked);
}

}  // namespace

request_handler handler_of(rpcrdma_handler handler, void* user) {
    require(handler != nullptr, "the handler is NULL");
    return [handler, user](request call) {
        mailbox& box = mailbox::of(request_access::peek(call));
        const std::size_t running = box.running();
        try {
            handler(hand_over(std::move(call)), user);
        } catch (...) {
            // The handler may have kept the request, so we cannot answer for it, and its client must not wait for ever.
            if (box.running() >= running) { box.owner().close(); }
            throw;
        }
    };
}

}  // namespace rpcrdma::detail::c

using namespace rpcrdma::detail::c;

uint32_t rpcrdma_request_xid(const rpcrdma_request* request) { return borrowed(request)->xid(); }
uint32_t rpcrdma_request_program(const rpcrdma_request* request) { return borrowed(request)->program(); }
uint32_t rpcrdma_request_version(const rpcrdma_request* request) { return borrowed(request)->version(); }
uint32_t rpcrdma_request_procedure(const rpcrdma_request* request) { return borrowed(request)->procedure(); }
rpcrdma_auth rpcrdma_request_credential(const rpcrdma_request* request) {
    return view_of(borrowed(request)->credential());
}
rpcrdma_auth rpcrdma_request_verifier(const rpcrdma_request* request) { return view_of(borrowed(request)->verifier()); }
const rpcrdma_connection* rpcrdma_request_connection(const rpcrdma_request* request) {
    return view_of(borrowed(request)->connection());
}
rpcrdma_reader rpcrdma_request_arguments(const rpcrdma_request* request) {
    return reader_of(borrowed(request)->arguments());
}
bool rpcrdma_request_is_abandoned(const rpcrdma_request* request) { return borrowed(request)->is_abandoned(); }

size_t rpcrdma_request_max_results_bytes(const rpcrdma_request* request) {
    return borrowed(request)->max_results_bytes();
}
size_t rpcrdma_request_write_chunk_bytes(const rpcrdma_request* request, size_t index) {
    return borrowed(request)->write_chunk_bytes(index).value_or(0);
}

void* rpcrdma_request_user_data(const rpcrdma_request* request) { return borrowed(request)->user_data(); }

int rpcrdma_request_set_user_data(rpcrdma_request* request, void* data, void (*release)(void*)) {
    return guarded([&] {
        require(data != nullptr, "the data is NULL");
        // After a failure the data stays the caller's.
        const auto armed = std::make_shared<decltype(release)>(nullptr);
        const std::shared_ptr<void> shared{data, [armed](void* ended) {
                                               if (*armed != nullptr) { (*armed)(ended); }
                                           }};
        borrowed(request)->set_user_data(shared);
        *armed = release;
    });
}

int rpcrdma_request_on_delivery(rpcrdma_request* request, void (*then)(int, void*), void* user) {
    return guarded([&] {
        require(then != nullptr, "the callback is NULL");
        borrowed(request)->on_delivery([then, user](std::error_code error) { then(code_of(error), user); });
    });
}

int rpcrdma_request_check_nfs_chunks(const rpcrdma_request* request) {
    std::error_code error;
    const int thrown =
        guarded([&] { error = rpcrdma::ulb::check_chunks(borrowed(request)->arguments(), nfs_binding_of(request)); });
    if (error) { report(error); }
    return error ? RPCRDMA_GARBAGE_ARGUMENTS : thrown;
}

int rpcrdma_request_reserve(rpcrdma_request* request, size_t bytes, rpcrdma_handler then, void* user) {
    return guarded([&] {
        rpcrdma::request call = take(request);
        require(then != nullptr, "the callback is NULL");
        call.reserve(bytes, [then, user](rpcrdma::request ready) { then(hand_over(std::move(ready)), user); });
    });
}

int rpcrdma_request_read_file(const rpcrdma_request* request, rpcrdma_file_range range, rpcrdma_piece* made) {
    return guarded([&] { *made = piece_of(borrowed(request)->read_file(range_of(range))); });
}

int rpcrdma_request_try_read_file(const rpcrdma_request* request, rpcrdma_file_range range, rpcrdma_piece* made) {
    return guarded([&] { *made = piece_of(borrowed(request)->try_read_file(range_of(range))); });
}

int rpcrdma_request_async_read_file(rpcrdma_request* request, rpcrdma_file_range range, rpcrdma_on_piece then,
                                    void* user) {
    return guarded([&] {
        rpcrdma::request call = take(request);
        require(then != nullptr, "the callback is NULL");
        call.async_read_file(range_of(range), [then, user](rpcrdma::request ready, auto read) {
            rpcrdma_piece piece{};
            const int error = guarded([&] { piece = piece_of(std::move(read)); });
            then(hand_over(std::move(ready)), error, piece, user);
        });
    });
}

int rpcrdma_request_set_verifier(rpcrdma_request* request, rpcrdma_auth verifier) {
    return guarded([&] { borrowed(request)->set_verifier(copy_of(verifier)); });
}

int rpcrdma_request_reply(rpcrdma_request* request, const rpcrdma_piece* results, size_t count) {
    return guarded(
        [&] { take(request).reply_with([&](rpcrdma::xdr::encoder& out) { put_results(out, {results, count}); }); });
}

int rpcrdma_request_reply_nfs(rpcrdma_request* request, rpcrdma_bytes results) {
    return guarded([&] {
        rpcrdma::request call = take(request);
        call.reply(marked_for(request, results, call.write_chunks()));
    });
}

int rpcrdma_request_reply_saved(rpcrdma_request* request, const rpcrdma_saved_reply* saved) {
    return guarded([&] { take(request).reply(saved->saved); });
}

int rpcrdma_saved_reply_new(const rpcrdma_piece* results, size_t count, rpcrdma_saved_reply** made) {
    return guarded([&] {
        rpcrdma::xdr::encoder out;
        put_results(out, {results, count});
        *made = new rpcrdma_saved_reply{rpcrdma::saved_reply{out.finish()}};
    });
}

int rpcrdma_saved_reply_new_nfs(const rpcrdma_request* request, rpcrdma_bytes results, rpcrdma_saved_reply** made) {
    return guarded(
        [&] { *made = new rpcrdma_saved_reply{rpcrdma::saved_reply{marked_for(request, results, SIZE_MAX)}}; });
}

void rpcrdma_saved_reply_free(rpcrdma_saved_reply* saved) { delete saved; }

void rpcrdma_request_fail(rpcrdma_request* request, int error) {
    guarded([&] { take(request).fail(error_of(error)); });
}

void rpcrdma_request_fail_version(rpcrdma_request* request, uint32_t low, uint32_t high) {
    guarded([&] { take(request).fail(rpcrdma::version_range{low, high}); });
}

void rpcrdma_request_deny(rpcrdma_request* request, uint32_t auth_status) {
    guarded([&] { take(request).deny(rpcrdma::auth_status{auth_status}); });
}

void rpcrdma_request_drop(rpcrdma_request* request) { take(request).drop(); }

int rpcrdma_request_peer(const rpcrdma_request* request, rpcrdma_peer** made) {
    return guarded([&] { *made = new rpcrdma_peer{borrowed(request)->peer()}; });
}

void rpcrdma_peer_free(rpcrdma_peer* peer) { delete peer; }
uint64_t rpcrdma_peer_id(const rpcrdma_peer* peer) { return peer->other.id(); }
size_t rpcrdma_peer_max_call_bytes(const rpcrdma_peer* peer) { return peer->other.max_call_bytes(); }
size_t rpcrdma_peer_max_reply_bytes(const rpcrdma_peer* peer) { return peer->other.max_reply_bytes(); }

int rpcrdma_peer_call(rpcrdma_peer* peer, uint32_t program, uint32_t version, uint32_t procedure,
                      const rpcrdma_piece* arguments, size_t count, const rpcrdma_call_options* options,
                      rpcrdma_on_reply on_reply, void* user) {
    return guarded([&] {
        require(on_reply != nullptr, "the callback is NULL");
        peer->other.call(program, version, rpcrdma::raw_procedure{procedure}, buffer_of({arguments, count}),
                         chosen_of(options), reply_receiver{on_reply, user});
    });
}

int rpcrdma_peer_close(rpcrdma_peer* peer) {
    return guarded([&] { peer->other.close(); });
}

int rpcrdma_peer_on_close(rpcrdma_peer* peer, void (*event)(void*), void* user) {
    return guarded([&] {
        require(event != nullptr, "the callback is NULL");
        peer->other.on_close([event, user] { event(user); });
    });
}

int rpcrdma_peer_backchannel_error(const rpcrdma_peer* peer) { return code_of(peer->other.backchannel_error()); }

int rpcrdma_peer_on_backchannel_down(rpcrdma_peer* peer, void (*event)(int, void*), void* user) {
    return guarded([&] {
        require(event != nullptr, "the callback is NULL");
        peer->other.on_backchannel_down([event, user](std::error_code error) { event(code_of(error), user); });
    });
}
