#include "client/src/client_core.hpp"
#include "server/src/server_core.hpp"
#include "tests/sim/fabric.hpp"
#include "tests/sim/virtual_loop.hpp"
#include "tests/soak/dice.hpp"
#include "tests/soak/scenario.hpp"

#include <boost/container_hash/hash.hpp>
#include <fmt/core.h>

#include <deque>

namespace rpcrdma::soak {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t max_data_bytes = 60'000;

/// Brings data, and asks for data.
struct transfer {
    std::uint32_t wanted_bytes = 0;
    xdr::eligible<> data = {};
};
constexpr procedure<transfer, xdr::eligible<>> exchange{1};

enum class conduct : std::uint8_t { polite, idle, greedy, pauses, vanishes };

struct host {
    std::string name;
    conduct kind = conduct::polite;
    std::shared_ptr<detail::client_core> client = {};
    std::size_t open_calls = 0;
};

class crowd {
public:
    explicit crowd(std::uint64_t seed) : roll_{seed} {}

    verdict run() {
        start_server();
        add_host(conduct::polite);
        add_host(conduct::idle);
        using enum conduct;
        for (std::size_t count = roll_.one_of({3, 3, 8, 36}); count > 0; --count) {
            add_host(roll_.one_of({idle, greedy, pauses, pauses, vanishes}));
        }
        for (host& each : hosts_) { call(each, 0, 0); }
        loop_->advance(10ms);
        for (host& each : hosts_) { misbehave(each); }
        for (int round = 0; round < 6; ++round) {
            loop_->advance(roll_.pause());
            check_ledger();
            check_polite_call();
        }
        check_after_resuming();
        shut_down();
        return std::move(seen_);
    }

private:
    void require(bool kept, const std::string& otherwise) {
        if (!kept) { seen_.complaints.push_back(otherwise); }
    }
    void later(detail::duration wait, std::function<void()> work) {
        timers_.push_back(loop_->make_timer(std::move(work)));
        timers_.back()->set(loop_->now() + wait);
    }
    detail::providers devices(const std::string& name) {
        sim::device_profile profile = roll_.device();
        profile.host = name;
        profile.limits = {};
        const std::shared_ptr<detail::provider> device = net_.make_provider(profile);
        return {device, device};
    }

