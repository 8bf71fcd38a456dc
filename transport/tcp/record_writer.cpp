#include "transport/tcp/record_writer.hpp"

#include "transport/tcp/record_reader.hpp"

#include <rpcrdma/xdr/wire.hpp>

#include <algorithm>

namespace rpcrdma::detail::tcp {
namespace {

constexpr std::size_t block_bytes = 16 * 1024;
constexpr std::size_t max_copied_bytes = 1024;
constexpr std::size_t max_batch_pieces = 256;

}  // namespace

std::uint64_t record_writer::add(const xdr::buffer& message) {
    std::array<std::byte, xdr::word_bytes> mark{};
    xdr::store(mark.data(), last_fragment | static_cast<std::uint32_t>(message.size()));
    copy(mark);
    added_ += mark.size();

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
    vectors_.resize(std::min(pieces_.size(), max_batch_pieces));
    for (std::size_t index = 0; index < vectors_.size(); ++index) {
        vectors_[index] = {pieces_[index].data(), pieces_[index].size()};
    }
    return vectors_;
}

void record_writer::on_written(std::size_t bytes) noexcept {
    written_ += bytes;
    while (bytes > 0 && bytes >= pieces_.front().size()) { bytes -= pieces_.pop().size(); }
    if (bytes > 0) { pieces_.front().remove_prefix(bytes); }
    while (!record_ends_.empty() && record_ends_.front() <= written_) { record_ends_.pop(); }
    if (idle()) { open_ = next_ = 0; }
}

void record_writer::clear() noexcept {
    pieces_.clear();
    record_ends_.clear();
    open_ = next_;
}

void record_writer::copy(std::span<const std::byte> bytes) {
    if (bytes.size() > block_.size() - next_) {
        seal();
        block_ = memory_.take(block_bytes);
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
