/// What `rdma://` tries, and the settings of a fabric that hold on sockets.

#include "tests/support/endpoints.hpp"

#include <netinet/in.h>

#include <filesystem>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

/// A provider whose attempts meet the given fates in turn, where no error is silence. Later ones get through.
class fickle_provider final : public detail::provider {
public:
    explicit fickle_provider(sim_world& place) : real_{place.net.make_provider({})} {}

    std::unique_ptr<detail::queue_pair> connect(detail::loop& event_loop, const detail::rail& ends,
                                                detail::queue_pair::observer& events) override {
        ++attempts;
        if (fates.empty()) { return real_->connect(event_loop, ends, events); }
        if (const std::error_code fate = fates.front()) {
            event_loop.post([&events, fate] { events.on_failed(fate); });
        }
        fates.pop_front();
        return real_->connect(event_loop, ends, deaf_);
    }
    result<std::unique_ptr<detail::listener>> listen(const detail::socket_address& local) override {
        return real_->listen(local);
    }

    std::deque<std::error_code> fates;
    int attempts = 0;

private:
    struct deaf_observer final : detail::queue_pair::observer {
        void on_resolved() override {}
        void on_established() override {}
        void on_ready() override {}
        void on_failed(std::error_code /*cause*/) override {}
    };

    std::shared_ptr<detail::provider> real_;
    deaf_observer deaf_;
};

struct two_ways {
    two_ways() {
        const auto keep = [this](log_level level, std::string_view line) {
            if (level == log_level::warning && line.starts_with("using iwarp")) { ++warnings; }
        };
        client.core->close();
        client.core = std::make_shared<detail::client_core>(
            place.loop, detail::providers{verbs, iwarp},
            std::vector{address{transport::rdma, "192.0.2.1", server.bound.port}}, ping::program, ping::version,
            client_options{.connection = {.log = keep}});
    }
    void lose_connection() {
        client.core->connection()->close(errc::peer_closed);
        place.settle();
    }

    sim_world place;
    std::shared_ptr<fickle_provider> verbs = std::make_shared<fickle_provider>(place);
    std::shared_ptr<fickle_provider> iwarp = std::make_shared<fickle_provider>(place);
    int warnings = 0;
    test_server server{place};
    test_client client{place, server.bound};
};

TEST_CASE_METHOD(two_ways, "a refusal or silence on verbs is followed by iwarp, and logged once", "[fallback]") {
    const auto fate =
        GENERATE(values<std::error_code>({{}, errc::connection_refused, errc::queue_pair_failed, errc::no_route}));
    verbs->fates = {fate, fate};
    const auto start = place.loop->now();
    client.call(ping::null);
    CHECK(place.loop->now() - start < 3s);
    CHECK(client.info().remote.scheme == transport::iwarp);
    CHECK(client.info().verbs_failure == (fate ? fate : errc::connect_timed_out));
    lose_connection();
    client.call(ping::null);
    CHECK(iwarp->attempts == 2);
    CHECK(warnings == 1);
}

TEST_CASE_METHOD(two_ways, "iwarp does not hide a rejection or a fault of this host", "[fallback]") {
    const errc fate = GENERATE(errc::connection_rejected, errc::memlock_exhausted, errc::parameters_refused);
    verbs->fates = {fate};
    CHECK(client.wait(client.start(ping::null)) == fate);
    CHECK(iwarp->attempts == 0);
}

TEST_CASE_METHOD(two_ways, "a slow server that has only verbs gets the rest of the time", "[fallback]") {
    verbs->fates = {std::error_code{}};
    iwarp->fates = {GENERATE(values<std::error_code>({{}, errc::connection_refused, errc::no_route}))};
    client.call(ping::null);
    CHECK(client.info().remote.scheme == transport::verbs);
    CHECK_FALSE(client.info().verbs_failure);
}

TEST_CASE_METHOD(two_ways, "a server that restarts is not left on iwarp", "[fallback]") {
    client.call(ping::null);
    verbs->fates = {std::error_code{}, errc::connection_refused};
    lose_connection();
    client.call(ping::null);
    CHECK(iwarp->attempts == 0);

    verbs->fates = {errc::no_device};
    lose_connection();
    client.call(ping::null);
    CHECK(client.info().remote.scheme == transport::iwarp);
}

/// Returns the ToS byte of each connected socket of this process that has that port at either end.
std::vector<int> traffic_classes_at(std::uint16_t port) {
    std::vector<int> found;
    for (const auto& each : std::filesystem::directory_iterator{"/proc/self/fd"}) {
        const int descriptor = std::stoi(each.path().filename());
        sockaddr_in local{};
        sockaddr_in remote{};
        int value = 0;
        socklen_t size = sizeof local;
        socklen_t value_size = sizeof value;
        if (::getsockname(descriptor, reinterpret_cast<sockaddr*>(&local), &size) == 0 && local.sin_family == AF_INET &&
            ::getpeername(descriptor, reinterpret_cast<sockaddr*>(&remote), &size) == 0 &&
            (local.sin_port == htons(port) || remote.sin_port == htons(port)) &&
            ::getsockopt(descriptor, IPPROTO_IP, IP_TOS, &value, &value_size) == 0) {
            found.push_back(value);
        }
    }
    return found;
}

TEST_CASE("sockets have the traffic class, and leave from each source", "[fabric][rails]") {
    const auto place = make_real_world({GENERATE(transport::iwarp, transport::tcp), "127.0.0.1", 0});
    const connection_options marked{.fabric = {.traffic_class = 104}};
    test_server server{*place, {.connection = marked}};
    test_client client{*place, server.bound, {.connection = marked, .sources = {"127.0.0.2", "127.0.0.3"}}};
    client.call(ping::null);
    REQUIRE(place->run_until([&] { return client.counts().connections == 2; }));
    const snapshot seen = client.core->statistics();
    CHECK(seen.connections.at(0).info.local.host == "127.0.0.2");
    CHECK(seen.connections.at(1).info.local.host == "127.0.0.3");
    REQUIRE(place->run_until([&] { return server.counts().connections == 2; }));
    CHECK(traffic_classes_at(server.bound.port) == std::vector(4, 104));

    test_client stranger{*place, server.bound, {.sources = {GENERATE(as<std::string>{}, "192.0.2.99", "::1")}}};
    CHECK(stranger.wait(stranger.start(ping::null)) == errc::bad_source);
}

}  // namespace
}  // namespace rpcrdma::test
