#include "transport/tcp/record_writer.hpp"

#include "transport/loop/loop.hpp"
#include "transport/tcp/record_reader.hpp"
#include "xdr/src/piped.hpp"

#include <rpcrdma/xdr/wire.hpp>

#include <algorithm>

namespace rpcrdma::detail::tcp {
namespace {

/// Each block that fills is followed by a larger one.
constexpr std::size_t min_block_bytes = 1024;
constexpr std::size_t max_block_bytes = 16 * 1024;
constexpr std::size_t block_growth = 4;
constexpr std::size_t max_copied_bytes = min_block_bytes;
constexpr std::size_t max_batch_pieces = 256;

}  // namespace

std::uint64_t record_writer::add(const xdr::buffer& message) {
    std::array<std::byte, xdr::word_bytes> mark{};
    xdr::store(mark.data(), last_fragment | static_cast<std::uint32_t>(message.size()));
    const std::span<const std::byte> unwritten = std::span{mark}.subspan(is_mark_started_ ? 1 : 0);
    is_mark_started_ = false;
    copy(unwritten);
    added_ += unwritten.size();

    std::uint64_t needed_until = 0;
    for (const xdr::bytes& piece : message.pieces()) {
        added_ += piece.size();
        if (piece.size() <= max_copied_bytes) {
            copy(piece.span());
        } else {
            seal();
            pieces_.push(piece);
            needed_until = added_;
        }
    }
    record_ends_.push(added_);
    return needed_until;
}

std::span<iovec> record_writer::batch() {
    seal();
    vectors_.clear();
    piped_ = {};
    for (std::size_t left = turn_bytes; left > 0 && vectors_.size() < std::min(pieces_.size(), max_batch_pieces);) {
        const xdr::bytes& piece = pieces_[vectors_.size()];
        if (const int pipe = pipe_of(piece); pipe != no_pipe) {
            piped_ = {pipe, std::min<std::size_t>(piece.size(), pipe_run::best_bytes)};
            break;
        }
        // The end of a record does not get a write of its own.
        const std::size_t size = piece.size() <= 2 * left ? piece.size() : left;
        vectors_.push_back({piece.data(), size});
        left -= std::min(left, size);
    }
    return vectors_;
}

void record_writer::on_written(std::size_t bytes) noexcept {
    written_ += bytes;
    while (bytes > 0 && bytes >= pieces_.front().size()) {
        bytes -= pieces_.pop().size();
        written_of_first_ = 0;
    }
    if (bytes > 0) { pieces_.front().remove_prefix(bytes); }
    written_of_first_ += bytes;
    while (!record_ends_.empty() && record_ends_.front() <= written_) { record_ends_.pop(); }
    if (idle()) { open_ = next_ = 0; }
}

void record_writer::clear() noexcept {
    pieces_.clear();
    record_ends_.clear();
    open_ = next_;
}

void record_writer::trim() noexcept {
    if (!idle()) { return; }
    block_ = {};
    pieces_.shrink();
    record_ends_.shrink();
    vectors_ = std::vector<iovec>{};
}

void record_writer::copy(std::span<const std::byte> bytes) {
    if (bytes.size() > block_.size() - next_) {
        seal();
        block_ = memory_.take(std::clamp(block_.size() * block_growth, min_block_bytes, max_block_bytes));
        open_ = next_ = 0;
    }
    std::ranges::copy(bytes, block_.data() + next_);
    next_ += bytes.size();
}

void record_writer::seal() {
    if (open_ != next_) { pieces_.push(block_.slice(open_, next_ - open_)); }
    open_ = next_;
}

}  // namespace rpcrdma::detail::tcp
