/// Replies from files. It runs on a simulated card, iwarp and tcp or, if RPCRDMA_TEST_VERBS names an address of an RDMA
/// device, on that. The file lies in /var/tmp.

#include "tests/server/raw_calls.hpp"
#include "tests/support/endpoints.hpp"
#include "transport/rpc/pipe_share.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

namespace rpcrdma::test {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

class test_file {
public:
    explicit test_file(std::size_t size) : contents{pattern(size, 7)} {
        REQUIRE(descriptor >= 0);
        REQUIRE(::write(descriptor, contents.data(), size) == std::ssize(contents));
    }
    test_file(const test_file&) = delete;
    test_file& operator=(const test_file&) = delete;
    ~test_file() { ::close(descriptor); }

    [[nodiscard]] std::span<const std::byte> part(std::size_t offset, std::size_t size) const {
        const auto rest = std::span{contents}.subspan(std::min(offset, contents.size()));
        return rest.first(std::min(size, rest.size()));
    }
    [[nodiscard]] bool tells_if_cached() const {
        std::byte first{};
        const iovec one{&first, 1};
        return ::preadv2(descriptor, &one, 1, 0, RWF_NOWAIT) == 1;
    }
    void evict_from(off_t offset) const {
        REQUIRE(::fsync(descriptor) == 0);
        REQUIRE(::posix_fadvise(descriptor, offset, 0, POSIX_FADV_DONTNEED) == 0);
    }

    int descriptor = ::open("/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    blob contents;
};

int open_pipes() {
    int count = 0;
    for (const auto& each : std::filesystem::directory_iterator{"/proc/self/fd"}) {
        std::error_code closed;
        count += each.is_fifo(closed) ? 1 : 0;
    }
    return count;
}

struct way {
    std::optional<transport> scheme;
    connection_options options = {};

    [[nodiscard]] bool splices() const { return scheme && scheme != transport::verbs && !options.crc; }
};

std::vector<way> ways() {
    if (std::getenv("RPCRDMA_TEST_VERBS") != nullptr) { return {{transport::verbs}}; }
    return {
        {},
        {transport::iwarp},
        {transport::iwarp, {.crc = true}},
        {transport::tcp},
        {transport::iwarp, {.inline_send_bytes = max_inline_threshold, .inline_receive_bytes = max_inline_threshold}}};
}

std::unique_ptr<world> world_of(const way& chosen) {
    if (!chosen.scheme) { return std::make_unique<sim_world>(); }
    return make_real_world(
        {*chosen.scheme, chosen.scheme == transport::verbs ? std::getenv("RPCRDMA_TEST_VERBS") : "127.0.0.1", 0});
}

template <class Data>
struct between_words {
    std::uint32_t before = 1;
    Data data;
    std::uint32_t after = 2;
};

struct both_ends {
    explicit both_ends(way given) : chosen{std::move(given)} {}

    template <class Data = xdr::eligible<>>
    auto start(std::size_t most, std::uint32_t number = 1) {
        const auto size = static_cast<std::uint32_t>(most);
        const bool is_eligible = std::is_same_v<Data, xdr::eligible<>>;
        const reply_bound bound = is_eligible ? reply_bound{12, {size}} : reply_bound{size + 16};
        return client.start(procedure<xdr::none, between_words<Data>>{number}, {},
                            {.bound = bound, .program = manual_program});
    }
    void check(const auto& call, std::span<const std::byte> expected) {
        REQUIRE_FALSE(client.wait(call));
        CHECK(call->got->before == 1);
        CHECK(same(call->got->data.span(), expected));
        CHECK(call->got->after == 2);
    }

