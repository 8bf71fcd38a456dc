#include "client/src/c_client.hpp"

#include <rpcrdma/client.h>

#include <cstring>

using namespace rpcrdma::detail::c;

namespace {

rpcrdma::client_options client_options_of(const rpcrdma_options& given) {
    rpcrdma::client_options chosen{.connection = given.connection()};
    given.read(RPCRDMA_OPT_CALL_TIMEOUT_MS, chosen.call_timeout, "call_timeout");
    given.read(RPCRDMA_OPT_MAX_CALLS, chosen.max_calls, "max_calls");
    given.read(RPCRDMA_OPT_WRITE_PAD, chosen.write_pad, "write_pad");
    given.read(RPCRDMA_OPT_ALL_CHUNK_FORMS, chosen.all_chunk_forms, "all_chunk_forms");
    given.read(RPCRDMA_OPT_CONNECTIONS, chosen.connections, "connections");
    given.read(RPCRDMA_OPT_MAX_SENDS, chosen.max_sends, "max_sends");
    given.read(RPCRDMA_OPT_MIN_RECONNECT_DELAY_MS, chosen.min_reconnect_delay, "min_reconnect_delay");
    given.read(RPCRDMA_OPT_MAX_RECONNECT_DELAY_MS, chosen.max_reconnect_delay, "max_reconnect_delay");
    given.read(RPCRDMA_OPT_KEEP_ALIVE_MS, chosen.keep_alive, "keep_alive");
    given.read(RPCRDMA_OPT_RESERVED_PORT, chosen.reserved_port, "reserved_port");
    chosen.sources = given.sources;
    std::uint8_t weakest = 0;
    given.read(RPCRDMA_OPT_WEAKEST_CALLBACK, weakest, "security.weakest_callback");
    chosen.security = given.as_client;
    chosen.security.weakest_callback = rpcrdma::security{weakest};
    return chosen;
}

struct cancellable_receiver {
    void allow(const rpcrdma::detail::call_canceller& cancel) const { calls->emplace(number, cancel); }
    void operator()(std::error_code error, const rpcrdma::reply<rpcrdma::xdr::message>& got) const {
        calls->erase(number);
        receive(error, got);
    }

    reply_receiver receive;
    std::shared_ptr<rpcrdma_client::call_table> calls;
    std::uint64_t number;
};

}  // namespace

rpcrdma_client::rpcrdma_client(const rpcrdma_loop& loop, const char* url, std::uint32_t program, std::uint32_t version,
                               const rpcrdma_options* options) {
    const auto chosen = options != nullptr ? client_options_of(*options) : rpcrdma::client_options{};
    std::vector servers{address_of(url)};
    if (options != nullptr) { std::ranges::copy(options->further_servers, std::back_inserter(servers)); }
    core = std::make_shared<rpcrdma::detail::client_core>(
        loop.event_loop, rpcrdma::detail::make_providers(chosen.connection), servers, program, version, chosen);
}

int rpcrdma_client_new(rpcrdma_loop* loop, const char* url, uint32_t program, uint32_t version,
                       const rpcrdma_options* options, rpcrdma_client** made) {
    return guarded([&] { *made = new rpcrdma_client{*loop, url, program, version, options}; });
}

void rpcrdma_client_free(rpcrdma_client* client) { delete client; }

int rpcrdma_client_call(rpcrdma_client* client, uint32_t procedure, const rpcrdma_piece* arguments, size_t count,
                        const rpcrdma_call_options* options, rpcrdma_on_reply on_reply, void* user) {
    return guarded([&] {
        require(on_reply != nullptr, "the callback is NULL");
        rpcrdma::detail::start_call(client->core->calls(), rpcrdma::raw_procedure{procedure},
                                    buffer_of({arguments, count}), chosen_of(options), reply_receiver{on_reply, user});
    });
}

int rpcrdma_client_start(rpcrdma_client* client, uint32_t procedure, const rpcrdma_piece* arguments, size_t count,
                         const rpcrdma_call_options* options, rpcrdma_on_reply on_reply, void* user, uint64_t* call) {
    return guarded([&] {
        require(on_reply != nullptr, "the callback is NULL");
        ++client->last_call;
        rpcrdma::detail::start_call(client->core->calls(), rpcrdma::raw_procedure{procedure},
                                    buffer_of({arguments, count}), chosen_of(options),
                                    cancellable_receiver{{on_reply, user}, client->cancellable, client->last_call});
        *call = client->last_call;
    });
}

int rpcrdma_client_cancel(rpcrdma_client* client, uint64_t call, bool even_if_sent) {
    const auto found = client->cancellable->find(call);
    if (found == client->cancellable->end()) {
        return report(std::make_error_code(std::errc::no_such_file_or_directory), "the call has ended");
    }
    const rpcrdma::detail::call_canceller cancel = found->second;
    cancel(even_if_sent);
    return 0;
}

int rpcrdma_client_connect(rpcrdma_client* client, void (*on_done)(int, void*), void* user) {
    return guarded([&] {
        require(on_done != nullptr, "the callback is NULL");
        client->core->connect([on_done, user](std::error_code error) { on_done(code_of(error), user); });
    });
}

int rpcrdma_client_shutdown(rpcrdma_client* client, void (*on_done)(int, void*), void* user) {
    return guarded([&] {
        require(on_done != nullptr, "the callback is NULL");
        client->core->shut_down([on_done, user](std::error_code error) { on_done(code_of(error), user); });
    });
}

int rpcrdma_client_serve(rpcrdma_client* client, uint32_t program, uint32_t version, rpcrdma_handler handler,
                         void* user) {
    return guarded([&] { client->core->serve(program, version, handler_of(handler, user)); });
}

const rpcrdma_connection* rpcrdma_client_connection(const rpcrdma_client* client) {
    const rpcrdma::detail::channel* open = client->core->connection();
    return open != nullptr ? view_of(open->info()) : nullptr;
}

const char* rpcrdma_client_last_failure(const rpcrdma_client* client) {
    const std::error_code cause = client->core->last_failure();
    return cause ? text_of(cause) : nullptr;
}

const void* rpcrdma_client_context_handle(const rpcrdma_client* client, size_t* size) {
    const rpcrdma::xdr::bytes handle = client->core->context_handle();
    *size = handle.size();
    return handle.data();
}

int rpcrdma_client_statistics(const rpcrdma_client* client, rpcrdma_format format, char** made) {
    return guarded([&] {
        check_format(format);
        *made = ::strdup(text_of(client->core->statistics(), format).c_str());
        if (*made == nullptr) { throw std::bad_alloc{}; }
    });
}
