#pragma once

#include "server/src/acceptor.hpp"
#include "server/src/shard.hpp"
#include "transport/provider/providers.hpp"

namespace rpcrdma::detail {

/// A server on any loops: binds addresses, and dispatches their clients to the loops. The first loop listens.
class server_core {
public:
    /// Throws std::system_error for an option that is out of range.
    server_core(const std::vector<std::shared_ptr<loop>>& loops, providers devices, const server_options& options);
    server_core(const server_core&) = delete;
    server_core& operator=(const server_core&) = delete;
    ~server_core() { close(); }

    void serve(std::uint32_t program, std::uint32_t version, request_handler handler,
               const service_options& options = {});
    /// `must_run_once` picks the calls for the reply cache.
    void serve_others(request_handler handler, std::function<bool(const request&)> must_run_once = {});
    [[nodiscard]] result<std::vector<address>> listen(const address& local);
    [[nodiscard]] result<std::vector<address>> listen_on(int descriptor, transport kind);
    void close() noexcept;
    /// `on_done` runs on any of the loops, or inside this function.
    void shut_down(std::chrono::milliseconds grace, std::function<void(std::error_code)> on_done);

    /// `on_done` runs as for shut_down(). After close() it reports errc::closed.
    void take_snapshot(std::function<void(std::error_code, snapshot)> on_done) const;
    /// Returns the statistics of a server that has one loop. Call it on that loop, and before close().
    [[nodiscard]] snapshot statistics() const;

private:
    [[nodiscard]] result<std::vector<address>> listen_at(transport scheme, const socket_address& local);
    [[nodiscard]] result<address> bind(transport kind, const socket_address& local);
    [[nodiscard]] result<address> start(transport kind, result<std::unique_ptr<acceptor>> made);
    [[nodiscard]] request_handler behind_cache(request_handler handler, auto must_run_once) const;
    [[nodiscard]] acceptor::dispatcher make_dispatcher() const;

    providers devices_;
    std::shared_ptr<server_state> state_;
    /// Where the handlers go: the state's own table, or that of the authenticator in it.
    service_table* services_ = nullptr;
    std::vector<std::shared_ptr<shard>> shards_;
    bool listening_ = false;
};

}  // namespace rpcrdma::detail
