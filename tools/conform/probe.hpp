#pragma once

#include "finding.hpp"
#include "wire.hpp"

#include <chrono>

namespace conform {

inline constexpr std::uint32_t nfs_program = 100003;

/// The server under test, and the way to it.
struct target {
    detail::loop& event_loop;
    detail::provider& device;
    detail::socket_address address;
    /// Runs the loop until the condition holds or the time has passed, and returns the condition.
    std::function<bool(const std::function<bool()>&, detail::duration)> run_until;
    detail::duration timeout = std::chrono::seconds{10};
    /// The program and version of NULL calls.
    std::uint32_t program = nfs_program;
    std::uint32_t version = 3;
    std::uint32_t next_xid = 1;
    detail::socket_address source = {};
};

/// Returns a peer that is established, has failed, or is neither because the time has run out.
std::unique_ptr<raw_peer> connect_to(target& server, const raw_options& options, detail::duration timeout);

/// One message from the server.
struct answer {
    words whole;
    std::size_t bytes = 0;
    std::optional<std::uint32_t> invalidated;
    wire_header header = {};
    /// The RPC message, from wherever it came.
    words rpc = {};

    [[nodiscard]] bool is_error(std::uint32_t code) const {
        return whole.size() >= 5 && whole[3] == rdma_error && whole[4] == code;
    }
    /// Empty unless it is an accepted RPC reply.
    [[nodiscard]] std::optional<std::uint32_t> status() const;
    [[nodiscard]] bool is_success() const { return status() == 0U; }
    [[nodiscard]] bool is_denied() const { return part(rpc, 1, 2) == words{1, 1}; }
    /// What follows the status.
    [[nodiscard]] words results() const;
};

/// Bytes in which a misplaced one shows. No two calls give the same.
blob some_data(std::size_t size);

/// One connection to the server, on which a NULL call has been answered. Its functions throw `mismatch`.
class probe {
public:
    /// What fills memory that the server may write to.
    static constexpr std::byte untouched{0xa5};

    explicit probe(target& server, const blob& our_private_data = private_data(4, 4), std::uint32_t receives = 8);

    [[nodiscard]] target& server() const noexcept { return server_; }
    [[nodiscard]] const blob& their_private_data() const noexcept { return peer_->peer_private_data(); }
    /// The server's RFC 8797 record, found at any offset. Empty if there is none.
    [[nodiscard]] blob their_record() const;
    /// The sizes in that record, or else the default.
    [[nodiscard]] std::uint32_t their_send_bytes() const;
    [[nodiscard]] std::uint32_t their_receive_bytes() const;
    [[nodiscard]] bool takes_invalidation() const noexcept { return peer_->caps().registration.takes_invalidation; }
    [[nodiscard]] const answer& first_answer() const noexcept { return first_; }

    /// A NULL call with a fresh XID.
    [[nodiscard]] words null_call();

    /// Exposes a segment with an rkey of its own for each of `sizes`.
    wire_chunk sink(const std::vector<std::uint32_t>& sizes);
    /// `data`, cut at those sizes and with the rest in one more segment, as the entries of a Read list.
    decltype(wire_header::reads) source(std::size_t position, const blob& data,
                                        const std::vector<std::uint32_t>& sizes = {});
    /// What those parts of our memory hold now, one after the other.
    [[nodiscard]] blob contents(const wire_chunk& chunk) const;
    /// Overwrites the memory of a Read list, as a caller would once its call has ended.
    void scribble(const decltype(wire_header::reads)& reads);
    void revoke(const wire_segment& segment);
    /// Ends the connection, and with it the server's access to our memory.
    void close() noexcept { peer_->close(); }

    void send(const words& message);
    void send_bytes(const blob& message);
    /// The header gets the XID of the call.
    void send(wire_header header, const words& rpc);
    /// Empty if the connection ends first. A header of version 1 and the type RDMA_MSG or RDMA_NOMSG must parse.
    std::optional<answer> try_receive();
    answer receive();
    answer ask(wire_header header, const words& rpc);
    /// The call goes in a position-zero chunk, in front of the other Read chunks.
    answer ask_long(wire_header header, const words& rpc, const std::vector<std::uint32_t>& sizes = {});
    /// Inline if any server can receive it so, and else as a long call.
    answer ask_fitting(const wire_header& header, const words& rpc);

    /// A NULL call must be the next to be answered, and nothing may follow it.
    void expect_nothing_but_service();
    void expect(bool holds, const std::string& expected, const std::string& seen = {}) const;
    [[noreturn]] void fail(const std::string& expected, const std::string& seen = {}) const;

private:
    [[nodiscard]] std::span<std::byte> memory_of(const wire_segment& segment) const;

    target& server_;
    std::unique_ptr<raw_peer> peer_;
    std::vector<raw_peer::segment> exposed_;
    std::string last_sent_;
    std::string last_seen_;
    bool has_heard_ = false;
    answer first_;
};

/// A shortage in this process says nothing about the server, so it ends the whole run with a std::system_error.
void throw_if_own_shortage(std::error_code error);

/// What became of a NULL call on a new connection, if the server sent nothing at all in answer.
std::optional<std::string> why_silent(target& server);

}  // namespace conform
