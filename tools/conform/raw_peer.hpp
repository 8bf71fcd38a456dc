#pragma once

#include "transport/provider/provider.hpp"

#include <deque>
#include <vector>

namespace conform {

namespace detail = rpcrdma::detail;
namespace xdr = rpcrdma::xdr;

struct raw_options {
    std::vector<std::byte> private_data{};
    /// It keeps this many Receives posted, which may be none.
    std::uint32_t receives = 16;
    std::uint32_t receive_bytes = 4096;
    /// A message that finds this many in the inbox ends the connection, with std::errc::no_buffer_space.
    std::size_t max_inbox_messages = SIZE_MAX;
};

/// One end of one connection, on any provider, that is driven by hand. It keeps the rules of its own device and
/// does to its peer whatever it is told. Its work takes effect in order as the loop runs, and waits for room if need
/// be. Work before established() throws std::logic_error; after a failure or close() it is dropped.
class raw_peer final : private detail::queue_pair::observer {
public:
    struct message {
        std::vector<std::byte> bytes;
        /// The key of ours that it invalidated.
        std::optional<std::uint32_t> invalidated;
    };

    struct segment {
        std::uint32_t handle = 0;
        std::uint32_t length = 0;
        std::uint64_t offset = 0;
        xdr::bytes memory;
    };

    /// Both must outlive it.
    raw_peer(detail::provider& device, detail::loop& event_loop, raw_options options = {});
    raw_peer(const raw_peer&) = delete;
    raw_peer& operator=(const raw_peer&) = delete;
    ~raw_peer();

    void connect(const detail::socket_address& server, const detail::socket_address& source = {});
    void accept(std::unique_ptr<detail::connect_request> client);
    /// Accepts the first client, and rejects the others. Returns what it bound, or throws std::system_error.
    detail::socket_address listen(const detail::socket_address& local);
    /// Ends the connection and all registrations. Work that is not done may be lost.
    void close() noexcept;

    /// Stays true after the connection has ended.
    [[nodiscard]] bool established() const noexcept { return established_; }
    /// Why the connection failed, if it did.
    [[nodiscard]] std::error_code failure() const noexcept { return failure_; }
    [[nodiscard]] const std::vector<std::byte>& peer_private_data() const noexcept { return peer_private_data_; }
    /// Once established.
    [[nodiscard]] const detail::capabilities& caps() const noexcept { return queue_pair_->caps(); }
    /// Oldest first. Its user takes out what it has dealt with.
    [[nodiscard]] std::deque<message>& inbox() noexcept { return inbox_; }
    /// Whether all work has completed.
    [[nodiscard]] bool idle() const noexcept { return work_.empty(); }

    void send(std::span<const std::byte> bytes, std::optional<std::uint32_t> invalidate = {});
    void write(std::span<const std::byte> bytes, std::uint32_t handle, std::uint64_t offset);
    /// Returns where the bytes land. They are there once idle(). `length` is not 0.
    xdr::bytes read(std::uint32_t length, std::uint32_t handle, std::uint64_t offset);

    /// Exposes zeros, or a copy of `bytes`, as one run. Throws std::system_error if that cannot be done.
    segment register_remote(std::size_t size, detail::remote_access access);
    segment register_remote(std::span<const std::byte> bytes, detail::remote_access access);
    /// The key is stale once idle().
    void revoke(std::uint32_t handle);

private:
    struct work {
        detail::work_request request;
        xdr::bytes memory;
    };

    struct opening {
        detail::remote_mr named;
        xdr::bytes memory;
        bool invalidated = false;
    };

    void on_resolved() override;
    void on_established() override;
    void on_ready() override;
    void on_failed(std::error_code cause) override;

    [[nodiscard]] bool usable() const;
    /// Ends the connection if `error` is one.
    bool succeeded(std::error_code error) noexcept;
    void post_receive(std::uint32_t id);
    void submit(detail::opcode operation, std::uint32_t key, std::uint64_t offset = 0, xdr::bytes memory = {});
    void post_waiting();
    void drain();
    void on_received(const detail::completion& done);
    void on_done(std::uint64_t wr_id);
    [[nodiscard]] std::vector<opening>::iterator find_opening(std::uint32_t handle);

    detail::provider& device_;
    detail::loop& loop_;
    raw_options options_;
    bool established_ = false;
    bool closed_ = false;
    std::error_code failure_;
    std::vector<std::byte> peer_private_data_;
    std::deque<message> inbox_;
    xdr::bytes receive_memory_;
    std::uint32_t receive_key_ = 0;
    std::vector<opening> openings_;
    /// The first `posted_` are with the device.
    std::deque<work> work_;
    std::size_t posted_ = 0;
    std::uint32_t send_depth_ = 0;
    std::uint32_t reads_posted_ = 0;
    std::uint64_t next_wr_id_ = 0;
    std::unique_ptr<detail::listener> listener_;
    std::unique_ptr<detail::queue_pair> queue_pair_;
};

}  // namespace conform
