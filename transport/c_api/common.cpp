/// The loop, connections and statistics.

#include "transport/c_api/handles.hpp"
#include "transport/net/socket_address.hpp"

namespace rpcrdma::detail::c {
namespace {

const connection_info& info_of(const rpcrdma_connection* connection) noexcept {
    return *reinterpret_cast<const connection_info*>(connection);
}

socklen_t copy_out(const address& end, sockaddr_storage& to) noexcept {
    socket_address numeric;
    guarded([&] { numeric = socket_address::numeric(end.host, end.port).value_or(socket_address{}); });
    to = numeric.storage();
    return numeric.size();
}

}  // namespace

address address_of(const char* url) {
    require(url != nullptr, "the URL is NULL");
    auto parsed = parse_address(url);
    if (!parsed) { throw std::system_error{parsed.error(), url}; }
    return std::move(*parsed);
}

void check_format(rpcrdma_format format) {
    require(static_cast<unsigned>(format) <= RPCRDMA_PROMETHEUS_CONNECTIONS, "there is no such format");
}

std::string text_of(snapshot seen, rpcrdma_format format) {
    if (format == RPCRDMA_PROMETHEUS) { seen.connections.clear(); }
    return format == RPCRDMA_JSON ? to_json(seen) : to_prometheus(seen);
}

}  // namespace rpcrdma::detail::c

using namespace rpcrdma::detail::c;

int rpcrdma_loop_new(rpcrdma_loop** made) {
    return guarded([&] { *made = new rpcrdma_loop; });
}

void rpcrdma_loop_free(rpcrdma_loop* loop) {
    if (loop == nullptr) { return; }
    // A callback that throws has been taken off the loop, so each round gets further.
    while (guarded([&] { loop->event_loop->finish(); }) != 0) {}
    delete loop;
}

int rpcrdma_loop_fd(rpcrdma_loop* loop) {
    int descriptor = -1;
    const int error = guarded([&] { descriptor = loop->event_loop->descriptor(); });
    return error != 0 ? error : descriptor;
}

int rpcrdma_loop_run(rpcrdma_loop* loop, int timeout_ms) {
    if (loop->event_loop->runs_here()) {
        return report(std::make_error_code(std::errc::resource_deadlock_would_occur), "the loop is running already");
    }
    return guarded([&] { loop->event_loop->run(timeout_ms); });
}

int rpcrdma_loop_post(rpcrdma_loop* loop, void (*work)(void*), void* user) {
    return guarded([&] {
        require(work != nullptr, "the callback is NULL");
        loop->event_loop->post([work, user] { work(user); });
    });
}

const char* rpcrdma_connection_transport(const rpcrdma_connection* connection) {
    return to_string(info_of(connection).remote.scheme)
        .data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal.
}
const char* rpcrdma_connection_remote_host(const rpcrdma_connection* connection) {
    return info_of(connection).remote.host.c_str();
}
uint16_t rpcrdma_connection_remote_port(const rpcrdma_connection* connection) {
    return info_of(connection).remote.port;
}
const char* rpcrdma_connection_local_host(const rpcrdma_connection* connection) {
    return info_of(connection).local.host.c_str();
}
uint16_t rpcrdma_connection_local_port(const rpcrdma_connection* connection) { return info_of(connection).local.port; }

socklen_t rpcrdma_connection_remote_address(const rpcrdma_connection* connection, sockaddr_storage* address) {
    return copy_out(info_of(connection).remote, *address);
}
socklen_t rpcrdma_connection_local_address(const rpcrdma_connection* connection, sockaddr_storage* address) {
    return copy_out(info_of(connection).local, *address);
}
