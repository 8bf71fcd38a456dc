/// Requests and peers. The pointer to a request is that to its call, so that none is allocated.

#include "transport/c_api/handles.hpp"
#include "transport/rpc/mailbox.hpp"

struct rpcrdma_peer {
    rpcrdma::peer other;
};

namespace rpcrdma::detail::c {
namespace {

request take(const rpcrdma_request* pointer) noexcept {
    return request_access::make(reinterpret_cast<incoming_call*>(const_cast<rpcrdma_request*>(pointer)));
}

rpcrdma_request* hand_over(request call) noexcept {
    return reinterpret_cast<rpcrdma_request*>(request_access::release(std::move(call)));
}

xdr::file_range range_of(const rpcrdma_file_range& range) noexcept {
    return {range.descriptor, range.offset, range.size};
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
