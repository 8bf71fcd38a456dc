#pragma once

#include "transport/net/tcp_socket.hpp"
#include "transport/provider/iwarp/frame.hpp"
#include "transport/provider/iwarp/stag_table.hpp"
#include "transport/provider/provider.hpp"
#include "transport/support/fifo.hpp"

#include <sys/uio.h>

#include <memory>
#include <vector>

namespace rpcrdma::detail::iwarp {

/// Cuts messages into frames, in order, and gathers many frames for one system call. Headers and small payloads are
/// copied together; bulk data is sent from where it lies, which without CRCs may be a pipe. It does no I/O itself.
class transmitter {
public:
    /// No frame is larger than `frame_bytes`.
    transmitter(stag_table& stags, bool crc, std::uint32_t frame_bytes, scratch_blocks& scratch) noexcept;

    /// Queues a Send or a Write.
    void add(const work_request& work);
    /// `next_wr_id` is one more than that of the Read, or 0 if nobody posted it.
    void add_read_request(const read_request& request, std::uint64_t next_wr_id);
    /// The source has been checked, unless the length is 0.
    void add_read_response(const read_request& request);
    void add_empty_write();

    [[nodiscard]] bool idle() const noexcept { return queue_.empty(); }
    /// Returns the memory to write next.
    [[nodiscard]] std::span<iovec> batch();
    /// Returns what follows that batch from a pipe, if anything. Both are empty only if idle().
    [[nodiscard]] pipe_run piped() const noexcept {
        return piped_.empty() ? pipe_run{} : pipe_run{piped_.front().pipe, vectors_[piped_.front().index].iov_len};
    }
    void on_written(std::size_t bytes) noexcept;

    /// Frees what an idle transmitter keeps.
    void trim() noexcept;

    [[nodiscard]] std::uint64_t written() const noexcept { return written_; }
    /// Returns the wr_id below which all work has left.
    [[nodiscard]] std::uint64_t written_below() const noexcept { return written_below_; }
    [[nodiscard]] std::uint32_t read_responses() const noexcept { return read_responses_; }
    /// Returns a copy of what remains of a frame that has left in part, with zeros for what lies in a pipe.
    [[nodiscard]] std::vector<std::byte> rest_of_frame() const;

private:
    struct message {
        frame_header first;  ///< The header that the message would have as a single frame.
        /// One more than its wr_id, or 0 if nobody posted it.
        std::uint64_t next_wr_id = 0;
        /// Where it ends in the stream, once all of it is framed.
        std::uint64_t end = 0;
        std::array<sge, max_gather_depth> sges{};
        read_request read{};
        int pipe = -1;
    };
    /// An entry of `vectors_` whose bytes lie in a pipe. It has no address.
    struct piped_vector {
        std::size_t index = 0;
        int pipe = -1;
    };

    void open_batch();
    [[nodiscard]] bool stage_small_send(const work_request& work);
    [[nodiscard]] bool frame_next(message& from);
    [[nodiscard]] std::span<const std::byte> payload_at(const message& from, std::uint32_t position) noexcept;
    void refer_to(std::span<const std::byte> payload, int pipe);
    void seal_staged();

    stag_table& stags_;
    bool crc_;
    std::uint32_t frame_bytes_;
    std::size_t small_send_bytes_;
    std::uint32_t next_send_ = 1;
    std::uint32_t next_read_ = 1;
    std::uint32_t read_responses_ = 0;
    std::uint64_t written_below_ = 0;

    fifo<message> queue_;
    std::size_t framed_messages_ = 0;
    std::uint32_t framed_payload_ = 0;  // How much of the first unfinished message is framed.
    std::array<std::byte, read_request_bytes> request_body_{};

    // The batch. Positions count from the start of the stream.
    scratch_blocks& scratch_;
    scratch_blocks::block staging_;  // It is null while the transmitter is idle.
    std::byte* open_ = nullptr;      // [open_, next_) is staged, but in no iovec yet.
    std::byte* next_ = nullptr;
    std::vector<iovec> vectors_;
    std::size_t first_vector_ = 0;
    fifo<piped_vector> piped_;
    std::vector<std::uint64_t> frame_edges_;
    /// The last message stands for a run of Sends that were framed as they came.
    bool ends_with_run_ = false;
    std::uint64_t batch_start_ = 0;
    std::uint64_t framed_ = 0;
    std::uint64_t written_ = 0;
};

}  // namespace rpcrdma::detail::iwarp
