#pragma once
/// The library's client and server in a world, with the ping program between them.

#include "client/src/client_core.hpp"
#include "server/src/server_core.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/world.hpp"
#include "tools/rpcping/ping_service.hpp"

#include <deque>

namespace rpcrdma::test {

namespace ping = rpcping::ping;

/// A program whose calls are kept for the test to answer.
inline constexpr std::uint32_t manual_program = 0x20049002;
/// Of that program, the one in the reply cache.
inline constexpr std::uint32_t cached_procedure = 100;

class test_server {
public:
    explicit test_server(world& place, const server_options& options = {}, std::uint16_t port = 0);
    test_server(const test_server&) = delete;
    test_server& operator=(const test_server&) = delete;
    ~test_server();

    /// Waits for a call to `manual_program`.
    request next_request();
    [[nodiscard]] detail::server_core& core() { return *core_; }
    [[nodiscard]] counters counts() const { return core_->statistics().total; }

    address bound;
    std::deque<request> requests;
    std::size_t pings_run = 0;

private:
    world& place_;
    std::vector<std::unique_ptr<detail::timer>> timers_;
    rpcping::ping_service service_;
    std::optional<detail::server_core> core_;
};

template <class Results>
struct call_record {
    int completions = 0;
    std::error_code error;
    reply<Results> got;
};

template <class Results>
using call_handle = std::shared_ptr<call_record<Results>>;

class test_client {
public:
    test_client(world& place, const address& server, const client_options& options = {});
    test_client(world& place, const std::vector<address>& servers, const client_options& options);
    test_client(const test_client&) = delete;
    test_client& operator=(const test_client&) = delete;
    ~test_client();

    template <class Arguments, class Results>
    call_handle<Results> start(const procedure<Arguments, Results>& called,
                               const std::type_identity_t<Arguments>& arguments = {},
                               const call_options& options = {}) {
        auto record = std::make_shared<call_record<Results>>();
        detail::start_call(core->calls(), called, arguments, options,
                           [record](std::error_code error, reply<Results> got) {
                               *record = {record->completions + 1, error, std::move(got)};
                           });
        CHECK(record->completions == 0);
        return record;
    }
    template <class Results>
    std::error_code wait(const call_handle<Results>& call) {
        REQUIRE(place_.run_until([&] { return call->completions > 0; }));
        CHECK(call->completions == 1);
        return call->error;
    }
    /// Requires success.
    template <class Arguments, class Results>
    reply<Results> call(const procedure<Arguments, Results>& called,
                        const std::type_identity_t<Arguments>& arguments = {}, const call_options& options = {}) {
        const auto started = start(called, arguments, options);
        const std::error_code error = wait(started);
        INFO(error.message() << "; the connection: " << core->last_failure().message());
        REQUIRE_FALSE(error);
        return std::move(started->got);
    }

    /// Requires an open connection.
    [[nodiscard]] const connection_info& info() const;
    [[nodiscard]] counters counts() const { return core->statistics().total; }

    std::shared_ptr<detail::client_core> core;

private:
    world& place_;
};

/// `pattern(size, seed)` in memory that no device has registered, or in a pool's.
xdr::bytes on_heap(std::size_t size, std::uint32_t seed = 0);
xdr::bytes in_pool(const xdr::pool& memory, std::size_t size, std::uint32_t seed = 0);

}  // namespace rpcrdma::test
