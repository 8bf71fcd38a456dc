#pragma once
/// The program of ping.x, as C++ types.

#include <rpcrdma/procedure.hpp>
#include <rpcrdma/xdr/types.hpp>

#include <cstdint>

namespace rpcping::ping {

namespace xdr = rpcrdma::xdr;
using rpcrdma::procedure;
using rpcrdma::reply_bound;

inline constexpr std::uint32_t program = 0x20049001;
inline constexpr std::uint32_t version = 1;
/// Byte i of what PING_READ returns is (offset + i) modulo this.
inline constexpr std::uint32_t pattern_period = 251;

struct blob {
    std::uint32_t before = 0;
    xdr::eligible<> data = {};
    std::uint32_t after = 0;
};

/// The same on the wire, with nothing eligible.
struct long_blob {
    std::uint32_t before = 0;
    xdr::bytes data = {};
    std::uint32_t after = 0;
};

struct blob_pair {
    blob first = {};
    blob second = {};
};

struct read_arguments {
    std::uint32_t offset = 0;
    std::uint32_t count = 0;
};

struct write_arguments {
    bool checksum = false;
    xdr::eligible<> data = {};
};

struct write_result {
    std::uint32_t count = 0;
    std::uint32_t crc32c = 0;
};

/// A blob's two words and the length of its data.
inline constexpr std::uint32_t blob_words_bytes = 12;

inline std::uint32_t size_of(const xdr::bytes& data) noexcept { return static_cast<std::uint32_t>(data.size()); }

inline constexpr procedure<> null{.number = 0, .max_reply_bytes = 0};

inline constexpr procedure<blob, blob> echo{
    .number = 1, .bound = [](const blob& sent) { return reply_bound{blob_words_bytes, {size_of(sent.data)}}; }};

inline constexpr procedure<read_arguments, xdr::eligible<>> read{
    .number = 2, .bound = [](const read_arguments& asked) { return reply_bound{xdr::word_bytes, {asked.count}}; }};

inline constexpr procedure<write_arguments, write_result> write{.number = 3};

inline constexpr procedure<long_blob, long_blob> long_echo{
    .number = 4, .bound = [](const long_blob& sent) {
        return reply_bound{blob_words_bytes + static_cast<std::uint32_t>(xdr::padded(sent.data.size()))};
    }};

inline constexpr procedure<blob_pair, blob_pair> pair{
    .number = 5, .bound = [](const blob_pair& sent) {
        return reply_bound{2 * blob_words_bytes, {size_of(sent.first.data), size_of(sent.second.data)}};
    }};

inline constexpr procedure<std::uint32_t, std::uint32_t> delay{.number = 6};

inline constexpr procedure<std::uint32_t, std::uint32_t> callback{.number = 7};

}  // namespace rpcping::ping
