#include "client_run.hpp"

#include "examination.hpp"
#include "instructions.hpp"
#include "mount_server.hpp"
#include "tools/conform/interrupts.hpp"
#include "tools/conform/waiting_loop.hpp"

#include <fmt/core.h>

namespace conform {
namespace {

using rpcrdma::transport;

struct listening {
    transport kind;
    std::unique_ptr<detail::listener> listener;
};

listening listen(const detail::providers& devices, const rpcrdma::address& local) {
    const std::string failure = "cannot listen on " + to_string(local);
    const auto addresses = detail::socket_address::resolve(local.host, local.port);
    if (!addresses) { throw std::system_error{addresses.error(), failure}; }
    const detail::socket_address& where = addresses->front();

    const auto bind = [&](transport kind) -> rpcrdma::result<std::unique_ptr<detail::listener>> {
        if (devices.leaves_out(kind)) { return rpcrdma::errc::verbs_left_out; }
        return devices.of(kind).listen(where);
    };
    transport kind = detail::first_provider(local.scheme, where);
    auto bound = bind(kind);
    if (local.scheme == transport::rdma && detail::lacks_device(bound.error())) {
        kind = transport::iwarp;
        bound = bind(kind);
    }
    if (!bound) { throw std::system_error{bound.error(), failure}; }
    return {kind, std::move(*bound)};
}

}  // namespace

std::vector<rule> client_rules() { return clients::all_rules(); }

client_outcome check_client(const client_settings& chosen, const run_settings& shared, const finding_sink& found) {
    waiting_loop loop;
    const detail::providers devices = detail::make_providers(shared.connection);
    auto [kind, listener] = listen(devices, chosen.local);
    const rpcrdma::address bound = listener->bound().as(kind);
    // The pointer owns nothing: `loop` outlives the server.
    const clients::mount_server mounts{
        {std::shared_ptr<void>{}, &loop.get()}, devices, {transport::tcp, bound.host, chosen.mount_port}};
    const auto run_until = [&loop](const std::function<bool()>& done, detail::duration limit) {
        // A signal does not wake the loop.
        constexpr detail::duration slice = std::chrono::milliseconds{100};
        for (const auto end = loop.get().now() + limit; interrupted == 0;) {
            const detail::duration left = end - loop.get().now();
            const bool is_done = loop.run_until(done, std::min(left, slice));
            if (is_done || left <= slice) { return is_done; }
        }
        throw clients::client_gone{};
    };
    clients::responder server{{loop.get(), devices.of(kind), run_until, shared.timeout}, std::move(listener)};

    fmt::print(stderr, "{}", clients::instructions(bound, mounts.port()));
    server.wait_for_work(chosen.wait);
    if (server.messages_taken() == 0) {
        throw std::runtime_error{server.client_host().empty()
                                     ? "no client has connected; --wait gives it more time"
                                     : server.client_host() + " has connected, but has made no call"};
    }
    defer_interrupts();
    fmt::print(stderr, "checking {}\n", server.client_host());
    const auto [findings, abandoned_in] = examine(server, std::bind_front(&run_settings::selects, &shared));
    for (const finding& each : findings) { found(each); }
    if (interrupted != 0) { return {server.client_host(), "interrupted"}; }
    if (!abandoned_in.empty()) {
        return {server.client_host(),
                fmt::format("{} stopped calling in or just before the check {}; it must repeat its work until the end",
                            server.client_host(), abandoned_in)};
    }
    try {
        server.see_off();
    } catch (const clients::client_gone&) {  // NOLINT(bugprone-empty-catch): every check has been made.
    }
    return {server.client_host(), {}};
}

}  // namespace conform
