#include "xdr/src/tirpc_stream.hpp"

#include "xdr/src/pad.hpp"

#include <rpcrdma/xdr/tirpc.hpp>

#include <algorithm>
#include <cstring>

namespace rpcrdma::detail {
namespace {

constexpr std::size_t first_block_bytes = 512;

bool_t to_bool_t(bool value) noexcept { return value ? TRUE : FALSE; }

bool_t refuse(XDR* /*stream*/, auto... /*what*/) { return FALSE; }
void keep(XDR* /*stream*/) {}

/// Returns null unless `start` is aligned. A routine that gets null goes word by word instead.
std::int32_t* as_words(const std::byte* start) noexcept {
    const bool aligned = reinterpret_cast<std::uintptr_t>(start) % alignof(std::int32_t) == 0;
    return aligned ? reinterpret_cast<std::int32_t*>(const_cast<std::byte*>(start)) : nullptr;
}

XDR stream_of(xdr_op way, const XDR::xdr_ops& operations, void* owner) noexcept {
    return {
        .x_op = way, .x_ops = &operations, .x_public = nullptr, .x_private = owner, .x_base = nullptr, .x_handy = 0};
}

}  // namespace

std::optional<std::size_t> item_finder::find(const void* data) noexcept {
    for (std::size_t index = 0; index < offsets_.size(); ++index) {
        const void* pointer = nullptr;
        std::memcpy(static_cast<void*>(&pointer), static_cast<const std::byte*>(value_) + offsets_[index],
                    sizeof pointer);
        if (pointer == data) {
            offsets_ = offsets_.subspan(index + 1);
            return index;
        }
    }
    return std::nullopt;
}

const XDR::xdr_ops tirpc_writer::operations{
    .x_getlong = refuse<long*>,
    .x_putlong =
        [](XDR* stream, const long* value) {
            std::byte* const word = of(stream).advance(xdr::word_bytes);
            if (word != nullptr) { xdr::store(word, static_cast<std::uint32_t>(*value)); }
            return to_bool_t(word != nullptr);
        },
    .x_getbytes = refuse<char*, u_int>,
    .x_putbytes = [](XDR* stream, const char* data,
                     u_int size) { return to_bool_t(of(stream).put(std::as_bytes(std::span{data, size}))); },
    .x_getpostn = [](XDR* stream) { return static_cast<u_int>(of(stream).position()); },
    .x_setpostn = [](XDR* stream, u_int position) { return to_bool_t(of(stream).move_to(position)); },
    .x_inline =
        [](XDR* stream, u_int size) {
            return of(stream).next_ % xdr::word_bytes == 0 ? as_words(of(stream).advance(size)) : nullptr;
        },
    .x_destroy = keep,
    .x_control = refuse<int, void*>};

tirpc_writer::tirpc_writer(item_finder items, const xdr::pool* memory) noexcept
    : stream_{stream_of(XDR_ENCODE, operations, this)}, items_{items}, memory_{memory} {}

xdr::buffer tirpc_writer::finish() const {
    xdr::buffer whole;
    std::size_t taken = 0;
    for (const auto& [offset, data] : holes_) {
        if (offset > next_) { break; }
        whole.append(block_.slice(taken, offset - taken));
        taken = offset;
        const std::size_t start = whole.size();
        whole.append(xdr::bytes::borrow(data));
        whole.append(xdr::bytes::borrow(pad_for(data.size())));
        whole.mark_eligible(start, data.size());
    }
    whole.append(block_.slice(taken, next_ - taken));
    for (std::size_t left = items_.left(); left > 0 && whole.size() % xdr::word_bytes == 0; --left) {
        whole.mark_eligible(whole.size(), 0);
    }
    return whole;
}

/// Returns null if memory runs out. What a routine steps over is zeroed, so no stale byte is sent.
std::byte* tirpc_writer::advance(std::size_t size, bool is_overwritten) noexcept try {
    pad_owed_ = 0;
    const std::size_t end = next_ + size;
    if (end > block_.size() || block_.empty()) {
        const std::size_t room = std::max(end + first_block_bytes, 2 * block_.size());
        xdr::bytes larger = memory_ != nullptr ? memory_->take(room) : xdr::bytes::allocate(room);
        std::ranges::copy(block_.span().first(written_), larger.data());
        block_ = std::move(larger);
    }
    if (end > written_) {
        if (!is_overwritten) { std::fill(block_.data() + written_, block_.data() + end, std::byte{0}); }
        written_ = end;
    }
    return block_.data() + std::exchange(next_, end);
} catch (const std::bad_alloc&) { return nullptr; }

bool tirpc_writer::put(std::span<const std::byte> data) noexcept try {
    const bool is_pad_of_item = pad_owed_ == data.size();
    pad_owed_ = 0;
    if (is_pad_of_item) { return true; }
    const bool at_end = next_ == written_ && next_ % xdr::word_bytes == 0;
    const auto passed = at_end ? items_.find(data.data()) : std::nullopt;
    if (passed) {
        holes_.insert(holes_.end(), *passed, {next_, {}});
        holes_.push_back({next_, data});
        pad_owed_ = xdr::pad_after(data.size());
        return true;
    }
    std::byte* const room = advance(data.size(), /*is_overwritten=*/true);
    if (room != nullptr) { std::ranges::copy(data, room); }
    return room != nullptr;
} catch (const std::bad_alloc&) { return false; }

std::size_t tirpc_writer::position() const noexcept {
    std::size_t whole = next_;
    for (const auto& [offset, data] : holes_) { whole += offset <= next_ ? xdr::padded(data.size()) : 0; }
    return whole;
}

/// Fails for a position inside the data of an item.
bool tirpc_writer::move_to(std::size_t position) noexcept {
    for (const auto& [offset, data] : holes_) {
        if (position < offset) { break; }
        if (position < offset + xdr::padded(data.size())) { return false; }
        position -= xdr::padded(data.size());
    }
    next_ = std::min(position, written_);
    return advance(position - next_) != nullptr;
}

const XDR::xdr_ops tirpc_reader::operations{
    .x_getlong =
        [](XDR* stream, long* value) {
            const std::byte* const word = of(stream).words(xdr::word_bytes);
            // libtirpc's own streams do not extend the sign, and its routines count on that.
            if (word != nullptr) { *value = static_cast<long>(xdr::load<std::uint32_t>(word)); }
            return to_bool_t(word != nullptr);
        },
    .x_putlong = refuse<const long*>,
    .x_getbytes = [](XDR* stream, char* data,
                     u_int size) { return to_bool_t(of(stream).get(std::as_writable_bytes(std::span{data, size}))); },
    .x_putbytes = refuse<const char*, u_int>,
    .x_getpostn = [](XDR* stream) { return static_cast<u_int>(of(stream).position_); },
    .x_setpostn =
        [](XDR* stream, u_int position) {
            tirpc_reader& self = of(stream);
            if (position <= self.position_) { return to_bool_t(position == self.position_); }
            return to_bool_t(self.words(position - self.position_) != nullptr);
        },
    .x_inline =
        [](XDR* stream, u_int size) {
            tirpc_reader& self = of(stream);
            return as_words(self.in_.get_fixed(0).data()) != nullptr ? as_words(self.words(size)) : nullptr;
        },
    .x_destroy = keep,
    .x_control = refuse<int, void*>};

tirpc_reader::tirpc_reader(xdr::decoder& in, item_finder items, bool takes_any_chunk) noexcept
    : stream_{stream_of(XDR_DECODE, operations, this)}, in_{in}, items_{items}, takes_any_chunk_{takes_any_chunk} {}

void tirpc_reader::finish() noexcept {
    for (std::size_t left = items_.left(); left > 0; --left) { in_.skip_chunk(); }
}

/// Returns null, and leaves the stream as it was, unless that many whole words come next.
const std::byte* tirpc_reader::words(std::size_t size) noexcept {
    if (!spare_.empty() || size % xdr::word_bytes != 0 || size > in_.remaining()) { return nullptr; }
    position_ += size;
    return in_.get_fixed(size).data();
}

bool tirpc_reader::get(std::span<std::byte> to) noexcept {
    position_ += to.size();
    const std::size_t from_spare = std::min(to.size(), spare_.size());
    std::ranges::copy(spare_.first(from_spare), to.begin());
    spare_ = spare_.subspan(from_spare);
    to = to.subspan(from_spare);
    if (to.empty()) { return true; }

    const auto passed = items_.find(to.data());
    for (std::size_t left = passed.value_or(0); left > 0; --left) { in_.skip_chunk(); }
    const std::size_t offset = in_.offset();
    const auto data = passed || takes_any_chunk_ ? in_.get_item_data(static_cast<std::uint32_t>(to.size())).span()
                                                 : in_.get_fixed(to.size());
    if (!in_.ok()) { return false; }
    std::ranges::copy(data, to.begin());
    const bool was_in_stream = !passed && in_.offset() > offset;
    const auto pad = pad_for(to.size());
    spare_ = was_in_stream ? std::span{data.data() + data.size(), pad.size()} : pad;
    return true;
}

}  // namespace rpcrdma::detail

namespace rpcrdma::xdr {

void encode_with(encoder& out, xdrproc_t routine, const void* value, std::span<const std::size_t> eligible) {
    detail::tirpc_writer writer{{value, eligible}};
    if (routine(writer.stream(), const_cast<void*>(value)) == FALSE) {
        out.fail(errc::bad_value);
        return;
    }
    out.put_encoded(writer.finish());
}

void decode_with(decoder& in, xdrproc_t routine, void* value, std::span<const std::size_t> eligible) noexcept try {
    detail::tirpc_reader reader{in, {value, eligible}};
    if (routine(reader.stream(), value) == FALSE) {
        in.fail(errc::bad_value);
        return;
    }
    reader.finish();
} catch (...) { in.fail(errc::bad_value); }

}  // namespace rpcrdma::xdr
