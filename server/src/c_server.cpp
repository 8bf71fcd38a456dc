#include "server/src/c_server.hpp"

#include <rpcrdma/server.h>

using namespace rpcrdma::detail::c;

namespace {

rpcrdma::server_options server_options_of(const rpcrdma_options& given) {
    rpcrdma::server_options chosen{.connection = given.connection(),
                                   .place_chunk = given.place_chunk,
                                   .admit = given.admit,
                                   .scatter_chunk = given.scatter_chunk,
                                   .is_proxy = given.is_proxy};
    given.read(RPCRDMA_OPT_MAX_CONNECTIONS, chosen.max_connections, "max_connections");
    given.read(RPCRDMA_OPT_MAX_FETCH_BYTES, chosen.max_fetch_bytes, "max_fetch_bytes");
    given.read(RPCRDMA_OPT_MAX_FETCHED_BYTES, chosen.max_fetched_bytes, "max_fetched_bytes");
    given.read(RPCRDMA_OPT_REPLY_CACHE_MAX_REPLIES, chosen.reply_cache.max_replies, "reply_cache.max_replies");
    given.read(RPCRDMA_OPT_REPLY_CACHE_MAX_BYTES, chosen.reply_cache.max_bytes, "reply_cache.max_bytes");
    given.read(RPCRDMA_OPT_REPLY_CACHE_LIFETIME_S, chosen.reply_cache.lifetime, "reply_cache.lifetime");
    given.read(RPCRDMA_OPT_MAX_HELD_BYTES, chosen.max_held_bytes, "max_held_bytes");
    given.read(RPCRDMA_OPT_MAX_UNSENT_BYTES, chosen.max_unsent_bytes, "max_unsent_bytes");
    given.read(RPCRDMA_OPT_SHARED_RECEIVES, chosen.shared_receives, "shared_receives");
    given.read(RPCRDMA_OPT_MEASURE_LATENCY, chosen.measure_latency, "measure_latency");
    chosen.security = given.as_server;
    given.read(RPCRDMA_OPT_MAX_CONTEXTS, chosen.security.max_contexts, "security.max_contexts");
    given.read(RPCRDMA_OPT_MAX_CONTEXT_LIFETIME_S, chosen.security.max_lifetime, "security.max_lifetime");
    return chosen;
}

}  // namespace

rpcrdma_server::rpcrdma_server(std::span<rpcrdma_loop* const> given, const rpcrdma_options* options)
    : loops{given.begin(), given.end()} {
    std::vector<std::shared_ptr<rpcrdma::detail::loop>> event_loops;
    event_loops.reserve(loops.size());
    for (const rpcrdma_loop* each : loops) { event_loops.push_back(each->event_loop); }
    const auto chosen = options != nullptr ? server_options_of(*options) : rpcrdma::server_options{};
    core.emplace(event_loops, rpcrdma::detail::make_providers(chosen.connection), chosen);
}

rpcrdma::address rpcrdma_server::listen(const char* url) { return first_of(core->listen(address_of(url)), url); }

rpcrdma::address rpcrdma_server::listen_on(int descriptor, const char* transport) {
    const auto kind = rpcrdma::parse_transport(transport != nullptr ? transport : "");
    require(kind.has_value(), R"(the transport is not "rdma", "iwarp" or "tcp")");
    return first_of(core->listen_on(descriptor, *kind), "the inherited socket");
}

rpcrdma::address rpcrdma_server::first_of(const rpcrdma::result<std::vector<rpcrdma::address>>& bound,
                                          const char* about) {
    if (!bound) { throw std::system_error{bound.error(), about}; }
    uses_device = uses_device || std::ranges::count(*bound, rpcrdma::transport::verbs, &rpcrdma::address::scheme) > 0;
    return bound->front();
}

int rpcrdma_server_new(rpcrdma_loop* const* loops, size_t count, const rpcrdma_options* options,
                       rpcrdma_server** made) {
    return guarded([&] { *made = new rpcrdma_server{{loops, count}, options}; });
}

void rpcrdma_server_free(rpcrdma_server* server) { delete server; }

int rpcrdma_server_serve(rpcrdma_server* server, uint32_t program, uint32_t version, rpcrdma_handler handler,
                         void* user) {
    return rpcrdma_server_serve_cached(server, program, version, nullptr, 0, handler, user);
}

