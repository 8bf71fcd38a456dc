#pragma once

#include "tests/sim/fabric.hpp"
#include "tests/sim/virtual_loop.hpp"
#include "tools/conform/arena_memory.hpp"
#include "tools/conform/raw_peer.hpp"

namespace rpcrdma::sim {

using conform::arena_memory;
using conform::raw_options;
using conform::raw_peer;

/// For the simulator's own tests: a client's bare queue pair, which keeps no rule unless the test does, and a server
/// that keeps them all.
class test_link final : private detail::queue_pair::observer {
public:
    static constexpr detail::queue_sizes sizes{
        .send_depth = 4, .receive_depth = 2, .completion_depth = 6, .gather_depth = 2, .inline_bytes = 16};
    static constexpr std::uint32_t message_bytes = 64;

    /// Stops after on_resolved().
    explicit test_link(const device_profile& profile = {}, raw_options serving = {.receive_bytes = message_bytes})
        : device{net.make_provider(profile)}, server{*device, loop, std::move(serving)} {
        client = device->connect(loop, {server.listen(*detail::socket_address::numeric("127.0.0.1", 0))}, *this);
        settle();
    }
    test_link(const test_link&) = delete;
    test_link& operator=(const test_link&) = delete;
    ~test_link() { client.reset(); }

    void establish(std::span<const std::byte> private_data = {}) {
        static_cast<void>(client->create_queues(sizes).value());
        key = client->register_local(memory, detail::local_use::message).value();
        if (const auto error = client->establish(private_data)) { throw std::system_error{error}; }
        settle();
    }
    void settle() { loop.advance(std::chrono::seconds{1}); }

    /// Returns a signaled request with the next wr_id and the front of `memory`.
    detail::work_request request(detail::opcode operation, std::uint32_t length = 0, std::uint32_t remote_key = 0,
                                 std::uint64_t remote_offset = 0) {
        return {.wr_id = next_wr_id++,
                .operation = operation,
                .signaled = true,
                .sge_count = static_cast<std::uint8_t>(length > 0),
                .rkey = remote_key,
                .index = remote_key,
                .remote_offset = remote_offset,
                .sges = {{{memory.data(), length, key}}}};
    }
    /// These two drop the error, which the fabric has on record.
    void post(const detail::work_request& work) const { static_cast<void>(client->post({&work, 1})); }
    void post_receive(std::uint32_t id = 0) const {
        const detail::receive_request buffer{id, {memory.data(), message_bytes, key}};
        static_cast<void>(client->post_receives({&buffer, 1}));
    }
    /// Registers the back half of `memory` for the peer.
    [[nodiscard]] detail::remote_mr register_remote(detail::remote_access access) const {
        return client->register_remote(detail::cursor{back_half}, access, /*xid=*/7).value();
    }
    /// Returns all that completes in time.
    std::vector<detail::completion> completions() {
        settle();
        std::vector<detail::completion> polled(sizes.completion_depth);
        polled.resize(client->poll(polled));
        return polled;
    }

    virtual_loop loop;
    fabric net{loop};
    std::unique_ptr<detail::provider> device;
    raw_peer server;
    xdr::bytes memory = arena_memory(1024);
    xdr::bytes back_half = memory.slice(512, 512);
    std::uint32_t key = 0;
    std::uint64_t next_wr_id = 0;
    std::unique_ptr<detail::queue_pair> client;
    /// What the client's observer has been told.
    std::string events;
    std::error_code failure;
    std::function<void()> when_ready = [] {};

private:
    void on_resolved() override { events += "resolved"; }
    void on_established() override { events += " established"; }
    void on_ready() override {
        events += " ready";
        when_ready();
    }
    void on_failed(std::error_code cause) override {
        events += " failed";
        failure = cause;
    }
};

}  // namespace rpcrdma::sim
