/// Frozen: what release 2 adds to the C++ API.

#include "expect.h"

#include <rpcrdma/client_options.hpp>
#include <rpcrdma/error.hpp>
#include <rpcrdma/request.hpp>
#include <rpcrdma/rpcbind.hpp>
#include <rpcrdma/server_options.hpp>
#include <rpcrdma/statistics.hpp>

using namespace rpcrdma;

static_assert(errc::process_changed == errc{40} && errc::pool_exhausted == errc{63} &&
              errc::descriptors_exhausted == errc{64} && errc::threads_exhausted == errc{65} &&
              errc::unexpected_exception == errc{66});

static_assert(static_cast<int>(errc::peer_dead) == static_cast<int>(errc::replies_cut) + 1 &&
              static_cast<int>(errc::memory_reclaimed) == static_cast<int>(errc::replies_cut) + 2 &&
              static_cast<int>(errc::displaced) == static_cast<int>(errc::replies_cut) + 3);

/// Linked but not run: most need a call, and the last would change this host's rpcbind.
void answer_with_room(request call) {
    call.reserve(8192, [](request ready) { ready.reply(xdr::eligible<>{ready.memory().take(8192)}); });
}
void answer_from_file(request call, const xdr::file_range& range) {
    result<xdr::file_piece> piece = call.try_read_file({.descriptor = range.descriptor, .offset = 0, .size = 1});
    if (!piece) { piece = call.read_file(range); }
    xdr::encoder{}.put_opaque(*piece, xdr::unbounded, xdr::placement::eligible);
    call.async_read_file(range, [](request ready, result<xdr::file_piece> read) {
        ready.reply(xdr::eligible<xdr::file_piece>{std::move(*read)});
    });
}
std::chrono::steady_clock::time_point arrival_of(const request& call) { return call.arrived_by(); }
bool is_wanted(const request& call) { return !call.is_abandoned(); }
std::error_code add_beside(rpcbind_registration& entries, const address& bound) {
    return entries.add_beside(1, 1, bound);
}

int main() {
    for (const errc each : {errc::process_changed, errc::pool_exhausted, errc::descriptors_exhausted,
                            errc::threads_exhausted, errc::unexpected_exception}) {
        EXPECT(!may_have_run(each));
    }
    EXPECT(make_error_code(errc::descriptors_exhausted) == std::errc::too_many_files_open);
    EXPECT(make_error_code(errc::pool_exhausted) == std::errc::not_enough_memory);
    EXPECT(make_error_code(errc::out_of_memory) == std::errc::not_enough_memory);

    rpcbind_registration none;
    static_assert(noexcept(none.withdraw()));
    none.withdraw();

    const xdr::pool shared{{.first_slab_bytes = 4096}};
    EXPECT(shared.take(1024).size() == 1024 && shared.mapped_bytes() == 4096);
    EXPECT(shared.trim() && !shared.trim() && shared.mapped_bytes() == 0);
    EXPECT(client_options{.memory = shared}.memory.has_value());

    const server_options sharing{.max_held_bytes = 1,
                                 .max_unsent_bytes = 1,
                                 .shared_receives = max_shared_receives,
                                 .measure_latency = true,
                                 .is_guest = [](const connection_info&) { return true; }};
    EXPECT(sharing.is_guest({}));

    const snapshot seen{.open_connections = 1,
                        .memory = {.receives = 2, .calls = 3, .reserved = 4, .replies = 5, .cached_replies = 6},
                        .max_held_bytes = 7,
                        .hosts = {{.host = "h", .connections = 8, .held_bytes = 9}},
                        .latencies = {{.program = 1, .version = 2, .procedure = 3, .buckets = {4}, .total_ns = 5}}};
    static_assert(latency_bounds_us.front() == 10 && latency_bounds_us.size() == 18);
    for (const char* part :
         {R"("open_connections":1)", R"("max_held_bytes":7)",
          R"("memory":{"receives":2,"calls":3,"reserved":4,"replies":5,"cached_replies":6)",
          R"("hosts":[{"host":"h","connections":8,"held_bytes":9)",
          R"("latencies":[{"program":1,"version":2,"procedure":3,"buckets":[4,)", R"("total_ns":5)"}) {
        EXPECT(to_json(seen).find(part) != std::string::npos);
    }
}
