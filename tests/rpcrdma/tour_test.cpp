/// The headers that docs/tour.md prints are those that the code makes.

#include "rpcrdma/src/chunk_encoder.hpp"
#include "rpcrdma/src/reply_layout.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"

#include <rpcrdma/nfs3.hpp>
#include <rpcrdma/xdr/codec.hpp>

#include <fstream>

namespace rpcrdma::detail {
namespace {

constexpr std::uint32_t xid = 0x5f3a0001;

/// Returns the bytes of all lines that begin with a word in hexadecimal.
test::blob bytes_in_tour() {
    std::ifstream tour{TOUR};
    std::string digits;
    for (std::string line; std::getline(tour, line);) {
        if ((line + ' ').find_first_not_of("0123456789abcdef") == 8) { digits += line.substr(0, 8); }
    }
    return test::from_hex(digits);
}

struct one_rkey final : registrar, window_queue {
    [[nodiscard]] run_limits limits() const noexcept override { return {}; }
    result<remote_mr> register_remote(cursor run, remote_access /*access*/, std::uint32_t of_call) override {
        return remote_mr{.rkey = 0x9c41e207, .length = run.remaining(), .offset = std::uint64_t{of_call} << 32U};
    }
    std::error_code deregister(const remote_mr& /*registered*/) noexcept override { return {}; }
    void add_bind(const remote_mr& /*window*/) override {}
    void add_invalidate(const remote_mr& /*window*/) override {}
};

TEST_CASE("the tour shows the headers of a READ", "[manual]") {
    test::blob made;
    const auto add_header = [&](message_type type, const chunk_lists& lists) {
        made.resize(made.size() + lists.header_bytes());
        write_header(&made[made.size() - lists.header_bytes()], {.xid = xid, .credits = 128, .type = type}, lists);
    };

    one_rkey device;
    const registration_engine engine{device, device, {}};
    const nfs3::range_args asked{.count = 32768};
    xdr::encoder call;
    call.put(asked);
    call_chunks chunks;
    const call_shape shape{.xid = xid, .reply = nfs3::read.bound(asked), .into = {}};
    REQUIRE_FALSE(chunk_encoder{engine, xdr::pool{}, {4096, 4096}}.encode(call.finish(), shape, chunks));
    add_header(chunks.type, chunks.lists);

    xdr::encoder reply;
    reply.put(nfs3::read_ok{.data = xdr::bytes::allocate(20'000)});
    reply_layout layout;
    REQUIRE(layout.plan(reply.finish(), chunks.lists, 4096));
    add_header(layout.type(), chunks.lists);
    CHECK(test::to_hex(made) == test::to_hex(bytes_in_tour()));
}

}  // namespace
}  // namespace rpcrdma::detail
