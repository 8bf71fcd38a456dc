/// Seeded calls of every form on every profile, while the card is slow and fails. The machine checks each maker's
/// rules.

#include "tests/stand_in/world.hpp"

#include <random>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

class card_soak {
public:
    card_soak(const stand_in::profile& rules, std::uint32_t seed)
        : dice_{seed}, place_{rules}, server_{place_, serving()} {
        while (clients_.size() < 3) { clients_.emplace_back(place_, server_.bound, calling()); }
    }

    void run(int steps) {
        for (int step = 0; step < steps; ++step) {
            for (std::uint32_t count = below(6); count > 0; --count) { start_call(); }
            if (below(4) == 0) { place_.host.hold(below(2) == 0); }
            if (below(25) == 0) { break_something(); }
            auto turns = static_cast<int>(below(12));
            REQUIRE(place_.run_until([&] { return turns-- <= 0; }));
        }
        place_.host.hold(false);
        for (const auto& each : checks_) { each(); }
    }

private:
    std::uint32_t below(std::size_t limit) { return static_cast<std::uint32_t>(dice_() % limit); }
    std::uint32_t one_of(std::initializer_list<std::uint32_t> all) { return all.begin()[below(all.size())]; }

    server_options serving() {
        return {.connection = {.credits = one_of({2, 16, 128})}, .shared_receives = one_of({0, 0, 64})};
    }
    client_options calling() {
        const auto strategy = static_cast<registration>(one_of({0, 0, 1, 3}));
        return {.connection = {.inline_send_bytes = one_of({1024, 5120}),
                               .remote_invalidation = below(2) == 0,
                               .strategy = strategy},
                .all_chunk_forms = below(2) == 0,
                .connections = 1 + below(2),
                .max_sends = 1000,
                .min_reconnect_delay = 1ms,
                .max_reconnect_delay = 2ms};
    }

    template <class Blob>
    void start(test_client& client, const procedure<Blob, Blob>& called, const xdr::bytes& data) {
        const auto call = client.start(called, {1, data, 2}, {.resend = true});
        checks_.emplace_back([&client, call, data] {
            const std::error_code error = client.wait(call);
            REQUIRE(error.message() == std::error_code{}.message());
            CHECK(same(call->got->data.span(), data.span()));
        });
    }

    void start_call() {
        test_client& client = clients_[below(clients_.size())];
        const std::uint32_t size = below(one_of({100, 6000, 20'000, 100'000}));
        const xdr::bytes data = below(2) == 0 ? on_heap(size, size) : in_pool(memory_, size, size);
        if (below(3) == 0) {
            start(client, ping::long_echo, data);
        } else {
            start(client, ping::echo, data);
        }
    }

    /// A client that has never connected gives up, so each must have first.
    void break_something() {
        const std::vector<stand_in::queue_pair*> all = place_.host.all<stand_in::queue_pair>();
        if (std::ranges::any_of(clients_, [](const test_client& each) { return each.counts().connections == 0; }) ||
            all.empty()) {
            return;
        }
        switch (below(4)) {
        case 0: place_.host.fail(*all[below(all.size())], IBV_EVENT_QP_FATAL); break;
        case 1: place_.host.fail_next_request(IBV_WC_RETRY_EXC_ERR, 0x81); break;
        case 2: place_.host.next.reject_reasons.push_back(static_cast<int>(one_of({3, 10, 28}))); break;
        default: place_.host.change_address(place_.card);
        }
    }

    std::mt19937 dice_;
    card_world place_;
    const xdr::pool memory_;
    test_server server_;
    std::deque<test_client> clients_;
    std::vector<std::function<void()>> checks_;
};

TEST_CASE("every call comes back whole while a card is slow and fails", "[cards][soak]") {
    const stand_in::profile rules = GENERATE(from_range(stand_in::all_profiles()));
    const std::uint32_t seed = GENERATE(range(0U, 5U));
    CAPTURE(rules.name, seed);
    card_soak{rules, seed}.run(200);
}

}  // namespace
}  // namespace rpcrdma::test
