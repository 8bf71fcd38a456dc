#include "transport/net/tcp_listener.hpp"

#include "transport/support/guard.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail {
namespace {

constexpr int max_accepts_per_turn = 16;
constexpr std::chrono::milliseconds pause_after_trouble{100};

}  // namespace

void tcp_listener::start(loop& event_loop, std::function<void(tcp_socket)> on_client,
                         std::function<void(std::error_code)> on_trouble) {
    watch_.reset();  // An earlier start() may have thrown.
    on_client_ = std::move(on_client);
    const auto on_turn = [this, &event_loop, on_trouble = std::move(on_trouble)] {
        const std::error_code error = accept_some();
        const bool is_new = error != trouble_;
        trouble_ = error;
        if (!error) { return; }
        if (is_new) { on_trouble(error); }
        pause_->set(event_loop.now() + pause_after_trouble);
    };
    pause_ = event_loop.make_timer(on_turn);
    watch_ = event_loop.make_watch(socket_.descriptor(), [on_turn](readiness) { on_turn(); });
    watch_->wait(readiness::readable);
}

std::error_code tcp_listener::accept_some() try {
    for (int count = 0; count < max_accepts_per_turn; ++count) {
        auto client = socket_.accept();
        if (!client) { return client.error(); }
        if (!client->is_open()) { break; }
        on_client_(std::move(*client));
    }
    watch_->wait(readiness::readable);
    return {};
} catch (...) { return caught_error(); }

}  // namespace rpcrdma::detail
