#pragma once

#include "ledger.hpp"
#include "tools/conform/wire.hpp"
#include "venue.hpp"

namespace conform::clients {

/// What we tell a client as it connects.
struct announcement {
    /// RFC 8797's record, with R set.
    static announcement of(std::uint32_t send_kib, std::uint32_t receive_kib);

    bool operator==(const announcement&) const = default;

    blob private_data;
    /// What the client must take that to mean.
    std::size_t send_bytes = 1024;
    std::size_t receive_bytes = 1024;
    /// What a Send above the threshold fails.
    const criterion* threshold_check = &criteria::inline_threshold;
};

/// Our end of one of the client's connections. It judges the private data, and the number of calls in flight.
class connection {
public:
    /// `place` and `findings` must outlive it.
    connection(const venue& place, ledger& findings, announcement ours,
               std::unique_ptr<detail::connect_request> client);

    [[nodiscard]] const announcement& announced() const noexcept { return ours_; }
    [[nodiscard]] bool has_ended() const noexcept { return closed_ || peer_.failure(); }
    void close() noexcept;
    /// Throws std::system_error if the connection has failed because this process is short of something.
    void require_own_health() const;

    /// These three are known once a message has been taken.
    [[nodiscard]] std::size_t call_threshold() const noexcept {
        return std::min(their_send_bytes_, ours_.receive_bytes);
    }
    [[nodiscard]] std::size_t reply_threshold() const noexcept {
        return std::min(their_receive_bytes_, ours_.send_bytes);
    }
    [[nodiscard]] bool may_invalidate() const noexcept { return they_set_r_ && peer_.caps().sends_invalidation; }

    [[nodiscard]] bool has_message() { return !has_ended() && !peer_.inbox().empty(); }
    /// Each returns false once the time has passed, and the first two also when the connection ends.
    bool wait_for_message(duration limit);
    bool wait_for_calls_in_flight(std::size_t count, duration limit);
    bool wait_for_end(duration limit);
    /// Requires has_message(). The message counts as a call in flight until it is answered.
    blob take_message();

    [[nodiscard]] std::size_t replies() const noexcept { return replies_; }
    [[nodiscard]] bool is_owed_a_reply() const noexcept { return taken_ > replies_; }
    [[nodiscard]] std::size_t calls_in_flight() { return calls() - replies_; }
    /// How many calls may be in flight now. That is above the last grant while the client may not have seen it yet.
    [[nodiscard]] std::size_t credits() const noexcept { return allowed_calls_ - replies_; }
    /// Fails the check of credits that fits, if more calls have come than any grant allowed.
    void audit_credits();

    /// Each waits for the device, and ends the connection if the client does not take part in time.
    /// `message` is a reply, or RDMA_ERROR.
    void send_answer(const blob& message, std::optional<std::uint32_t> invalidate = {});
    /// The client is to discard `message`.
    void send_noise(const blob& message);
    std::optional<blob> read(const wire_segment& source);
    /// It takes effect before the next Send.
    void write(std::span<const std::byte> data, const wire_segment& sink);

    void pass(const criterion& met) { findings_.pass(met); }
    /// The report shows our last message, and `seen` with the client's last message.
    void fail(const criterion& broken, std::string_view expected, std::string_view seen = {});
    /// Passes or fails, and returns `holds`.
    bool expect(const criterion& asked, bool holds, std::string_view expected, std::string_view seen = {});

private:
    [[nodiscard]] std::size_t calls() { return taken_ + peer_.inbox().size(); }
    void read_private_data();
    void send(const blob& message, std::optional<std::uint32_t> invalidate);
    bool finish_work();

    const venue& place_;
    ledger& findings_;
    announcement ours_;
    raw_peer peer_;
    bool closed_ = false;

    std::size_t their_send_bytes_ = 1024;
    std::size_t their_receive_bytes_ = 1024;
    bool they_set_r_ = false;

    std::size_t taken_ = 0;
    std::size_t replies_ = 0;
    /// After its n-th reply a client may have made n calls more than that reply grants. We cannot tell how many replies
    /// it has seen, so this is the most over all of them, and no race makes a sound client exceed it.
    std::size_t allowed_calls_ = 1;
    std::size_t highest_grant_ = 1;

    blob last_sent_;
    blob last_taken_;
};

}  // namespace conform::clients
