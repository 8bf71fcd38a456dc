/// Slices, pools, arenas, pieces and readers.

#include "transport/c_api/handles.hpp"
#include "xdr/src/bytes_access.hpp"
#include "xdr/src/pad.hpp"

#include <rpcrdma/xdr/arena.hpp>

struct rpcrdma_pool {
    rpcrdma::xdr::pool memory;
};

struct rpcrdma_arena {
    std::optional<rpcrdma::xdr::arena> memory;
};

namespace rpcrdma::detail::c {
namespace {

using route = xdr::placed_item::route;

/// What owns a piece of the kind RPCRDMA_FILE_ITEM.
class file_storage final : public xdr::storage {
public:
    explicit file_storage(xdr::file_piece read) noexcept : piece{std::move(read)} {}

    xdr::file_piece piece;

private:
    void recycle() noexcept override { delete this; }
};

xdr::storage* owner_of(const rpcrdma_bytes& slice) noexcept { return reinterpret_cast<xdr::storage*>(slice.owner); }
std::span<std::byte> span_of(const rpcrdma_bytes& slice) noexcept {
    return {static_cast<std::byte*>(slice.data), slice.data != nullptr ? slice.size : 0};
}

/// Passes the slice's reference to the caller.
rpcrdma_bytes hand_over(xdr::bytes slice) noexcept {
    const rpcrdma_bytes view = view_of(slice);
    bytes_access::disown(slice);
    return view;
}

std::function<void()> callback_of(void (*callback)(void*), void* user) {
    if (callback == nullptr) { return {}; }
    return [callback, user] { callback(user); };
}

const xdr::message& message_of(const rpcrdma_reader* reader) noexcept {
    return *reinterpret_cast<const xdr::message*>(reader->message);
}

xdr::bytes rest_of(const rpcrdma_reader* reader) noexcept {
    xdr::bytes rest = message_of(reader).stream;
    rest.remove_prefix(std::min(reader->offset, rest.size()));
    return rest;
}

int garbage(std::error_code cause) noexcept {
    report(cause);
    return RPCRDMA_GARBAGE_ARGUMENTS;
}

/// Returns a message that starts at the length word, and that holds the next placed item if that belongs there.
xdr::message next_item_of(const rpcrdma_reader* reader) {
    xdr::message part{.stream = rest_of(reader)};
    if (const xdr::placed_items& items = message_of(reader).items; reader->items < items.size()) {
        const xdr::placed_item& next = items[reader->items];
        if (next.via != route::read_chunk || next.offset == reader->offset + xdr::word_bytes) {
            part.items.push_back(next);
            part.items.back().offset = xdr::word_bytes;
        }
    }
    return part;
}

}  // namespace

xdr::bytes share(const rpcrdma_bytes& slice) noexcept {
    return slice.owner != nullptr ? xdr::bytes{*owner_of(slice), span_of(slice)} : xdr::bytes::borrow(span_of(slice));
}

xdr::bytes adopt(const rpcrdma_bytes& slice) noexcept { return bytes_access::adopt(owner_of(slice), span_of(slice)); }

rpcrdma_bytes view_of(const xdr::bytes& slice) noexcept {
    return {slice.data(), slice.size(), reinterpret_cast<rpcrdma_storage*>(slice.owner())};
}

rpcrdma_reader reader_of(const xdr::message& arrived) noexcept {
    return {reinterpret_cast<const rpcrdma_message*>(&arrived), 0, 0};
}

xdr::message unread_by(const rpcrdma_reader& reader) {
    xdr::message rest{.stream = rest_of(&reader)};
    const xdr::placed_items& items = message_of(&reader).items;
    for (std::size_t index = reader.items; index < items.size(); ++index) {
        rest.items.push_back(items[index]);
        // A chunk that the reader has passed by gets an offset that no item has.
        rest.items.back().offset -= static_cast<std::uint32_t>(reader.offset);
    }
    return rest;
}

opaque_auth copy_of(const rpcrdma_auth& given) {
    if (given.size > max_auth_bytes) { throw std::system_error{errc::credentials_too_large}; }
    return {auth_flavor{given.flavor}, xdr::bytes::copy_of({static_cast<const std::byte*>(given.body), given.size})};
}

xdr::buffer buffer_of(std::span<const rpcrdma_piece> pieces) {
    xdr::buffer whole;
    for (auto next = pieces.begin(); next != pieces.end();) {
        require(next->kind == RPCRDMA_ENCODED || next->kind == RPCRDMA_ITEM,
                "a piece is of no known kind, continues no item, or is a file's outside a reply");
        const bool is_item = next->kind == RPCRDMA_ITEM;
        const std::size_t position = whole.size();
        do {
            require(next->bytes.data != nullptr || next->bytes.size == 0, "the data of a piece is NULL");
            whole.append(share(next->bytes));
            ++next;
        } while (next != pieces.end() && is_item && next->kind == RPCRDMA_ITEM_CONTINUED);
        if (!is_item) { continue; }
        const std::size_t length = whole.size() - position;
        whole.append(xdr::bytes::borrow(pad_for(length)));
        whole.mark_eligible(position, length);
    }
    require(whole.size() % xdr::word_bytes == 0, "the pieces are not a whole number of words");
    return whole;
}

void put_results(xdr::encoder& out, std::span<const rpcrdma_piece> pieces) {
    for (;;) {
        const auto file = std::ranges::find(pieces, RPCRDMA_FILE_ITEM, &rpcrdma_piece::kind);
        out.put(buffer_of({pieces.begin(), file}));
        if (file == pieces.end()) { return; }
        const auto* held = dynamic_cast<const file_storage*>(owner_of(file->bytes));
        require(held != nullptr && held->piece.size() == file->bytes.size, "a file's piece is not as it was read");
        out.put_opaque(held->piece, xdr::unbounded, xdr::placement::eligible);
        require(!out.error(), "a file's piece has been in a reply already");
        pieces = {std::next(file), pieces.end()};
    }
}

rpcrdma_piece piece_of(result<xdr::file_piece> read) {
    if (!read) { throw std::system_error{read.error()}; }
    const std::size_t size = read->size();
    rpcrdma_bytes held = hand_over({*new file_storage{std::move(*read)}, {}});
    held.size = size;
    return {held, RPCRDMA_FILE_ITEM};
}

}  // namespace rpcrdma::detail::c

