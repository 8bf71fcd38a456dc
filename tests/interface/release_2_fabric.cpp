/// Frozen: what release 2 adds to the C++ API for fabrics, rails and devices.

#include "expect.h"

#include <rpcrdma/client_options.hpp>
#include <rpcrdma/devices.hpp>
#include <rpcrdma/error.hpp>
#include <rpcrdma/statistics.hpp>

using namespace rpcrdma;
using namespace std::chrono_literals;

static_assert(errc::bad_source == errc{44} && errc::stale_connection == errc{45} &&
              errc::queue_pair_failed == errc{46} && errc::parameters_refused == errc{47} &&
              errc::results_dropped == errc{107} && max_read_depth >= 128 && max_retries == 7);

int main() {
    const fabric_options fabric{.traffic_class = 106,
                                .ack_timeout = 8ms,
                                .retries = 6,
                                .rnr_retries = 7,
                                .read_depth = 16,
                                .relaxed_ordering = false,
                                .huge_pages = true,
                                .device_events = false};
    const client_options options{
        .connection = {.strategy = registration::pooled, .fabric = fabric, .copy_threshold = 0},
        .sources = {"192.0.2.1"}};
    EXPECT(xdr::pool{{.huge_pages = options.connection.fabric.huge_pages}}.take(1 << 20).size() == 1 << 20);

    const device_info device{
        .vendor = 1,
        .part = 2,
        .firmware = "3",
        .ports = {port_info{.number = 1,
                            .active = true,
                            .state = "active",
                            .mtu = 4096,
                            .gids = {gid_info{.address = "192.0.2.1", .type = "RoCE v2", .interface = "eth0"}}}},
        .window_error = {},
        .registration_error = {},
        .registration_time = 1us,
        .survives_fork = true};
    const snapshot seen{.total = {.device_events = device.ports.size()},
                        .connections = {{.info = {.verbs_failure = errc::no_device, .read_depth = 16}}}};
    const std::string json = to_json(seen);
    for (const char* part : {R"("device_events":1)", R"("verbs_failure":")", R"("read_depth":16)"}) {
        EXPECT(json.find(part) != std::string::npos);
    }
}