    void start_server() {
        options_.connection.credits = roll_.one_of({2U, 16U, 128U});
        options_.connection.stall_timeout = 40s;
        options_.connection.log = [this](log_level, std::string_view line) {
            if (line.ends_with("max_held_bytes")) { ++reclaimed_; }
        };
        options_.max_held_bytes = roll_.one_of({300'000U, 2U << 20U, roomy_bytes});
        options_.max_unsent_bytes = roll_.one_of({1U, 200'000U, 16U << 20U});
        options_.shared_receives = roll_.one_in(4) ? 256 : 0;
        server_.emplace(std::vector<std::shared_ptr<detail::loop>>{loop_}, devices({}), options_);
        server_->serve(program, 1, [this](request call) {
            const std::uint32_t size = call.decode<transfer>().value().wanted_bytes;
            call.reserve(size, [this, size](request ready) {
                const auto held = std::make_shared<request>(std::move(ready));
                const auto answer = [this, held, size] { held->reply(xdr::eligible<>{data_.first(size)}); };
                return roll_.one_in(2) ? answer() : later(roll_.pause() / 10, answer);
            });
        });
        where_ = server_->listen(where_).value().front();
    }

    void add_host(conduct kind) {
        host& added = hosts_.emplace_back(host{fmt::format("192.0.2.{}", hosts_.size() + 1), kind});
        const client_options options{.connection = {.stall_timeout = 1h}, .connections = roll_.one_of({1U, 1U, 3U})};
        if (kind == conduct::pauses || kind == conduct::vanishes) { stalling_connections_ += options.connections; }
        added.client =
            std::make_shared<detail::client_core>(loop_, devices(added.name), std::vector{where_}, program, 1, options);
    }

    void call(host& from, std::uint32_t sent_bytes, std::uint32_t wanted_bytes) {
        ++from.open_calls;
        const call_options options{.timeout = 1h, .bound = reply_bound{4, {wanted_bytes}}, .resend = true};
        detail::start_call(from.client->calls(), exchange, {wanted_bytes, data_.first(sent_bytes)}, options,
                           [this, &from, wanted_bytes](std::error_code error, reply<xdr::eligible<>> got) {
                               --from.open_calls;
                               require(error ? from.kind == conduct::vanishes : *got == data_.first(wanted_bytes),
                                       fmt::format("a call of {} ended badly: {}", from.name, error.message()));
                               boost::hash_combine(seen_.trace, loop_->now().time_since_epoch().count());
                           });
    }
    void call_with_data(host& from) {
        const auto size = [this] { return roll_.one_of({0U, max_data_bytes, roll_.below(max_data_bytes)}); };
        const std::uint32_t sent_bytes = size();
        call(from, sent_bytes, size());
    }

    void misbehave(host& rude) {
        if (rude.kind == conduct::polite || rude.kind == conduct::idle) { return; }
        for (int count = roll_.one_of({2, 6, 20}); count > 0; --count) { call_with_data(rude); }
        if (rude.kind == conduct::greedy) { return; }
        later(std::chrono::microseconds{roll_.below(roll_.one_of({20, 200}))},
              [this, &rude] { net_.pause(rude.name); });
    }

    /// One call at a time may go beyond the limit, and a reply is a little more than its data.
    void check_ledger() {
        const snapshot now = server_->statistics();
        const std::uint64_t working = now.memory.calls + now.memory.reserved + now.memory.replies;
        const std::uint64_t slack = 2 * max_data_bytes + now.open_connections * detail::level::step_bytes;
        require(working <= options_.max_held_bytes / 4 * 3 + slack, fmt::format("the server holds {} bytes", working));
        require(!now.hosts.empty() && now.hosts.front().held_bytes <= working + now.memory.receives,
                "a host holds more than the server");
    }

    /// Where memory is short, each stalled connection may have to be found out first.
    void check_polite_call() {
        const bool is_roomy = options_.max_held_bytes == roomy_bytes;
        const detail::duration limit = is_roomy ? 20ms : 1s + 310ms * stalling_connections_;
        host& polite = hosts_.front();
        call_with_data(polite);
        require(loop_->run_until([&] { return polite.open_calls == 0; }, limit), "the polite client made no progress");
        require(!is_roomy || reclaimed_ == 0, "a connection was closed although there was room");
    }

    void check_after_resuming() {
        loop_->advance(1ms);  // Each has paused by then.
        for (const host& each : hosts_) {
            if (each.kind == conduct::pauses) { net_.resume(each.name); }
        }
        loop_->advance(2 * options_.connection.stall_timeout + 5s);
        const snapshot now = server_->statistics();
        for (const host& each : hosts_) {
            const auto is_its = [&](const connection_snapshot& open) { return open.info.remote.host == each.name; };
            const bool has_vanished = each.kind == conduct::vanishes;
            require(has_vanished || each.open_calls == 0, each.name + " has calls that never ended");
            require(!has_vanished || std::ranges::none_of(now.connections, is_its), each.name + " is still connected");
            const bool has_stalled = has_vanished || each.kind == conduct::pauses;
            require(has_stalled || each.client->statistics().total.reconnects == 0, each.name + " lost a connection");
            if (has_vanished) { ++seen_.reached["a host that vanished"]; }
            if (each.client->statistics().total.credit_waits > 0 && hosts_.size() > detail::few_connections) {
                ++seen_.reached["a grant that followed the load"];
            }
        }
        require(now.memory.calls + now.memory.reserved + now.memory.replies == 0, "memory has not come back");
        seen_.reached["a call that waited for memory"] += now.total.memory_waits;
        seen_.reached["a stalled host that lost its memory"] += reclaimed_;
    }

    void shut_down() {
        for (host& each : hosts_) {
            std::exchange(each.client, nullptr)->close();
            net_.resume(each.name);
        }
        loop_->advance(1s);
        const snapshot now = server_->statistics();
        require(now.memory.receives == 0 && now.hosts.empty(), "the ledger is not empty when all have gone");
        server_.reset();
        loop_->advance(1s);
        for (const auto* wrongs : {&net_.violations(), &net_.peer_faults()}) {
            seen_.complaints.insert(seen_.complaints.end(), wrongs->begin(), wrongs->end());
        }
    }

    /// Its reserve has a call and a reply for every host.
    static constexpr std::uint32_t roomy_bytes = 128U << 20U;

    dice roll_;
    verdict seen_;
    std::uint64_t reclaimed_ = 0;
    std::uint32_t stalling_connections_ = 0;
    xdr::bytes data_ = [] {
        xdr::bytes made = xdr::pool{}.take(max_data_bytes);
        std::ranges::fill(made, std::byte{7});
        return made;
    }();
    server_options options_;
    std::shared_ptr<sim::virtual_loop> loop_ = std::make_shared<sim::virtual_loop>();
    sim::fabric net_{*loop_};
    std::vector<std::unique_ptr<detail::timer>> timers_;
    address where_{transport::verbs, "127.0.0.1", 0};
    std::optional<detail::server_core> server_;
    std::deque<host> hosts_;
};

}  // namespace

verdict run_crowd(std::uint64_t seed) { return crowd{seed}.run(); }

}  // namespace rpcrdma::soak
