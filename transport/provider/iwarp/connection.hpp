#pragma once

#include "transport/net/tcp_socket.hpp"
#include "transport/provider/iwarp/stream.hpp"
#include "transport/provider/provider.hpp"
#include "transport/support/guard.hpp"

#include <optional>

namespace rpcrdma::detail::iwarp {

/// The connection_options that concern a socket.
struct socket_options {
    bool crc = false;
    std::chrono::milliseconds stall_timeout{};
    fabric_options fabric = {};
};

/// A QP on a TCP socket. Bytes move only inside post() and poll(), so nothing touches memory behind the
/// caller's back, and revoking needs no wait.
class connection final : public queue_pair {
public:
    /// An initiator's socket is still connecting. An error in its place is reported through `events`.
    connection(loop& event_loop, observer& events, result<tcp_socket> socket, side role, const socket_options& options);
    connection(const connection&) = delete;
    connection& operator=(const connection&) = delete;
    ~connection() override { close(); }

    [[nodiscard]] const capabilities& caps() const noexcept override;
    [[nodiscard]] const connection_parameters& parameters() const noexcept override { return parameters_; }
    [[nodiscard]] std::span<const std::byte> peer_private_data() const noexcept override {
        return theirs_.private_data;
    }

    [[nodiscard]] result<queue_sizes> create_queues(const queue_sizes& wanted) override;
    [[nodiscard]] std::error_code establish(std::span<const std::byte> private_data) override;

    [[nodiscard]] run_limits limits() const noexcept override { return {.joins = joining::any}; }
    [[nodiscard]] result<remote_mr> register_remote(cursor run, remote_access access, std::uint32_t xid) override {
        return stags_.add(run, access, xid);
    }
    [[nodiscard]] std::error_code deregister(const remote_mr& registered) noexcept override;
    [[nodiscard]] result<std::uint32_t> register_local(const xdr::bytes& /*memory*/, local_use /*use*/) override {
        return 0U;
    }

    [[nodiscard]] std::error_code post(std::span<const work_request> chain) override;
    [[nodiscard]] std::error_code post_receives(std::span<const receive_request> batch) override;
    [[nodiscard]] std::size_t poll(std::span<completion> out) override;
    void arm() override;
    void disarm() noexcept override;
    [[nodiscard]] bool has_undelivered() const noexcept override;
    void end_output() noexcept override;
    [[nodiscard]] std::uint64_t bytes_moved() const noexcept override {
        return bytes_read_ + (stream_ ? stream_->written() : 0);
    }
    [[nodiscard]] bool is_inside_message() const noexcept override { return stream_ && stream_->is_inside_message(); }
    [[nodiscard]] bool rest() noexcept override { return stage_ == stage::open && stream_->rest(); }
    void close() noexcept override;

private:
    enum class stage : std::uint8_t {
        connecting,
        startup_frame,  ///< We wait for the peer's MPA Request or Reply.
        resolved,       ///< We wait for establish().
        accepted,       ///< The MPA Reply has left, and on_established() is still to be called.
        open,
        terminating,  ///< We wait for our Terminate to leave and for the peer to close.
        failed,       ///< on_failed() is still to be called.
        over,
    };

    void on_socket_ready();
    void on_pending_event();
    void on_timer();

    void finish_connecting();
    void read_startup_frame();
    void on_startup_frame();
    [[nodiscard]] std::error_code send_startup_frame(const startup_frame& message) const;
    void start_stream();

    void read_frames();
    void write_frames();
    void watch_for_work();

    void terminate(fault cause) noexcept;
    void linger();
    void fail(std::error_code cause) noexcept;

    loop& loop_;
    observer& events_;
    side role_;
    socket_options options_;
    stage stage_ = stage::connecting;
    bool armed_ = false;
    bool output_broken_ = false;
    bool closed_unacknowledged_ = false;
    int nudges_ = 0;
    std::uint64_t bytes_read_ = 0;
    std::error_code failure_;
    connection_parameters parameters_;

    startup_frame ours_;
    startup_frame theirs_;
    /// The peer's MPA Request or Reply as it comes in, and later our Terminate as it goes out.
    std::vector<std::byte> control_bytes_;
    std::vector<receive_request> early_receives_;
    stag_table stags_;
    std::optional<stream> stream_;

    tcp_socket socket_;
    std::unique_ptr<watch> watch_;
    std::unique_ptr<timer> timer_;
    task pending_event_{[this] { guarded(*this, &connection::on_pending_event, &connection::fail); }};
};

}  // namespace rpcrdma::detail::iwarp
