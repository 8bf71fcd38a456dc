#include "tests/support/catch.hpp"
#include "transport/provider/verbs/device_class.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail::verbs {
namespace {

const device_facts mlx5{.name = "mlx5_0", .vendor = 0x02c9, .has_type_2_windows = true};
const device_facts bnxt{.name = "bnxt_re0", .vendor = 0x14e4};
const device_facts cxgb4{.name = "cxgb4_0", .vendor = 0x1425, .is_iwarp = true};
const device_facts rxe{.name = "rxe0", .vendor = 0xffffff, .has_type_2_windows = true};
const device_facts siw{.name = "siw0", .vendor = 0x626d74, .is_iwarp = true};

device_class as(role side, const device_facts& device, registration strategy = registration::automatic) {
    return classify(device, side, strategy).value();
}

TEST_CASE("a client uses windows where they are sound and only then takes invalidation", "[rfc8797-3.2]") {
    for (const device_facts& device : {mlx5, bnxt, cxgb4, rxe, siw}) {
        const device_class kind = as(role::client, device);
        CHECK(kind.caps.registration.binds_windows == (device.name == "mlx5_0"));
        CHECK(kind.caps.registration.takes_invalidation == kind.caps.registration.binds_windows);
        CHECK_FALSE(kind.shares_domain);
    }
    CHECK(as(role::client, rxe, registration::windows).caps.registration.binds_windows);
    CHECK_FALSE(as(role::client, mlx5, registration::per_call).caps.registration.binds_windows);
    CHECK(classify(siw, role::client, registration::windows).error() == errc::windows_unsupported);
}

TEST_CASE("memory comes back without closing only from a region on a device that waits", "[rfc8166-8.1.3]") {
    CHECK(as(role::client, rxe).caps.registration.revokes_at_once);
    CHECK_FALSE(as(role::client, siw).caps.registration.revokes_at_once);
    CHECK_FALSE(as(role::client, mlx5).caps.registration.revokes_at_once);
}

TEST_CASE("an iWARP server keeps its connections apart", "[rfc8166-8.1.1]") {
    for (const device_facts& device : {mlx5, bnxt, cxgb4, rxe, siw}) {
        const device_class kind = as(role::server, device, registration::windows);
        CHECK(kind.shares_domain == !device.is_iwarp);
        CHECK(kind.caps.exposes_read_sinks == (device.name == "cxgb4_0"));
        CHECK(kind.caps.sends_invalidation == (device.name != "bnxt_re0"));
        CHECK_FALSE(kind.caps.registration.binds_windows);
    }
}

}  // namespace
}  // namespace rpcrdma::detail::verbs
