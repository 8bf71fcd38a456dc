#pragma once

#include "tests/stand_in/machine.hpp"
#include "tests/support/endpoints.hpp"

namespace rpcrdma::test {

/// The real `verbs` provider, in real time, on a machine that has one card. At its end it fails the test for each
/// of the machine's complaints.
class card_world final : public world {
public:
    static constexpr const char* first_address = "192.0.2.1";

    explicit card_world(const stand_in::profile& rules, const address& local = {transport::verbs, first_address, 0})
        : card{host.add_card(rules, first_address)}, real_{make_real_world(local)} {}
    card_world(const card_world&) = delete;
    card_world& operator=(const card_world&) = delete;
    ~card_world() override;

    [[nodiscard]] std::shared_ptr<detail::loop> event_loop() override { return real_->event_loop(); }
    [[nodiscard]] detail::providers devices(sim::role side, const connection_options& options) override {
        return real_->devices(side, options);
    }
    [[nodiscard]] address local() const override { return real_->local(); }
    [[nodiscard]] bool run_until(const std::function<bool()>& done) override { return real_->run_until(done); }
    void settle() override { real_->settle(); }

    stand_in::machine host;
    stand_in::card& card;

private:
    std::unique_ptr<world> real_;
};

/// A server and a client on one card.
struct card_pair {
    explicit card_pair(const stand_in::profile& rules, const client_options& calling = {},
                       const server_options& serving = {})
        : place{rules}, server{place, serving}, client{place, server.bound, calling} {}

    card_world place;
    stand_in::machine& host = place.host;
    test_server server;
    test_client client;
};

/// Keeps the lines of a log.
struct kept_log {
    [[nodiscard]] log_sink sink() {
        return [this](log_level /*level*/, std::string_view line) { lines.emplace_back(line); };
    }
    [[nodiscard]] std::ptrdiff_t count(std::string_view part) const {
        return std::ranges::count_if(lines,
                                     [&](const std::string& each) { return each.find(part) != std::string::npos; });
    }

    std::vector<std::string> lines;
};

/// Echoes `size` bytes of the heap, and checks what comes back.
void check_echo_of(test_client& client, std::uint32_t size);

}  // namespace rpcrdma::test