int rpcrdma_server_serve_cached(rpcrdma_server* server, uint32_t program, uint32_t version, const uint32_t* procedures,
                                size_t count, rpcrdma_handler handler, void* user) {
    return guarded([&] {
        server->core->serve(program, version, handler_of(handler, user),
                            {.cached_procedures = std::vector(procedures, procedures + count)});
    });
}

int rpcrdma_server_serve_others(rpcrdma_server* server, rpcrdma_handler handler, void* user) {
    return guarded([&] { server->core->serve_others(handler_of(handler, user)); });
}

int rpcrdma_server_listen(rpcrdma_server* server, const char* url, uint16_t* port) {
    return guarded([&] {
        const rpcrdma::address bound = server->listen(url);
        if (port != nullptr) { *port = bound.port; }
    });
}

int rpcrdma_server_listen_on(rpcrdma_server* server, int descriptor, const char* transport) {
    return guarded([&] { server->listen_on(descriptor, transport); });
}

rpcrdma_loop* rpcrdma_server_loop_of(const rpcrdma_server* server, const rpcrdma_request* request) {
    return server->loops[borrowed(request)->peer().executor_index()];
}

int rpcrdma_server_shut_down(rpcrdma_server* server, uint32_t grace_ms, void (*on_done)(int, void*), void* user) {
    return guarded([&] {
        require(on_done != nullptr, "the callback is NULL");
        server->core->shut_down(std::chrono::milliseconds{grace_ms},
                                [on_done, user](std::error_code error) { on_done(code_of(error), user); });
    });
}

int rpcrdma_server_statistics(rpcrdma_server* server, rpcrdma_format format, void (*on_done)(int, const char*, void*),
                              void* user) {
    return guarded([&] {
        check_format(format);
        require(on_done != nullptr, "the callback is NULL");
        server->core->take_snapshot([format, on_done, user](std::error_code cause, rpcrdma::snapshot seen) {
            std::string text;
            const int error = cause ? code_of(cause) : guarded([&] { text = text_of(std::move(seen), format); });
            on_done(error, error == 0 ? text.c_str() : nullptr, user);
        });
    });
}

int rpcrdma_options_set_placer(rpcrdma_options* options, rpcrdma_placer place, void* user) {
    return guarded([&] {
        require(place != nullptr, "the callback is NULL");
        options->place_chunk = [place, user](const rpcrdma::chunk_arrival& chunk) {
            const rpcrdma_bytes before = view_of(rpcrdma::xdr::bytes::borrow(chunk.arguments));
            return adopt(place(chunk.program, chunk.version, chunk.procedure, before, chunk.size, user));
        };
    });
}

int rpcrdma_options_set_scatterer(rpcrdma_options* options, rpcrdma_scatterer scatter, void* user) {
    return guarded([&] {
        require(scatter != nullptr, "the callback is NULL");
        options->scatter_chunk = [scatter, user,
                                  room = std::vector<rpcrdma_bytes>{}](const rpcrdma::chunk_arrival& chunk) mutable {
            const rpcrdma_chunk seen{chunk.program,
                                     chunk.version,
                                     chunk.procedure,
                                     view_of(rpcrdma::xdr::bytes::borrow(chunk.arguments)),
                                     chunk.size,
                                     view_of(*chunk.connection),
                                     view_of(*chunk.credential),
                                     chunk.peer_id,
                                     chunk.user_data};
            room.resize(rpcrdma::max_scattered_pieces);
            const auto given =
                std::span{room}.first(std::min(scatter(&seen, room.data(), room.size(), user), room.size()));
            rpcrdma::xdr::scattered pieces;
            try {
                pieces.reserve(given.size());
            } catch (const std::bad_alloc&) {
                std::ranges::for_each(given, rpcrdma_bytes_release);
                throw;
            }
            std::ranges::transform(given, std::back_inserter(pieces), adopt);
            return pieces;
        };
    });
}

int rpcrdma_options_set_proxies(rpcrdma_options* options, bool (*is_proxy)(const char*, void*), void* user) {
    return guarded([&] {
        require(is_proxy != nullptr, "the callback is NULL");
        options->is_proxy = [is_proxy, user](const rpcrdma::address& from) {
            return is_proxy(from.host.c_str(), user);
        };
    });
}
