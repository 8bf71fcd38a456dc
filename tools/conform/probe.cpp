#include "probe.hpp"

#include <rpcrdma/error.hpp>

#include <fmt/format.h>

#include <random>

namespace conform {
namespace {

/// Far above the thresholds that we name, so that a Send beyond them is seen instead of ending the connection.
constexpr std::uint32_t receive_bytes = 16 * 1024;
constexpr std::size_t shown_words = 48;
constexpr std::uint32_t least_threshold = 1024;
/// More than any check has calls in flight, so that only a server that floods us meets it.
constexpr std::size_t max_inbox_messages = 1024;

std::string shown(std::span<const std::byte> message) {
    return fmt::format("{} bytes: {:08x}{}", message.size(), fmt::join(part(to_words(message), 0, shown_words), " "),
                       message.size() > 4 * shown_words ? " ..." : "");
}

/// Of the status in an accepted reply, which follows the verifier.
std::size_t status_index(const words& rpc) { return rpc.size() < 5 ? SIZE_MAX : 5 + (std::size_t{rpc[4]} + 3) / 4; }

/// RFC 8797, section 4.2.
std::uint32_t size_in(const blob& record, std::size_t index) {
    return record.empty() ? least_threshold : (std::to_integer<std::uint32_t>(record[index]) + 1) * 1024;
}

}  // namespace

std::optional<std::uint32_t> answer::status() const {
    const bool accepted = status_index(rpc) < rpc.size() && rpc[1] == 1 && rpc[2] == 0;
    return accepted ? std::optional{rpc[status_index(rpc)]} : std::nullopt;
}

words answer::results() const { return status() ? part(rpc, status_index(rpc) + 1) : words{}; }

blob some_data(std::size_t size) {
    static std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): every run sends the same data.
    blob data(size);
    std::ranges::generate(data, [] { return static_cast<std::byte>(random()); });
    return data;
}

std::unique_ptr<raw_peer> connect_to(target& server, const raw_options& options, detail::duration timeout) {
    // On siw the connection manager may choose a local port that TCP still holds, which is no fault of the server's.
    constexpr int max_tries = 8;
    for (int tries = 1;; ++tries) {
        auto peer = std::make_unique<raw_peer>(server.device, server.event_loop, options);
        peer->connect(server.address, server.source);
        server.run_until([&] { return peer->established() || peer->failure(); }, timeout);
        if (peer->failure() != rpcrdma::errc::address_in_use || tries == max_tries) { return peer; }
    }
}

probe::probe(target& server, const blob& our_private_data, std::uint32_t receives)
    : server_{server},
      peer_{connect_to(server, {our_private_data, receives, receive_bytes, max_inbox_messages}, server.timeout)},
      last_sent_{"a request to connect, with the private data of " + shown(our_private_data)} {
    expect(peer_->established(), "a connection", peer_->failure() ? peer_->failure().message() : "no answer in time");
    first_ = ask({}, null_call());
}

blob probe::their_record() const {
    const blob& all = their_private_data();
    const blob rest(std::ranges::search(all, to_bytes({0xf6ab0e18})).begin(), all.end());
    return rest.size() >= 8 ? blob(rest.begin(), rest.begin() + 8) : blob{};
}

std::uint32_t probe::their_send_bytes() const { return size_in(their_record(), 6); }
std::uint32_t probe::their_receive_bytes() const { return size_in(their_record(), 7); }

words probe::null_call() { return {server_.next_xid++, 0, 2, server_.program, server_.version, 0, 0, 0, 0, 0}; }

wire_chunk probe::sink(const std::vector<std::uint32_t>& sizes) {
    wire_chunk chunk;
    for (const std::uint32_t size : sizes) {
        chunk.emplace_back(
            exposed_.emplace_back(peer_->register_remote(blob(size, untouched), detail::remote_access::write)));
    }
    return chunk;
}

decltype(wire_header::reads) probe::source(std::size_t position, const blob& data,
                                           const std::vector<std::uint32_t>& sizes) {
    decltype(wire_header::reads) reads;
    std::span rest{data};
    for (std::size_t index = 0; !rest.empty(); ++index) {
        const auto piece = index < sizes.size() ? rest.first(std::min<std::size_t>(sizes[index], rest.size())) : rest;
        reads.emplace_back(static_cast<std::uint32_t>(position),
                           exposed_.emplace_back(peer_->register_remote(piece, detail::remote_access::read)));
        rest = rest.subspan(piece.size());
    }
    return reads;
}

blob probe::contents(const wire_chunk& chunk) const {
    blob all;
    for (const wire_segment& each : chunk) {
        if (each.length > 0) { std::ranges::copy(memory_of(each), std::back_inserter(all)); }
    }
    return all;
}

