#include "client/src/client_core.hpp"
#include "transport/loop/asio_loop.hpp"

#include <rpcrdma/client.hpp>

#include <boost/asio/execution/context.hpp>
#include <boost/asio/execution_context.hpp>

#include <mutex>

namespace rpcrdma {
namespace {

namespace asio = boost::asio;

/// A context destroys its pending handlers when it shuts down. Ours are in call slots, where it cannot see them, and
/// one may well be a coroutine that owns the client.
class client_service final : public asio::execution_context::service {
public:
    using key_type = client_service;
    static inline asio::execution_context::id id;

    explicit client_service(asio::execution_context& context) : service{context} {}

    void add(std::weak_ptr<detail::client_core> core) {
        const std::lock_guard lock{mutex_};
        if (cores_.size() == cores_.capacity()) {
            std::erase_if(cores_, [](const auto& each) { return each.expired(); });
        }
        cores_.push_back(std::move(core));
    }

private:
    void shutdown() override {
        for (const auto& each : std::exchange(cores_, {})) {
            if (const auto core = each.lock()) { core->discard(); }
        }
    }

    std::mutex mutex_;
    std::vector<std::weak_ptr<detail::client_core>> cores_;
};

address parsed(std::string_view url) {
    auto server = parse_address(url);
    if (!server) { throw std::system_error{server.error(), std::string{url}}; }
    return std::move(*server);
}

}  // namespace

client::client(executor_type executor, std::string_view url, std::uint32_t program, std::uint32_t version,
               const client_options& options)
    : client{std::move(executor), parsed(url), program, version, options} {}

client::client(executor_type executor, const address& server, std::uint32_t program, std::uint32_t version,
               const client_options& options)
    : client{std::move(executor), std::vector{server}, program, version, options} {}

client::client(executor_type executor, const std::vector<address>& server, std::uint32_t program, std::uint32_t version,
               const client_options& options)
    : executor_{std::move(executor)},
      core_{std::make_shared<detail::client_core>(detail::make_asio_loop(executor_),
                                                  detail::make_providers(options.connection), server, program, version,
                                                  options)},
      calls_{&core_->calls()} {
    asio::use_service<client_service>(asio::query(executor_, asio::execution::context)).add(core_);
}

client& client::operator=(client&& other) noexcept {
    client old{std::move(other)};
    std::swap(executor_, old.executor_);
    std::swap(core_, old.core_);
    std::swap(calls_, old.calls_);
    return *this;
}

client::~client() {
    if (core_) { core_->close(); }
}

void client::serve(std::uint32_t program, std::uint32_t version, request_handler handler) {
    core_->serve(program, version, std::move(handler));
}

void client::serve_others(request_handler handler) { core_->serve_others(std::move(handler)); }

void client::close() noexcept { core_->close(); }

std::optional<connection_info> client::connection() const {
    const detail::channel* open = core_->connection();
    return open != nullptr ? std::optional{open->info()} : std::nullopt;
}

std::uint32_t client::granted_credits() const noexcept {
    detail::channel* open = core_->connection();
    return open != nullptr ? open->calls().window() : 0;
}

std::error_code client::last_failure() const noexcept { return core_->last_failure(); }

xdr::bytes client::context_handle() const noexcept { return core_->context_handle(); }

snapshot client::statistics() const { return core_->statistics(); }

void client::shut_down(std::function<void(std::error_code)> on_done) { core_->shut_down(std::move(on_done)); }

void client::connect(std::function<void(std::error_code)> on_done) { core_->connect(std::move(on_done)); }

}  // namespace rpcrdma
