#include "worker.hpp"

#include <boost/asio/post.hpp>

#include <algorithm>

namespace rpcping {
namespace {

std::vector<rpcrdma::address> addresses_of(const call_settings& settings) {
    std::vector all{settings.server};
    all.insert(all.end(), settings.also.begin(), settings.also.end());
    return all;
}

rpcrdma::client_options options_of(const call_settings& settings, rpcrdma::client_options options) {
    options.connection = settings.connection;
    options.call_timeout = settings.timeout;
    options.connections = settings.connections;
    options.sources = settings.sources;
    options.security = settings.security;
    options.write_pad = !settings.omits_write_pad;
    return options;
}

}  // namespace

worker::worker(const call_settings& settings, const rpcrdma::client_options& identity)
    : settings_{settings},
      has_rails_{settings.has_rails()},
      client_{io_.get_executor(), addresses_of(settings), settings.program, settings.version,
              options_of(settings, identity)} {}

outcome worker::run() {
    client_.async_connect([this](std::error_code error) { or_give_up([&] { on_connected(error); }); });
    io_.run();
    if (thrown_) { std::rethrow_exception(thrown_); }
    // Only a lack of memory loses a completion.
    if (!stopped_ && (!seen_.connection || under_way_ > 0)) { throw std::bad_alloc{}; }
    seen_.counters = client_.statistics().total;
    return std::move(seen_);
}

void worker::stop() {
    boost::asio::post(io_, [this] {
        stopped_ = true;
        client_.close();
    });
}

void worker::on_connected(std::error_code error) {
    if (stopped_) { return; }
    if (error) { return note_failure(diagnose(settings_, error, {}, {})); }
    seen_.connection = client_.connection();
    seen_.first_call = clock::now();
    for (std::uint32_t lane = 0; lane < settings_.depth; ++lane) { go_on(seen_.first_call); }
}

void worker::go_on(clock::time_point now) {
    const bool done = settings_.duration ? now - seen_.first_call >= *settings_.duration : started_ == settings_.count;
    if (done || stopped_ || seen_.first_failure) {
        if (under_way_ == 0) { client_.close(); }
        return;
    }
    ++under_way_;
    start_call(static_cast<std::uint32_t>(started_++), now);
}

void worker::on_ended(clock::time_point start, std::optional<failure> failed) {
    const clock::time_point now = clock::now();
    --under_way_;
    seen_.granted_credits = std::max(seen_.granted_credits, client_.granted_credits());
    if (!failed) {
        seen_.latencies.add(now - start);
        seen_.last_reply = now;
        answered_.store(seen_.latencies.size(), std::memory_order_relaxed);
    } else if (!stopped_) {
        note_failure(std::move(*failed));
    }
    go_on(now);
}

void worker::note_failure(failure failed) {
    ++seen_.failures;
    if (seen_.first_failure) { return; }
    seen_.first_failure = std::move(failed);
    stop();  // The calls that wait would wait for the server to come back.
}

}  // namespace rpcping
