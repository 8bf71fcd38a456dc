#pragma once

#include "tests/support/words.hpp"

#include <rpcrdma/address.hpp>

#include <stdexcept>

namespace rpcrdma::test {

/// The ways in which a TCP peer can go.
enum class departure : std::uint8_t { close, reset, half_close };

/// Makes a peer go as soon as it has sent that many bytes.
struct cut {
    std::size_t after_bytes = SIZE_MAX;
    departure how = departure::close;
};

/// One end of a connection on `iwarp` or `tcp`. It writes its frames word by word on a blocking socket, so it can stop
/// at any byte. A wait of more than a minute throws std::runtime_error.
class scripted_peer {
public:
    /// Thrown once the cut is made. After a half-close, that is when the other side has closed too.
    struct gone {};
    /// Thrown if the other side ends the connection first.
    struct ended : std::runtime_error {
        ended() : std::runtime_error{"the other side ended the connection"} {}
    };

    /// Connects to 127.0.0.1 at the server's port, from that address of loopback.
    explicit scripted_peer(const address& server, cut plan = {}, const char* source = "127.0.0.1");
    /// Takes over a socket that was accepted, and speaks `tcp` on it.
    scripted_peer(int socket, cut plan) noexcept : socket_{socket}, plan_{plan} {}
    scripted_peer(const scripted_peer&) = delete;
    scripted_peer& operator=(const scripted_peer&) = delete;
    ~scripted_peer();

    /// On `iwarp`, sends an MPA Request of revision 2 and the ready-to-receive message (RFC 6581, section 9).
    void handshake();
    void send_bytes(const blob& bytes);
    /// Sends an RPC message. On `iwarp`, `last_opaque` is offered in a Read chunk, and each call offers a Write chunk
    /// of `write_chunk_bytes` if that is not 0.
    void send_message(const words& rpc, const words& last_opaque = {}, std::uint32_t write_chunk_bytes = 0);
    /// The next RPC message, with whatever came by RDMA Write at its end. Meanwhile it answers RDMA Reads.
    [[nodiscard]] words receive_message();
    /// Calls a procedure with a fresh XID, and answers callbacks until the reply comes. Returns the reply from its
    /// accept status on.
    words call(const words& program_version_procedure, const words& arguments = {}, const words& last_opaque = {},
               std::uint32_t write_chunk_bytes = 0);

private:
    [[nodiscard]] words receive_bytes(std::size_t count) const;
    void send_fpdu(std::uint32_t control, const words& rest);
    [[noreturn]] void depart();

    int socket_;
    cut plan_;
    bool is_iwarp_ = false;
    std::size_t sent_bytes_ = 0;
    std::uint32_t next_msn_ = 1;
    words read_chunk_;
};

/// A TCP port of loopback, for a test that plays the server.
class scripted_listener {
public:
    scripted_listener();
    scripted_listener(const scripted_listener&) = delete;
    scripted_listener& operator=(const scripted_listener&) = delete;
    ~scripted_listener();

    [[nodiscard]] address bound() const;
    [[nodiscard]] scripted_peer accept(cut plan) const;

private:
    int socket_;
};

}  // namespace rpcrdma::test
