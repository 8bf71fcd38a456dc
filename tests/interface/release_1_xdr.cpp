/// Frozen: the memory and the XDR of release 1.

#include "expect.h"

#include <rpcrdma/xdr/arena.hpp>
#include <rpcrdma/xdr/codec.hpp>
#include <rpcrdma/xdr/pool.hpp>
#include <rpcrdma/xdr/tirpc.hpp>

namespace xdr = rpcrdma::xdr;

namespace {

class even {
public:
    std::uint32_t half = 0;
};

}  // namespace

template <>
struct rpcrdma::xdr::codec<even> {
    static void encode(encoder& out, const even& value) { out.put_u32(2 * value.half); }
    static void decode(decoder& in, even& value) {
        const std::uint32_t whole = in.get_u32();
        if (whole % 2 != 0) { in.fail(errc::bad_value); }
        value.half = whole / 2;
    }
};

namespace {

struct page final : xdr::storage {
    page() = default;
    explicit page(const xdr::arena& home) : storage{home} {}
    void recycle() noexcept override { ++returns; }

    int returns = 0;
};

void use_bytes() {
    xdr::bytes text = xdr::bytes::copy_of("abcdef");
    EXPECT(text.unique() && text.owner() != nullptr && text.size() == 6 && text.end() - text.begin() == 6);
    EXPECT(text.slice(1, 2).text() == "bc" && text.first(1).data() == text.span().data());
    EXPECT(xdr::bytes::borrow(text.span()) == xdr::bytes::copy_of(text.span()) && xdr::bytes::allocate(3).size() == 3);
    text.remove_prefix(2);
    text.truncate(2);
    EXPECT(text.text() == "cd");
    text.reset();
    EXPECT(text.empty());

    const xdr::pool memory{xdr::pool_options{.max_bytes = 8 << 20, .max_idle_bytes = 0, .staggered = false}};
    const xdr::bytes block = memory.take(4096);
    EXPECT(memory.lent_bytes() >= 4096 && memory.mapped_bytes() >= 4096 && !memory.try_take(9 << 20).has_value());

    int events = 0;
    std::array<std::byte, 64> cache{};
    {
        const xdr::arena home{cache, [&] { ++events; }};
        EXPECT(home.slice(8, 8, [&] { ++events; }).data() == home.memory().data() + 8);
        page inside{home};
        page outside;
        EXPECT(xdr::bytes{inside, cache} == xdr::bytes{outside, cache});
        EXPECT(inside.returns == 1 && outside.returns == 1);
    }
    EXPECT(events == 2);
}

void use_buffers() {
    static_assert(xdr::word_bytes == 4 && xdr::unbounded == 0xffffffff && xdr::pad_after(5) == 3 &&
                  xdr::padded(5) == 8);
    const xdr::bytes word = xdr::bytes::allocate(4);
    EXPECT(xdr::store(word.data(), 4U) == word.end() && xdr::load<std::uint32_t>(word.data()) == 4);

    xdr::buffer raw{word};
    raw.append(xdr::bytes::copy_of("data"));
    raw.mark_eligible(4, 4);
    EXPECT(raw.size() == 8 && raw.pieces().size() == 2 && raw.flatten().size() == 8);
    EXPECT(raw.items()[0] == xdr::buffer::item{.position = 4, .length = 4});
    raw.truncate(4, 0);
    raw.clear();
    EXPECT(raw.size() == 0);

    using route = xdr::placed_item::route;
    static_assert(route::read_chunk != route::write_chunk && route::write_chunk != route::stream);
    const xdr::placed_item item{
        .data = xdr::bytes::copy_of("data"), .via = route::read_chunk, .offset = 4, .position = 44};
    xdr::message arrived{.stream = word, .items = xdr::placed_items{item}};
    EXPECT(xdr::decode<xdr::eligible<>>(arrived)->text() == "data");
    EXPECT(xdr::decode<std::uint32_t>(arrived).error() == xdr::errc::chunk_not_eligible);
    arrived.clear();
    EXPECT(arrived.items.empty());
}

void use_encoder_and_decoder() {
    const xdr::bytes text = xdr::bytes::copy_of("abc");
    static_assert(xdr::borrowed_memory::refer != xdr::borrowed_memory::copy && xdr::decoder::max_depth >= 64);
    xdr::encoder out{xdr::pool{}, xdr::borrowed_memory::copy};
    const xdr::encoder::placeholder count = out.reserve_u32();
    out.put_u64(2);
    out.put(true);
    out.put_fixed(text.span());
    out.put_opaque(text.span(), 3, xdr::placement::in_stream);
    out.put_opaque(std::span{&text, 1}, xdr::unbounded, xdr::placement::eligible);
    out.put_opaque(text.span());
    out.skip_chunk();
    const xdr::encoder::checkpoint point = out.save();
    EXPECT(out.reserve(8).size() == 8 && point.size == 44 && point.items == 2);
    out.roll_back(point);
    out.put_encoded(xdr::encode(std::array{7U, 8U}).value());
    count.set(1);
    EXPECT(out.size() == 52 && !out.error());

    const xdr::bytes stream = out.finish().flatten();
    xdr::decoder in{stream};
    EXPECT(in.get_count(1) == 1 && in.get_u64() == 2 && in.get_bool() && in.get_fixed(3).size() == 3);
    EXPECT(in.get_view(3).size() == 3 && in.get_opaque(3, xdr::placement::eligible) == text);
    EXPECT(in.get_item_data(in.get_u32()) == text && in.offset() == 44 && in.remaining() == 8);
    in.skip_chunk();
    in.nested([&] { EXPECT(in.get<std::uint32_t>() == 7); });
    EXPECT(in.get_rest().stream.size() == 4 && in.ok() && !in.finish());

    out.fail(make_error_code(xdr::errc::too_long));
    EXPECT(out.error().category() == xdr::error_category());
    out.reset();
    EXPECT(out.size() == 0 && !out.error());
    using enum xdr::errc;
    int number = 0;
    for (const xdr::errc each : {truncated, too_long, bad_boolean, bad_discriminant, too_deep, chunk_length_mismatch,
                                 chunk_not_eligible, bad_value}) {
        EXPECT(static_cast<int>(each) == ++number);
    }
}

enum class colour : std::uint32_t { red, green, blue };
using choice = xdr::union_of<colour, xdr::arm<std::int32_t, colour::red, colour::green>, xdr::default_arm<xdr::none>>;

struct everything {
    std::int64_t wide = -1;
    float small = 1;
    double large = 2;
    std::array<std::byte, 3> fixed = {};
    std::string text = "text";
    std::vector<std::byte> copied = {};
    std::string_view view = "view";
    std::span<const std::byte> span = {};
    std::vector<bool> flags = {true};
    xdr::bounded<std::string, 4> name = "name";
    xdr::eligible<std::string, 4> link = "link";
    xdr::scattered pages = {};
    std::optional<even> maybe = even{2};
    std::unique_ptr<std::uint64_t> pointer = {};
    xdr::list<choice> choices = {choice{}, choice{colour::blue}, choice{colour::green, 5}};
};

void use_codecs() {
    const xdr::bytes stream = xdr::encode(everything{}).value().flatten();
    const rpcrdma::result<everything> back = xdr::decode<everything>(stream);
    EXPECT(stream.size() == 124 && back.has_value() && xdr::encode(*back)->flatten() == stream);
    EXPECT(back->choices[2].discriminant() == colour::green && *back->choices[2].get_if<std::int32_t>() == 5);
    EXPECT(back->choices[1] == choice{colour::blue} && back->maybe->half == 2);
}

void use_routines() {
    std::string text = "name";
    using name = xdr::by_routine<char*, xdr_wrapstring, 0>;
    const xdr::buffer encoded = xdr::encode(name{text.data()}).value();
    EXPECT(encoded.items().size() == 1 && **xdr::decode<name>(encoded.flatten()) == text);

    const auto routine = reinterpret_cast<xdrproc_t>(xdr_int);
    int number = 3;
    xdr::encoder out;
    xdr::encode_with(out, routine, &number);
    const xdr::bytes stream = out.finish().flatten();
    xdr::decoder in{stream};
    number = 0;
    xdr::decode_with(in, routine, &number);
    EXPECT(number == 3);
}

}  // namespace

void use_xdr() {
    use_bytes();
    use_buffers();
    use_encoder_and_decoder();
    use_codecs();
    use_routines();
}
