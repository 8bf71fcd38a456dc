#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"

#include <rpcrdma/xdr/codec.hpp>

namespace rpcrdma::test {
namespace {

using route = xdr::placed_item::route;

enum class kind : std::int32_t { plain = 0, data = 1, program = 2, negative = -1 };

struct entry {
    xdr::bounded<std::string, 8> name;
    std::optional<std::uint64_t> size;
    std::vector<std::int32_t> marks;

    bool operator==(const entry&) const = default;
};

struct tree {
    std::uint32_t value = 0;
    std::unique_ptr<tree> left;
};

struct blob_item {
    std::uint32_t before = 0;
    xdr::eligible<> data;
    std::uint32_t after = 0;
};

using strict_union =
    xdr::union_of<kind, xdr::arm<xdr::none, kind::plain>, xdr::arm<std::string, kind::data, kind::program>>;
using open_union = xdr::union_of<std::uint32_t, xdr::arm<std::int64_t, 7>, xdr::default_arm<bool>>;

xdr::bytes wire(std::string_view hex) { return xdr::bytes::copy_of(from_hex(hex)); }

template <class T>
std::string encoded(const T& value) {
    return to_hex(xdr::encode(value).value().flatten().span());
}

template <class T>
std::error_code failure_of(std::string_view hex) {
    return xdr::decode<T>(wire(hex)).error();
}

/// Both directions, and every way of cutting it short.
template <class T>
void check_form(const T& value, std::string_view hex) {
    INFO(hex);
    CHECK(encoded(value) == hex);
    const xdr::bytes whole = wire(hex);
    CHECK((xdr::decode<T>(whole).value() == value));
    for (std::size_t size = 0; size < whole.size(); ++size) { CHECK(xdr::decode<T>(whole.first(size)).has_error()); }
}

}  // namespace

TEST_CASE("numbers are big-endian words", "[codec][rfc4506][rfc4506-4.1]") {
    check_form(std::int32_t{-2}, "fffffffe");
    check_form(std::uint32_t{0x01020304}, "01020304");
    check_form(std::int64_t{-2}, "ffffffff fffffffe");
    check_form(std::uint64_t{0x0102030405060708}, "01020304 05060708");
    check_form(-1.5F, "bfc00000");
    check_form(0.1, "3fb99999 9999999a");
    check_form(true, "00000001");
    check_form(kind::negative, "ffffffff");
    check_form(xdr::none{}, "");
}

TEST_CASE("opaque data and strings are padded with zeros", "[codec][rfc4506][rfc4506-4.10]") {
    check_form(std::array{std::byte{1}, std::byte{2}, std::byte{3}}, "01020300");
    check_form(std::string{}, "00000000");
    check_form(std::string{"hello"}, "00000005 68656c6c 6f000000");
    check_form(std::string_view{"four"}, "00000004 666f7572");
    check_form(from_hex("aabb"), "00000002 aabb0000");
    check_form(xdr::bytes::copy_of("a"), "00000001 61000000");
    CHECK(encoded(xdr::scattered{wire("01"), {}, wire("0203 0405")}) == "00000005 01020304 05000000");
}

TEST_CASE("arrays and structures are their members in order", "[codec][rfc4506][rfc4506-4.14]") {
    check_form(std::array<std::uint32_t, 2>{1, 2}, "00000001 00000002");
    check_form(std::vector<bool>{true, false}, "00000002 00000001 00000000");
    check_form(entry{"ab", 9, {-1}}, "00000002 61620000 00000001 00000000 00000009 00000001 ffffffff");
    check_form(entry{}, "00000000 00000000 00000000");
}

TEST_CASE("a union is its discriminant and that arm", "[codec][rfc4506][rfc4506-4.15]") {
    check_form(strict_union{}, "00000000");
    check_form(strict_union{kind::program, std::string{"sh"}}, "00000002 00000002 73680000");
    check_form(open_union{7, std::int64_t{1}}, "00000007 00000000 00000001");
    check_form(open_union{99, true}, "00000063 00000001");

    CHECK(failure_of<strict_union>("00000003") == xdr::errc::bad_discriminant);
    CHECK_THROWS_AS(strict_union{kind::negative}, std::invalid_argument);
    CHECK_THROWS_AS((open_union{7, true}), std::invalid_argument);
    CHECK(xdr::encode(xdr::union_of<int, xdr::arm<bool, 1>>{}).error() == xdr::errc::bad_discriminant);
}

TEST_CASE("a linked list of any length takes no stack", "[codec][rfc4506][rfc4506-4.19]") {
    check_form(xdr::list<std::uint32_t>{5, 6}, "00000001 00000005 00000001 00000006 00000000");

    const xdr::list<std::uint32_t> many(200'000, 3);
    CHECK((xdr::decode<xdr::list<std::uint32_t>>(xdr::encode(many)->flatten()).value() == many));
}

TEST_CASE("a type that contains itself has a bounded depth", "[codec][rfc4506][rfc4506-8]") {
    const auto nested = [](int depth) {
        std::string hex;
        while (depth-- > 0) { hex += "00000005 00000001"; }
        return hex + "00000006 00000000";
    };
    CHECK(xdr::decode<tree>(wire(nested(1)))->left->value == 6);
    CHECK_FALSE(failure_of<tree>(nested(xdr::decoder::max_depth)));
    CHECK(failure_of<tree>(nested(xdr::decoder::max_depth + 1)) == xdr::errc::too_deep);
}

TEST_CASE("lengths are checked before anything is allocated", "[codec][rfc4506][rfc4506-8]") {
    CHECK(failure_of<std::string>("ffffffff 00000000") == xdr::errc::truncated);
    CHECK(failure_of<std::vector<entry>>("40000001 00000000") == xdr::errc::truncated);
    CHECK(failure_of<xdr::bounded<std::string, 3>>("00000004 666f7572") == xdr::errc::too_long);
    CHECK(failure_of<xdr::bounded<std::vector<int>, 1>>("00000002 00000001 00000002") == xdr::errc::too_long);
    CHECK(failure_of<std::optional<int>>("00000002 00000000") == xdr::errc::bad_boolean);
    CHECK(xdr::encode(entry{"nine long", {}, {}}).error() == xdr::errc::too_long);
}

TEST_CASE("bulk bytes are marked eligible and not copied", "[codec][rfc8166][rfc8166-3.4.2]") {
    const xdr::bytes data = xdr::bytes::copy_of(pattern(4097));
    const xdr::buffer out = xdr::encode(blob_item{1, data, 2}).value();

    REQUIRE(out.pieces().size() == 3);
    CHECK(out.pieces()[1].data() == data.data());
    CHECK(to_hex(out.pieces()[2].span()) == to_hex(from_hex("000000 00000002")));
    REQUIRE(out.items().size() == 1);
    CHECK(out.items()[0] == xdr::buffer::item{8, 4097});

    const xdr::bytes flat = out.flatten();
    CHECK(xdr::decode<blob_item>(flat)->data.data() == flat.data() + 8);
}

TEST_CASE("an encoder for replies copies memory that has no owner", "[codec]") {
    blob memory = pattern(1000);
    xdr::encoder out{xdr::pool{}, xdr::borrowed_memory::copy};
    out.put(xdr::bytes::borrow(memory));
    memory.assign(1000, std::byte{0});

    CHECK(same(out.finish().flatten().span().subspan(4), pattern(1000)));
}

TEST_CASE("an encoder can reserve and patch and roll back", "[codec]") {
    xdr::encoder out;
    const auto count = out.reserve_u32();
    out.put_u32(7);
    const auto point = out.save();
    const std::size_t taken_back = GENERATE(1, 300, 70'000);
    out.put(blob_item{1, xdr::bytes::copy_of(pattern(taken_back)), 2});
    out.roll_back(point);
    out.put_u32(8);
    const auto later = out.save();
    out.put_u32(9);
    out.roll_back(later);
    count.set(2);

    CHECK(to_hex(out.finish().flatten().span()) == "00000002 00000007 00000008");
    CHECK(out.finish().items().empty());
}

TEST_CASE("a buffer that was copied out survives the encoder's reuse", "[codec]") {
    xdr::encoder out;
    out.put_u32(1);
    const xdr::buffer kept = out.finish();
    out.reset();
    out.put_u32(2);

    CHECK(to_hex(kept.flatten().span()) == "00000001");
}

TEST_CASE("raw XDR keeps its eligible items when it is spliced in", "[codec]") {
    xdr::buffer raw{wire("00000003 61626300")};
    CHECK_THROWS_AS(raw.mark_eligible(2, 3), std::invalid_argument);
    CHECK_THROWS_AS(raw.mark_eligible(4, 5), std::invalid_argument);
    raw.mark_eligible(4, 3);
    CHECK_THROWS_AS(raw.mark_eligible(4, 3), std::invalid_argument);

    xdr::encoder out;
    out.put_u32(0);
    out.put(raw);
    CHECK(out.finish().items()[0] == xdr::buffer::item{8, 3});
    CHECK(xdr::encode(xdr::buffer{wire("010203")}).error() == xdr::errc::truncated);
}

TEST_CASE("an eligible item comes from its chunk with or without the pad", "[codec][rfc8166][rfc8166-3.4.5.2]") {
    const route via = GENERATE(route::read_chunk, route::write_chunk);
    const auto arrive = [&](std::string_view chunk, std::uint32_t offset = 8) {
        return xdr::decode<blob_item>(xdr::message{wire("00000001 00000005 00000002"), {{wire(chunk), via, offset}}});
    };
    for (const char* chunk : {"68656c6c 6f", "68656c6c 6f000000"}) {
        CHECK(arrive(chunk)->data.text() == "hello");
        CHECK(arrive(chunk)->after == 2);
    }
    for (const char* chunk : {"", "68656c6c", "68656c6c 6f000000 00"}) {
        CHECK(arrive(chunk).error() == xdr::errc::chunk_length_mismatch);
    }
}

TEST_CASE("a Read chunk that carries no eligible item fails the decoding", "[codec][rfc8166][rfc8166-6.1]") {
    const xdr::message input{wire("00000000 00000000"), {{wire("00000009"), route::read_chunk, 4}}};
    CHECK(xdr::decode<std::array<int, 2>>(input).error() == xdr::errc::chunk_not_eligible);
}

TEST_CASE("an item that came inline is copied to the caller's buffer", "[codec]") {
    blob into(5);
    xdr::message input{wire("00000001 00000005 68656c6c 6f000000 00000002"), {{xdr::bytes::borrow(into)}}};
    CHECK(xdr::decode<blob_item>(input)->data.data() == into.data());
    CHECK(to_hex(into) == "68656c6c 6f");

    input.items[0].data.truncate(4);
    CHECK(xdr::decode<blob_item>(input).error() == xdr::errc::too_long);
}

}  // namespace rpcrdma::test