using namespace rpcrdma::detail::c;
namespace xdr = rpcrdma::xdr;

void rpcrdma_bytes_retain(rpcrdma_bytes bytes) { hand_over(share(bytes)); }
void rpcrdma_bytes_release(rpcrdma_bytes bytes) { static_cast<void>(adopt(bytes)); }

int rpcrdma_pool_new(size_t max_bytes, size_t max_idle_bytes, rpcrdma_pool** made) {
    return guarded(
        [&] { *made = new rpcrdma_pool{xdr::pool{{.max_bytes = max_bytes, .max_idle_bytes = max_idle_bytes}}}; });
}

void rpcrdma_pool_free(rpcrdma_pool* pool) { delete pool; }

int rpcrdma_pool_take(rpcrdma_pool* pool, size_t size, rpcrdma_bytes* made) {
    return guarded([&] { *made = hand_over(pool->memory.take(size)); });
}

int rpcrdma_arena_new(void* memory, size_t size, void (*on_release)(void*), void* user, rpcrdma_arena** made) {
    return guarded([&] {
        // The handle is allocated first, because destroying the arena after a failure would run `on_release`.
        auto handle = std::make_unique<rpcrdma_arena>();
        handle->memory.emplace(std::span{static_cast<std::byte*>(memory), size}, callback_of(on_release, user));
        *made = handle.release();
    });
}

void rpcrdma_arena_free(rpcrdma_arena* arena) { delete arena; }

int rpcrdma_arena_slice(rpcrdma_arena* arena, size_t offset, size_t size, void (*on_return)(void*), void* user,
                        rpcrdma_bytes* made) {
    return guarded([&] { *made = hand_over(arena->memory->slice(offset, size, callback_of(on_return, user))); });
}

rpcrdma_bytes rpcrdma_reader_stream(const rpcrdma_reader* reader) { return view_of(rest_of(reader)); }

int rpcrdma_read_u32(rpcrdma_reader* reader, uint32_t* value) {
    const xdr::bytes& stream = message_of(reader).stream;
    if (stream.size() - std::min(reader->offset, stream.size()) < xdr::word_bytes) {
        return garbage(xdr::errc::truncated);
    }
    *value = xdr::load<std::uint32_t>(stream.data() + reader->offset);
    reader->offset += xdr::word_bytes;
    return 0;
}

int rpcrdma_read_item(rpcrdma_reader* reader, rpcrdma_bytes* data) {
    const xdr::message part = next_item_of(reader);
    xdr::decoder in{part};
    const xdr::bytes found = in.get_opaque(xdr::unbounded, xdr::placement::eligible);
    if (const auto error = in.finish()) { return garbage(error); }
    *data = view_of(found);
    reader->offset += in.offset();
    reader->items += part.items.size();
    return 0;
}

int rpcrdma_read_pieces(rpcrdma_reader* reader, rpcrdma_bytes* pieces, size_t* count) {
    const xdr::message part = next_item_of(reader);
    xdr::decoder in{part};
    std::vector<xdr::bytes> found;
    if (const int error = guarded([&] { found = in.get_pieces(xdr::unbounded, xdr::placement::eligible); })) {
        return error;
    }
    if (const auto error = in.finish()) { return garbage(error); }
    if (std::exchange(*count, found.size()) < found.size()) {
        return report(std::make_error_code(std::errc::no_buffer_space),
                      "the item has more pieces than there is room for");
    }
    std::ranges::transform(found, pieces, [](const xdr::bytes& piece) { return view_of(piece); });
    reader->offset += in.offset();
    reader->items += part.items.size();
    return 0;
}

int rpcrdma_read_end(const rpcrdma_reader* reader) {
    const xdr::placed_items& items = message_of(reader).items;
    const bool is_left = reader->items < items.size() && items[reader->items].via == route::read_chunk;
    return is_left ? garbage(xdr::errc::chunk_not_eligible) : 0;
}
