#include "server_run.hpp"

#include "client/src/route_list.hpp"
#include "interrupts.hpp"
#include "nfs4/scratch_folder.hpp"
#include "rpcsec/context.hpp"
#include "scratch_folder.hpp"
#include "server_checks.hpp"
#include "tools/rpcping/program_names.hpp"
#include "transport/provider/providers.hpp"
#include "waiting_loop.hpp"

#include <rpcrdma/error.hpp>

#include <fmt/core.h>

#include <random>

namespace conform {
namespace {

using rpcrdma::transport;

/// The way to the server, on this thread.
class route {
public:
    route(const server_settings& chosen, const run_settings& shared)
        : devices_{detail::make_providers(shared.connection)} {
        const auto addresses = detail::socket_address::resolve(chosen.server.host, chosen.server.port);
        if (!addresses) { throw std::system_error{addresses.error(), chosen.url}; }
        if (!chosen.sources.empty()) { source_ = *detail::socket_address::numeric(chosen.sources.front(), 0); }
        detail::route_list routes{chosen.server.scheme, *addresses, shared.timeout};
        while (const std::error_code error = try_way(routes.way(), routes.server(), shared.timeout)) {
            if (!routes.next_after(error)) { throw std::system_error{routes.failure(), chosen.url}; }
        }
    }

    [[nodiscard]] target& server() noexcept { return *server_; }
    [[nodiscard]] rpcrdma::address address() const { return server_->address.as(kind_); }

private:
    std::error_code try_way(const detail::approach& by, const detail::socket_address& where, detail::duration timeout) {
        if (devices_.leaves_out(by.kind)) { return rpcrdma::errc::verbs_left_out; }
        kind_ = by.kind;
        server_.emplace(
            target{loop_.get(), devices_.of(kind_), where, std::bind_front(&waiting_loop::run_until, &loop_), timeout});
        server_->next_xid = std::random_device{}();
        server_->source = source_;
        const auto trial = connect_to(*server_, {.private_data = private_data(4, 4)}, by.timeout);
        if (!trial->established() && !trial->failure()) { return rpcrdma::errc::connect_timed_out; }
        return trial->failure();
    }

    waiting_loop loop_;
    detail::providers devices_;
    transport kind_ = transport::verbs;
    detail::socket_address source_;
    std::optional<target> server_;
};

/// Sets `server` to the first program whose NULL call it answers.
void choose_program(target& server, const server_settings& chosen) {
    using choices = std::vector<std::pair<std::uint32_t, std::uint32_t>>;
    choices all{{rpcping::ping::program, rpcping::ping::version}, {nfs_program, 3}, {nfs_program, 4}};
    if (!chosen.exported.empty()) { all = {{nfs_program, chosen.nfs4_minor_version ? 4 : 3}}; }
    if (chosen.program) { all = {{*chosen.program, chosen.version}}; }
    for (const auto& [program, version] : all) {
        server.program = program;
        server.version = version;
        try {
            if (probe{server}.first_answer().is_success()) { return; }
        } catch (const mismatch& failure) {
            if (failure.has_heard && program == all.back().first) { return; }  // The checks will say what is wrong.
            if (std::pair{program, version} == all.back()) {
                throw std::runtime_error{
                    fmt::format("{} takes connections, but answers no NULL call, so nothing can be checked: {}",
                                chosen.url, failure.seen)};
            }
        }
    }
    if (chosen.nfs4_minor_version && !chosen.program) {
        throw std::runtime_error{chosen.url + " does not serve NFSv4"};
    }
    throw std::runtime_error{"the server answers no NULL call that was tried; name its --program and --version"};
}

/// Ends the run if the server has died. Its end could pass for a refusal, and every later check would fail for it.
void require_life(target& server, const server_settings& chosen, const finding& last) {
    if (const auto cause = why_silent(server)) {
        throw std::runtime_error{fmt::format(
            "{} stopped answering in or just before the check {}, and may have crashed: {}{}", chosen.url,
            last.checked.name, *cause, last.failure.sent.empty() ? "" : "; it was last sent " + last.failure.sent)};
    }
}

}  // namespace

std::vector<rule> server_rules() {
    std::vector<rule> rules;
    std::ranges::transform(all_checks(), std::back_inserter(rules), &check::as_rule);
    return rules;
}

std::string check_server(const server_settings& chosen, const run_settings& shared, const finding_sink& found) {
    if (!chosen.security.levels.empty()) { rpcsec::require_ticket(chosen.security.service); }
    route way{chosen, shared};
    subject on{.server = way.server(), .security = chosen.security};
    choose_program(on.server, chosen);

    // From here on an interrupt ends the run between two checks, so that the folder is removed.
    defer_interrupts();
    const scratch_plan plan{/*is_shared=*/!chosen.security.levels.empty()};
    std::optional<scratch_folder> nfs3_folder;
    std::optional<nfs4::scratch_folder> nfs4_folder;
    if (chosen.nfs4_minor_version) {
        on.nfs4_files = nfs4_folder.emplace(on.server, *chosen.nfs4_minor_version, chosen.exported, plan).prepared();
        on.data_service = nfs4::make_service(*on.nfs4_files);
    } else if (!chosen.exported.empty()) {
        on.files = nfs3_folder.emplace(way.address(), chosen.mount_port, chosen.exported, shared.timeout, plan).files();
        on.data_service = make_nfs_service(*on.files);
    } else if (on.server.program == rpcping::ping::program) {
        on.data_service = make_ping_service();
    }

    for (const check& each : all_checks()) {
        if (!shared.selects(each.name)) { continue; }
        if (interrupted != 0) { throw std::runtime_error{"interrupted"}; }
        const std::uint32_t first_xid = on.server.next_xid;
        const finding made = run(each, on);
        if (made.outcome == verdict::fail || on.server.next_xid != first_xid) { require_life(on.server, chosen, made); }
        found(made);
    }
    return to_string(way.address());
}

}  // namespace conform
