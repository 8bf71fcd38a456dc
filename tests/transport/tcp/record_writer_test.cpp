#include "tests/support/catch.hpp"
#include "tests/support/words.hpp"
#include "transport/tcp/record_writer.hpp"

#include <random>

namespace rpcrdma::test {
namespace {

using detail::tcp::record_writer;

/// Takes at most `room` bytes, as a socket would.
void write_some(record_writer& writer, std::size_t room, blob& stream) {
    std::size_t taken = 0;
    for (const iovec& piece : writer.batch()) {
        const auto* first = static_cast<const std::byte*>(piece.iov_base);
        const std::size_t size = std::min(piece.iov_len, room - taken);
        stream.insert(stream.end(), first, first + size);
        taken += size;
    }
    writer.on_written(taken);
}

TEST_CASE("a record writer marks each record however the socket cuts its writes", "[tcp][rfc5531-11]") {
    const std::uint32_t seed = GENERATE(1U, 2U, 3U);
    CAPTURE(seed);
    std::minstd_rand random{seed};
    record_writer writer{xdr::pool{}};
    blob expected;
    blob stream;
    for (std::uint32_t index = 0; index < 300; ++index) {
        const auto size = static_cast<std::uint32_t>(4 * (1 + random() % 400));
        const blob message = pattern(size, index);
        writer.add(xdr::buffer{xdr::bytes::copy_of(message)});
        for (const blob& part : {to_bytes({0x80000000 | size}), message}) {
            expected.insert(expected.end(), part.begin(), part.end());
        }
        if (random() % 20 == 0) { write_some(writer, 1 + random() % 40'000, stream); }
    }
    for (int turn = 0; turn < 1000 && !writer.idle(); ++turn) { write_some(writer, 1 + random() % 5000, stream); }
    CHECK(same(stream, expected));
    CHECK(writer.records() == 0);
}

TEST_CASE("a record writer holds all of a large piece until its last byte has left", "[tcp][sharing]") {
    record_writer writer{xdr::pool{}};
    blob stream;
    writer.add(xdr::buffer{xdr::bytes::copy_of(pattern(100'000, 1))});
    for (const std::size_t room : {50'004, 49'999}) {
        write_some(writer, room, stream);
        CHECK(writer.held_bytes() == 100'000);
    }
    write_some(writer, 1, stream);
    CHECK(writer.held_bytes() == 0);
}

TEST_CASE("a record writer copies small messages together and needs a large one until it has left", "[tcp]") {
    record_writer writer{xdr::pool{}};
    const xdr::bytes small = xdr::bytes::copy_of(pattern(100));
    const xdr::bytes large = xdr::bytes::copy_of(pattern(5000));
    CHECK(writer.add(xdr::buffer{small}) == 0);
    CHECK(small.unique());
    CHECK(writer.add(xdr::buffer{large}) == 4 + 100 + 4 + 5000);
    REQUIRE(writer.batch().size() == 2);
    CHECK(writer.batch()[1].iov_base == large.data());

    writer.on_written(writer.added() - 1);
    CHECK(writer.records() == 1);
    CHECK_FALSE(large.unique());
    if (GENERATE(true, false)) {
        writer.on_written(1);
    } else {
        writer.clear();
    }
    CHECK(large.unique());
}

}  // namespace
}  // namespace rpcrdma::test