    way chosen;
    std::unique_ptr<world> place = world_of(chosen);
    test_server server{*place, {.connection = chosen.options}};
    test_client client{*place, server.bound, {.connection = chosen.options}};
};

void reply_with(request& call, xdr::file_piece piece) {
    call.reply(between_words<xdr::eligible<xdr::file_piece>>{.data = std::move(piece)});
}

TEST_CASE("any range of a file arrives as far as the file goes", "[file]") {
    const test_file file{3 * mebibyte + 5};
    both_ends ends{GENERATE(from_range(ways()))};
    const int pipes_before = open_pipes();
    for (const std::size_t offset :
         {0UL, 1UL, 4095UL, 2 * mebibyte + 3, 3 * mebibyte - 65531, 3 * mebibyte + 5, 4 * mebibyte}) {
        for (const std::size_t size :
             {0UL, 3UL, 4096UL, 65535UL, 65536UL, 2 * 61440UL + 1, mebibyte, 2 * mebibyte + 70001}) {
            CAPTURE(offset, size);
            const auto placed = ends.start(size);
            request first = ends.server.next_request();
            xdr::file_piece piece = first.read_file({file.descriptor, offset, size}).value();
            CHECK(piece.size() == file.part(offset, size).size());
            reply_with(first, std::move(piece));
            ends.check(placed, file.part(offset, size));

            const auto in_stream = ends.start<xdr::bytes>(size);
            request second = ends.server.next_request();
            second.reply(
                between_words<xdr::file_piece>{.data = second.read_file({file.descriptor, offset, size}).value()});
            ends.check(in_stream, file.part(offset, size));
        }
    }
    CHECK(ends.place->run_until([&] { return open_pipes() == pipes_before; }));
}

TEST_CASE("a piece is the file's own pages where the connection can send those", "[file]") {
    test_file file{mebibyte};
    both_ends ends{GENERATE(from_range(ways()))};
    const auto call = ends.start(mebibyte);
    request held = ends.server.next_request();
    const xdr::file_range all{file.descriptor, 0, mebibyte};
    xdr::file_piece piece = (file.tells_if_cached() ? held.try_read_file(all) : held.read_file(all)).value();
    const blob newer = pattern(mebibyte, 8);
    REQUIRE(::pwrite(file.descriptor, newer.data(), mebibyte, 0) == mebibyte);
    reply_with(held, std::move(piece));
    ends.check(call, ends.chosen.splices() ? newer : file.contents);
    CHECK(ends.server.counts().copied_bytes == 0);
}

TEST_CASE("a piece outlasts its file's size and its descriptor", "[file]") {
    test_file file{mebibyte};
    both_ends ends{GENERATE(from_range(ways()))};
    const auto call = ends.start(mebibyte);
    request held = ends.server.next_request();
    xdr::file_piece piece = held.read_file({file.descriptor, 0, mebibyte}).value();
    REQUIRE(::ftruncate(file.descriptor, 0) == 0);
    ::close(std::exchange(file.descriptor, -1));
    reply_with(held, std::move(piece));
    ends.check(call, file.contents);
}

TEST_CASE("a file that is cut inside a piece leaves its length and gives only its own data or zeros", "[file]") {
    constexpr std::size_t kept = 100'000;
    const test_file file{mebibyte};
    both_ends ends{GENERATE(from_range(ways()))};
    const auto call = ends.start(mebibyte);
    request held = ends.server.next_request();
    std::ranges::fill(held.memory().take(mebibyte), std::byte{0xee});
    xdr::file_piece piece = held.read_file({file.descriptor, 0, mebibyte}).value();
    REQUIRE(::ftruncate(file.descriptor, kept) == 0);
    reply_with(held, std::move(piece));
    REQUIRE_FALSE(ends.client.wait(call));
    const std::span<const std::byte> got = call->got->data.span();
    CHECK(same(got.first(kept), file.part(0, kept)));
    CHECK(std::ranges::equal(got, file.contents,
                             [](std::byte sent, std::byte own) { return sent == own || sent == std::byte{0}; }));
}

TEST_CASE("whatever looks into a reply finds the file's data", "[file][reply-cache]") {
    const test_file file{mebibyte};
    both_ends ends{GENERATE(from_range(ways()))};
    const auto call = ends.start(200'000, cached_procedure);
    request held = ends.server.next_request();
    const auto read = [&] { return held.read_file({file.descriptor, 1, 200'000}).value(); };

    const xdr::file_piece once = read();
    CHECK(same(xdr::encode(once).value().flatten().span().subspan(4), file.part(1, 200'000)));
    CHECK(xdr::encode(once).error() == xdr::errc::bad_value);

    const std::uint32_t xid = held.xid();
    reply_with(held, read());
    ends.check(call, file.part(1, 200'000));
    const auto again = ends.client.start(procedure<xdr::none, between_words<xdr::eligible<>>>{cached_procedure}, {},
                                         {.bound = reply_bound{12, {200'000}}, .xid = xid, .program = manual_program});
    ends.check(again, file.part(1, 200'000));
}

TEST_CASE("a range that cannot be read gives the cause", "[file]") {
    const test_file file{10};
    both_ends ends{{transport::iwarp}};
    const auto call = ends.start(0);
    const request held = ends.server.next_request();
    const std::size_t size = GENERATE(as<std::size_t>{}, 10, mebibyte);
    const int folder = ::open("/var/tmp", O_RDONLY | O_CLOEXEC);
    CHECK(held.read_file({folder, 0, size}).error() == std::errc::is_a_directory);
    ::close(folder);
    CHECK(held.read_file({-1, 0, size}).error() == std::errc::bad_file_descriptor);
    CHECK(held.try_read_file({-1, 0, size}).error() == std::errc::bad_file_descriptor);
    CHECK(held.read_file({file.descriptor, 0, SIZE_MAX}).error() == errc::call_too_large);
    CHECK(held.read_file({file.descriptor, UINT64_MAX, size}).value().size() == 0);
    CHECK(held.read_file({file.descriptor, INT64_MAX - 1, size}).value().size() == 0);
}

TEST_CASE("pages that are not cached are left to the helper thread", "[file][threads]") {
    const test_file file{8 * mebibyte};
    both_ends ends{GENERATE(way{transport::iwarp}, way{transport::iwarp, {.crc = true}}, way{transport::tcp})};
    // The range starts in the cache, and leaves it.
    const xdr::file_range range{file.descriptor, 4 * mebibyte - 100'000, mebibyte};
    int handled = 0;
    std::error_code outcome;
    const auto start_reading = [&] {
        file.evict_from(4 * mebibyte);
        auto started = ends.start(range.size);
        handled = 0;
        ends.server.next_request().async_read_file(
            range, [&, loop = std::this_thread::get_id()](request ready, result<xdr::file_piece> piece) {
                ++handled;
                outcome = piece.error();
                if (piece && std::this_thread::get_id() == loop) { reply_with(ready, std::move(*piece)); }
            });
        return started;
    };
    auto call = start_reading();
    // A read with RWF_NOWAIT starts the disk all the same, and a quick one can bring the pages before that read ends.
    for (int tries = 1; handled > 0 && tries < 100; ++tries) {
        ends.check(call, file.part(range.offset, range.size));
        call = start_reading();
    }
    CHECK(handled == 0);
    SECTION("and arrive") { ends.check(call, file.part(range.offset, range.size)); }
    SECTION("unless the connection closes") {
        ends.server.core().close();
        REQUIRE(ends.place->run_until([&] { return handled > 0; }));
        CHECK(outcome == errc::closed);
    }
    CHECK(handled == 1);
}

TEST_CASE("a client that takes no replies holds half of the pipes and its leaving raises no signal",
          "[file][sharing]") {
    const test_file file{mebibyte};
    both_ends ends{{transport::tcp}};
    const int pipes_before = open_pipes();
    std::optional rude{mock_socket::connect(*ends.place, ends.server.bound)};
    std::vector<std::pair<request, xdr::file_piece>> ready;
    for (std::uint32_t xid = 0; xid < detail::pipe_share::max_pipes; ++xid) {
        rude->write(as_record(rpc_call(xid, 1, manual_program)));
        request held = ends.server.next_request();
        xdr::file_piece piece = held.read_file({file.descriptor, 0, mebibyte}).value();
        ready.emplace_back(std::move(held), std::move(piece));
    }
    CHECK(open_pipes() - pipes_before == detail::pipe_share::max_pipes / 2);

    const auto call = ends.start(mebibyte);
    request polite = ends.server.next_request();
    xdr::file_piece piece = polite.read_file({file.descriptor, 0, mebibyte}).value();
    CHECK(open_pipes() - pipes_before == detail::pipe_share::max_pipes / 2 + 1);
    reply_with(polite, std::move(piece));
    ends.check(call, file.contents);

    // The header of the first reply draws a reset, and the splice behind it then meets EPIPE.
    rude.reset();
    for (auto& [held, data] : ready) { reply_with(held, std::move(data)); }
    CHECK(ends.place->run_until([&] { return open_pipes() == pipes_before; }));
}

}  // namespace
}  // namespace rpcrdma::test
