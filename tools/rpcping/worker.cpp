#include "worker.hpp"

#include <boost/asio/post.hpp>
#include <fmt/core.h>

#include <algorithm>

namespace rpcping {
namespace {

namespace xdr = rpcrdma::xdr;

failure wrong_data(std::string message) { return {"verify", std::move(message)}; }

std::vector<rpcrdma::address> addresses_of(const call_settings& settings) {
    std::vector all{settings.server};
    all.insert(all.end(), settings.also.begin(), settings.also.end());
    return all;
}

}  // namespace

worker::worker(const call_settings& settings)
    : settings_{settings},
      pattern_{settings.size},
      client_{io_.get_executor(),
              addresses_of(settings),
              settings.program,
              settings.version,
              {.connection = settings.connection,
               .call_timeout = settings.timeout,
               .connections = settings.connections,
               .sources = settings.sources,
               .security = settings.security}} {}

/// The client only logs what a completion throws, and the calls that were to follow would be awaited for ever.
template <class Step>
void worker::or_give_up(Step step) noexcept {
    try {
        step();
    } catch (...) {
        thrown_ = std::current_exception();
        io_.stop();
    }
}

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
    for (std::uint32_t lane = 0; lane < settings_.depth; ++lane) { start_call(seen_.first_call); }
}

void worker::start_call(clock::time_point now) {
    const bool done = settings_.duration ? now - seen_.first_call >= *settings_.duration : started_ == settings_.count;
    if (done || stopped_ || seen_.first_failure) {
        if (under_way_ == 0) { client_.close(); }
        return;
    }
    const auto serial = static_cast<std::uint32_t>(started_++);
    const auto data = [&] { return pattern_.at(offset_of(serial), settings_.size); };
    ++under_way_;
    switch (settings_.op) {
    case operation::null: call(rpcrdma::procedure<>{.number = settings_.procedure}, {}, serial, now); break;
    case operation::echo: call(ping::echo, {serial, data(), ~serial}, serial, now); break;
    case operation::read: call(ping::read, {offset_of(serial), settings_.size}, serial, now); break;
    case operation::write: call(ping::write, {settings_.verify, data()}, serial, now); break;
    case operation::long_echo: call(ping::long_echo, {serial, data(), ~serial}, serial, now); break;
    }
}

template <class Arguments, class Results>
void worker::call(const rpcrdma::procedure<Arguments, Results>& called, Arguments arguments, std::uint32_t serial,
                  clock::time_point start) {
    // With several rails, a call that is lost with one goes on another.
    rpcrdma::procedure<Arguments, Results> sent = called;
    sent.idempotent = !settings_.also.empty() || settings_.sources.size() > 1;
    client_.async_call(sent, std::move(arguments),
                       [this, serial, start](boost::system::error_code error, rpcrdma::reply<Results> reply) {
                           or_give_up([&] {
                               auto failed = error ? diagnose(settings_, error, reply.header(), client_.last_failure())
                                                   : check(*reply, serial);
                               reply = {};  // The next call can have its buffer.
                               on_ended(start, std::move(failed));
                           });
                       });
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
    start_call(now);
}

void worker::note_failure(failure failed) {
    ++seen_.failures;
    if (seen_.first_failure) { return; }
    seen_.first_failure = std::move(failed);
    stop();  // The calls that wait would wait for the server to come back.
}

template <class Blob>
std::optional<failure> worker::check(const Blob& echoed, std::uint32_t serial) const {
    if (echoed.before != serial || echoed.after != ~serial) {
        return wrong_data("the words around the data came back changed");
    }
    return check_data(echoed.data, serial);
}

std::optional<failure> worker::check(const xdr::none& /*nothing*/, std::uint32_t /*serial*/) const {
    return std::nullopt;
}

std::optional<failure> worker::check(const xdr::eligible<>& data, std::uint32_t serial) const {
    return check_data(data, serial);
}

std::optional<failure> worker::check(const ping::write_result& written, std::uint32_t serial) const {
    if (written.count != settings_.size) {
        return wrong_data(fmt::format("the server got {} bytes of {}", written.count, settings_.size));
    }
    if (settings_.verify && written.crc32c != crc32c(pattern_.at(offset_of(serial), settings_.size))) {
        return wrong_data("the server's checksum is not that of the data sent");
    }
    return std::nullopt;
}

std::optional<failure> worker::check_data(const xdr::bytes& data, std::uint32_t serial) const {
    if (data.size() != settings_.size) {
        return wrong_data(fmt::format("the server returned {} bytes of {}; if that is its limit, lower --size",
                                      data.size(), settings_.size));
    }
    if (!settings_.verify) { return std::nullopt; }
    const xdr::bytes expected = pattern_.at(offset_of(serial), settings_.size);
    if (data == expected) { return std::nullopt; }
    return wrong_data(
        fmt::format("byte {} of the payload is wrong", std::ranges::mismatch(data, expected).in1 - data.begin()));
}

/// To be verified, each call's payload differs from the last, so that a stale buffer shows.
std::uint32_t worker::offset_of(std::uint32_t serial) const noexcept { return settings_.verify ? serial : 0; }

}  // namespace rpcping
