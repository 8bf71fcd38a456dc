#include "server/src/server_core.hpp"
#include "transport/loop/asio_loop.hpp"

#include <rpcrdma/server.hpp>

namespace rpcrdma {

server::server(executor_type executor, const server_options& options)
    : server{std::vector{std::move(executor)}, options} {}

server::server(const std::vector<executor_type>& executors, const server_options& options) : executors_{executors} {
    std::vector<std::shared_ptr<detail::loop>> loops;
    loops.reserve(executors.size());
    for (const executor_type& each : executors) { loops.push_back(detail::make_asio_loop(each)); }
    core_ = std::make_unique<detail::server_core>(loops, detail::make_providers(options.connection), options);
    executor_ = executors.front();
}

server::server(server&&) noexcept = default;
server& server::operator=(server&&) noexcept = default;
server::~server() = default;

void server::serve(std::uint32_t program, std::uint32_t version, request_handler handler,
                   const service_options& options) {
    core_->serve(program, version, std::move(handler), options);
}

void server::serve_others(request_handler handler) { core_->serve_others(std::move(handler)); }

std::vector<address> server::listen(std::string_view url) {
    const auto local = parse_address(url);
    auto bound = local ? try_listen(*local) : local.error();
    if (!bound) { throw std::system_error{bound.error(), std::string{url}}; }
    return std::move(*bound);
}

result<std::vector<address>> server::try_listen(const address& local) { return core_->listen(local); }

result<std::vector<address>> server::try_listen_on(int descriptor, transport kind) {
    return core_->listen_on(descriptor, kind);
}

void server::shut_down(std::chrono::milliseconds grace, std::function<void(std::error_code)> on_done) {
    core_->shut_down(grace, std::move(on_done));
}

void server::take_snapshot(std::function<void(std::error_code, snapshot)> on_done) const {
    core_->take_snapshot(std::move(on_done));
}

void server::close() noexcept { core_->close(); }

}  // namespace rpcrdma