void probe::scribble(const decltype(wire_header::reads)& reads) {
    for (const auto& [position, segment] : reads) { std::ranges::fill(memory_of(segment), untouched); }
}

void probe::revoke(const wire_segment& segment) { peer_->revoke(segment.handle); }

void probe::send(const words& message) { send_bytes(to_bytes(message)); }

void probe::send_bytes(const blob& message) {
    last_sent_ = shown(message);
    peer_->send(message);
}

void probe::send(wire_header header, const words& rpc) {
    header.xid = rpc[0];
    send(header.encoded() + rpc);
}

std::optional<answer> probe::try_receive() {
    server_.run_until([this] { return !peer_->inbox().empty() || peer_->failure(); }, server_.timeout);
    if (peer_->inbox().empty()) {
        expect(static_cast<bool>(peer_->failure()), "an answer", "no answer in time");
        throw_if_own_shortage(peer_->failure());
        last_seen_ = "the connection ended: " + peer_->failure().message();
        return std::nullopt;
    }
    const raw_peer::message came = std::move(peer_->inbox().front());
    peer_->inbox().pop_front();
    has_heard_ = true;
    last_seen_ = shown(came.bytes);
    answer got{to_words(came.bytes), came.bytes.size(), came.invalidated};
    expect(got.bytes % 4 == 0 && got.whole.size() >= 4, "a header, and whole words");
    if (got.whole[3] != rdma_msg && got.whole[3] != rdma_nomsg) { return got; }

    got.rpc = got.whole;
    try {
        got.header = wire_header::take(got.rpc);
    } catch (const std::out_of_range&) { expect(false, "a header of version 1 whose lists parse"); }
    if (got.header.type == rdma_nomsg) {
        expect(got.rpc.empty() && got.header.reply, "a Reply chunk in RDMA_NOMSG, and nothing after the header");
        const blob rpc = contents(*got.header.reply);
        last_seen_ += "; in the Reply chunk " + shown(rpc);
        got.rpc = to_words(rpc);
    }
    return got;
}

answer probe::receive() {
    auto got = try_receive();
    expect(got.has_value(), "an answer");
    return std::move(*got);
}

answer probe::ask(wire_header header, const words& rpc) {
    send(std::move(header), rpc);
    return receive();
}

answer probe::ask_long(wire_header header, const words& rpc, const std::vector<std::uint32_t>& sizes) {
    const auto zero = source(0, to_bytes(rpc), sizes);
    header.reads.insert(header.reads.begin(), zero.begin(), zero.end());
    header.xid = rpc[0];
    header.type = rdma_nomsg;
    send(header.encoded());
    return receive();
}

answer probe::ask_fitting(const wire_header& header, const words& rpc) {
    return 4 * (header.encoded().size() + rpc.size()) <= least_threshold ? ask(header, rpc) : ask_long(header, rpc);
}

void probe::expect_nothing_but_service() {
    const std::string before = last_sent_;
    const words call = null_call();
    send({}, call);
    last_sent_ = before + "; then a NULL call";
    expect(receive().whole[0] == call[0], "the reply to the NULL call alone");
    if (server_.run_until([this] { return !peer_->inbox().empty(); }, server_.timeout / 100)) {
        receive();
        expect(false, "the reply to the NULL call alone");
    }
}

void probe::expect(bool holds, const std::string& expected, const std::string& seen) const {
    if (!holds) { fail(expected, seen); }
}

void probe::fail(const std::string& expected, const std::string& seen) const {
    throw_if_own_shortage(peer_->failure());
    throw mismatch{last_sent_, expected, seen.empty() ? last_seen_ : seen, has_heard_};
}

std::span<std::byte> probe::memory_of(const wire_segment& segment) const {
    const auto found = std::ranges::find(exposed_, segment.handle, &raw_peer::segment::handle);
    expect(found != exposed_.end() && found->offset == segment.offset && segment.length <= found->length,
           "only segments that were offered, and no longer than they were");
    return found->memory.span().first(segment.length);
}

void throw_if_own_shortage(std::error_code error) {
    using rpcrdma::errc;
    if (error == std::errc::not_enough_memory || error == std::errc::too_many_files_open ||
        error == errc::threads_exhausted || error == errc::memlock_exhausted || error == errc::pin_budget_exhausted) {
        throw std::system_error{error};
    }
}

std::optional<std::string> why_silent(target& server) {
    try {
        const probe link{server};
    } catch (const mismatch& failure) {
        if (!failure.has_heard) { return failure.seen; }
    }
    return std::nullopt;
}

}  // namespace conform
