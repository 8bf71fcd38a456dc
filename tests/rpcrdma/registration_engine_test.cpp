#include "rpcrdma/src/registration_engine.hpp"
#include "tests/support/catch.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail {
namespace {

using steps = std::vector<std::string>;

/// Gives out the rkeys 1, 2, 3 and so on, one for each page, and notes what is done with them.
struct noting_device final : registrar, window_queue {
    explicit noting_device(const registration_strategy& strategy) : engine{*this, *this, strategy} {}

    [[nodiscard]] run_limits limits() const noexcept override { return {.max_pages = 1}; }
    result<remote_mr> register_remote(cursor run, remote_access /*access*/, std::uint32_t /*xid*/) override {
        if (last_rkey == max_rkey) { return errc::memlock_exhausted; }
        return remote_mr{.rkey = ++last_rkey, .length = run.remaining()};
    }
    std::error_code deregister(const remote_mr& registered) noexcept override {
        deregistered += registered.rkey;
        return registered.rkey == stuck_rkey ? errc::registration_failed : std::error_code{};
    }
    void add_bind(const remote_mr& window) override { queued.push_back("bind " + std::to_string(window.rkey)); }
    void add_invalidate(const remote_mr& window) override { queued.push_back("inv " + std::to_string(window.rkey)); }

    std::error_code register_pages(std::size_t pages) {
        const xdr::bytes range = xdr::bytes::borrow(std::span{memory}.first(pages * 4096));
        return engine.register_range(set, cursor{range}, remote_access::write, 7, [](const segment& /*made*/) {});
    }

    alignas(4096) static inline std::array<std::byte, 3 * 4096> memory{};
    registration_engine engine;
    registration_set set;
    std::uint32_t last_rkey = 0;
    std::uint32_t max_rkey = 100;
    std::uint32_t stuck_rkey = 0;
    /// The sum of their rkeys.
    std::uint32_t deregistered = 0;
    steps queued;
};

TEST_CASE("windows are chosen where the device enforces them or the user insists", "[registration]") {
    const registration_traits card{.has_type_2_windows = true};
    const registration_traits lax{.has_type_2_windows = true, .enforces_windows = false};
    CHECK(choose_strategy(card, window_use::if_enforced)->binds_windows);
    CHECK_FALSE(choose_strategy(card, window_use::never)->binds_windows);
    CHECK_FALSE(choose_strategy(lax, window_use::if_enforced)->binds_windows);
    CHECK(choose_strategy(lax, window_use::always)->binds_windows);
    CHECK(choose_strategy({}, window_use::always).error() == errc::windows_unsupported);
}

TEST_CASE("each window is bound and then invalidated by exactly one side", "[registration][rfc8166-4.4.1]") {
    noting_device device{{.binds_windows = true}};
    REQUIRE_FALSE(device.register_pages(3));
    device.engine.bind(device.set);
    CHECK_FALSE(device.engine.can_revoke(device.set));
    CHECK(device.engine.invalidate(device.set, 2));
    CHECK(device.queued == steps{"bind 1", "bind 2", "bind 3", "inv 1", "inv 3"});
    CHECK(device.set.left_to_us() == 2);
}

TEST_CASE("a call whose one window the peer has invalidated waits for nothing", "[registration][rfc8797-4.1]") {
    noting_device device{{.binds_windows = true}};
    REQUIRE_FALSE(device.register_pages(1));
    device.engine.bind(device.set);
    CHECK_FALSE(device.engine.invalidate(device.set, 1));
    CHECK(device.queued == steps{"bind 1"});
}

TEST_CASE("regions take no work request", "[registration]") {
    noting_device device{{.revokes_at_once = true}};
    REQUIRE_FALSE(device.register_pages(2));
    device.engine.bind(device.set);
    CHECK(device.engine.can_revoke(device.set));
    CHECK_FALSE(device.engine.invalidate(device.set, std::nullopt));
    CHECK(device.queued.empty());
}

TEST_CASE("every registration is ended even if one could not be made or ended", "[registration]") {
    noting_device device{{}};
    device.max_rkey = 2;
    device.stuck_rkey = 1;
    CHECK(device.register_pages(3) == errc::memlock_exhausted);
    CHECK(device.engine.deregister(device.set) == errc::registration_failed);
    CHECK(device.deregistered == 1 + 2);
    CHECK(device.set.empty());
}

}  // namespace
}  // namespace rpcrdma::detail
