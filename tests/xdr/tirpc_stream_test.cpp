/// libtirpc's routines give the same on our streams as on its own xdrmem.

#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"

#include <rpcrdma/xdr/tirpc.hpp>

#include <cstring>
#include <random>

namespace rpcrdma::test {
namespace {

/// Room for any routine's value, aligned for it.
using value = std::array<std::uint64_t, 4>;

xdrproc_t routine(auto* function) { return reinterpret_cast<xdrproc_t>(reinterpret_cast<void (*)()>(function)); }

struct subject {
    const char* name;
    xdrproc_t code;
};

#define SUBJECT(function)                                                                                              \
    subject { #function, routine(function) }

bool_t fixed_opaque(XDR* stream, char* data) { return ::xdr_opaque(stream, data, 13); }
bool_t long_vector(XDR* stream, char* data) {
    return ::xdr_vector(stream, data, 3, sizeof(u_long), routine(xdr_u_long));
}
bool_t inline_words(XDR* stream, std::int32_t* data) {
    std::int32_t* words = XDR_INLINE(stream, 8);
    if (words == nullptr) { return ::xdr_opaque(stream, reinterpret_cast<char*>(data), 8); }
    stream->x_op == XDR_ENCODE ? std::memcpy(words, data, 8) : std::memcpy(data, words, 8);
    return TRUE;
}

/// Their values hold no pointer.
const std::array flat{SUBJECT(xdr_int),        SUBJECT(xdr_u_int),        SUBJECT(xdr_long),     SUBJECT(xdr_u_long),
                      SUBJECT(xdr_short),      SUBJECT(xdr_u_short),      SUBJECT(xdr_char),     SUBJECT(xdr_u_char),
                      SUBJECT(xdr_int8_t),     SUBJECT(xdr_uint8_t),      SUBJECT(xdr_u_int8_t), SUBJECT(xdr_int16_t),
                      SUBJECT(xdr_uint16_t),   SUBJECT(xdr_u_int16_t),    SUBJECT(xdr_int32_t),  SUBJECT(xdr_uint32_t),
                      SUBJECT(xdr_u_int32_t),  SUBJECT(xdr_int64_t),      SUBJECT(xdr_uint64_t), SUBJECT(xdr_u_int64_t),
                      SUBJECT(xdr_quad_t),     SUBJECT(xdr_u_quad_t),     SUBJECT(xdr_hyper),    SUBJECT(xdr_u_hyper),
                      SUBJECT(xdr_longlong_t), SUBJECT(xdr_u_longlong_t), SUBJECT(xdr_bool),     SUBJECT(xdr_enum),
                      SUBJECT(xdr_float),      SUBJECT(xdr_double),       SUBJECT(fixed_opaque), SUBJECT(long_vector),
                      SUBJECT(inline_words)};

struct counted {
    char* data;
    u_int size;
};
bool_t bytes(XDR* stream, counted* item) { return ::xdr_bytes(stream, &item->data, &item->size, 9); }
bool_t string(XDR* stream, char** text) { return ::xdr_string(stream, text, 9); }
bool_t array(XDR* stream, counted* item) {
    return ::xdr_array(stream, &item->data, &item->size, 3, sizeof(u_long), routine(xdr_u_long));
}
bool_t pointer(XDR* stream, char** target) {
    return ::xdr_pointer(stream, target, sizeof(u_long), routine(xdr_u_long));
}
bool_t choice(XDR* stream, std::uint64_t* both) {
    const std::array<xdr_discrim, 3> arms{{{1, routine(xdr_u_long)}, {2, routine(xdr_hyper)}, {0, nullptr}}};
    return ::xdr_union(stream, reinterpret_cast<enum_t*>(both), reinterpret_cast<char*>(both + 1), arms.data(),
                       nullptr);
}

/// Their wire form starts with a length or a discriminant.
const std::array counting{SUBJECT(bytes),   SUBJECT(string), SUBJECT(array),
                          SUBJECT(pointer), SUBJECT(choice), SUBJECT(xdr_wrapstring)};

/// Words from the edges of each width, and others.
blob random_words(std::mt19937& dice, std::size_t count) {
    constexpr std::array<std::uint32_t, 10> edges{0,      1,          0x7f,       0x80,       0x8000,
                                                  0xffff, 0x7fffffff, 0x80000000, 0x80000001, 0xffffffff};
    blob wire(count * xdr::word_bytes);
    for (std::size_t index = 0; index < count; ++index) {
        const auto word = dice() % 2 == 0 ? edges[dice() % edges.size()] : static_cast<std::uint32_t>(dice());
        xdr::store(&wire[index * xdr::word_bytes], word);
    }
    return wire;
}

/// Each returns the bytes used, or nothing after a failure.
std::optional<std::size_t> their_decoding(xdrproc_t code, blob wire, value& into) {
    XDR stream{};
    ::xdrmem_create(&stream, reinterpret_cast<char*>(wire.data()), static_cast<u_int>(wire.size()), XDR_DECODE);
    return code(&stream, into.data()) != FALSE ? std::optional<std::size_t>{XDR_GETPOS(&stream)} : std::nullopt;
}
std::optional<std::size_t> our_decoding(xdrproc_t code, const blob& wire, value& into) {
    const xdr::message arrived{.stream = xdr::bytes::copy_of(wire)};
    xdr::decoder in{arrived};
    xdr::decode_with(in, code, into.data());
    return in.ok() ? std::optional{in.offset()} : std::nullopt;
}

std::string their_encoding(xdrproc_t code, value from) {
    blob wire(64);
    XDR stream{};
    ::xdrmem_create(&stream, reinterpret_cast<char*>(wire.data()), static_cast<u_int>(wire.size()), XDR_ENCODE);
    return code(&stream, from.data()) != FALSE ? to_hex(std::span{wire}.first(XDR_GETPOS(&stream))) : "failure";
}
std::string our_encoding(xdrproc_t code, value from) {
    xdr::encoder out;
    xdr::encode_with(out, code, from.data());
    return !out.error() ? to_hex(out.finish().flatten().span()) : "failure";
}

TEST_CASE("an unsigned long keeps its upper half clear", "[tirpc]") {
    value got{};
    REQUIRE(our_decoding(routine(xdr_u_long), from_hex("80000001"), got) == 4);
    CHECK(got[0] == 0x80000001);
}

TEST_CASE("each primitive codes as on xdrmem", "[tirpc][rfc4506]") {
    std::mt19937 dice{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run is to be the same.
    for (const auto& [name, code] : flat) {
        for (int round = 0; round < 200; ++round) {
            const blob wire = random_words(dice, 1 + dice() % 5);
            INFO(name << " of " << to_hex(wire));
            value theirs{};
            value ours{};
            const auto used = their_decoding(code, wire, theirs);
            REQUIRE(our_decoding(code, wire, ours) == used);
            if (used) { REQUIRE(ours == theirs); }

            std::memcpy(ours.data(), random_words(dice, sizeof ours / xdr::word_bytes).data(), sizeof ours);
            REQUIRE(our_encoding(code, ours) == their_encoding(code, ours));
        }
    }
}

TEST_CASE("each routine with a length or a choice codes as on xdrmem", "[tirpc][rfc4506]") {
    std::mt19937 dice{2};  // NOLINT(cert-msc32-c,cert-msc51-cpp): as above.
    for (const auto& [name, code] : counting) {
        for (int round = 0; round < 300; ++round) {
            blob wire = random_words(dice, 1 + dice() % 5);
            xdr::store(wire.data(), static_cast<std::uint32_t>(dice() % 12));
            INFO(name << " of " << to_hex(wire));
            value theirs{};
            value ours{};
            const auto used = their_decoding(code, wire, theirs);
            REQUIRE(our_decoding(code, wire, ours) == used);
            if (used) { REQUIRE(our_encoding(code, ours) == their_encoding(code, theirs)); }
            ::xdr_free(code, theirs.data());
            ::xdr_free(code, ours.data());
        }
    }
}

TEST_CASE("a routine that throws has failed", "[tirpc]") {
    value ignored{};
    CHECK_FALSE(our_decoding(routine(+[](XDR*, void*) -> bool_t { throw 1; }), from_hex("00000000"), ignored));
}

}  // namespace
}  // namespace rpcrdma::test
