#pragma once

#include "tests/conform/clients/work.hpp"
#include "tools/conform/wire.hpp"

#include <map>

namespace rpcrdma::test {

enum class client_flaw : std::uint8_t {
    none,
    sets_reserved_bit,
    assumes_two_credits,
    ignores_grant,
    ignores_lower_grant,
    ignores_announced_size,
    assumes_own_size,
    skips_format_identifier,
    posts_small_receives,
    reduces_any_opaque,
    counts_position_to_length_word,
    cuts_read_chunk,
    pads_read_chunk,
    leaves_pad_inline,
    drops_pad_from_long_call,
    cuts_write_chunk,
    pads_write_chunk,
    shifts_placed_data,
    cuts_reply_chunk,
    forgets_reply_header,
    ignores_stated_length,
    keeps_read_keys,
    keeps_write_keys,
    keeps_reply_keys,
    keeps_keys_after_error,
    pools_write_chunks,
    refuses_invalidation,
    ignores_err_vers,
    retries_after_err_chunk,
    takes_short_message,
    takes_any_version,
    closes_on_cut_lists,
    takes_any_error,
    takes_rdma_msgp,
    takes_rdma_done,
    resends_old_keys,
    resends_other_data,
    resends_old_framing,
};

/// A requester that is sound but for one flaw. It repeats its work for ever, with a connection for each run, and sends
/// the calls of a lost connection again.
class flawed_client {
public:
    /// `device` and `event_loop` must outlive it.
    flawed_client(detail::provider& device, detail::loop& event_loop, const detail::socket_address& server,
                  std::unique_ptr<work> to_do, client_flaw flaw);

    /// Does all that can be done without waiting. Call it after each turn of the loop.
    void step();

    /// Changes each Send before it leaves.
    std::function<void(blob&)> spoil_send = [](blob&) {};

private:
    using segment = conform::raw_peer::segment;

    struct exchange {
        planned_call plan;
        std::uint32_t xid = 0;
        std::size_t sends = 0;
        std::size_t call_threshold = 0;
        std::optional<segment> read = {};
        std::optional<segment> write = {};
        std::optional<segment> reply = {};
    };

    [[nodiscard]] bool has(client_flaw flaw) const noexcept { return flaw_ == flaw; }
    void connect();
    void end_run();
    void learn_thresholds();
    void send_waiting();
    void send(exchange& call);
    void offer_reply_room(exchange& call, conform::wire_header& header);
    /// Returns the inline part of the call.
    blob offer_call(exchange& call, conform::wire_header& header);
    void receive(const conform::raw_peer::message& came);
    void take_error(exchange ended, std::uint32_t code);
    void take_reply(const exchange& ended, const conform::wire_header& header, words rpc);
    exchange end_call(std::uint32_t xid, std::uint32_t grant, bool is_error = false);

    detail::provider& device_;
    detail::loop& loop_;
    detail::socket_address server_;
    std::unique_ptr<work> work_;
    client_flaw flaw_;
    std::optional<conform::raw_peer> peer_;
    std::size_t call_threshold_ = 0;
    std::size_t reply_threshold_ = 0;
    std::uint32_t credits_ = 1;
    std::uint32_t next_xid_ = 1;
    bool has_run_failed_ = false;
    /// Write chunks that have stayed registered, for the next calls.
    std::vector<segment> pool_;
    std::deque<exchange> waiting_;
    std::map<std::uint32_t, exchange> in_flight_;
};

}  // namespace rpcrdma::test
