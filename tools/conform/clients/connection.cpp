#include "connection.hpp"

#include "tools/conform/probe.hpp"

#include <fmt/format.h>

namespace conform::clients {
namespace {

/// Far above what we announce and grant, so that a client that exceeds those is seen and not disconnected.
constexpr std::uint32_t receive_bytes = 16 * 1024;
constexpr std::uint32_t receives = 64;
constexpr std::size_t max_waiting_messages = 256;

constexpr std::size_t record_bytes = 8;

std::string in_hex(std::span<const std::byte> bytes) {
    constexpr std::size_t most = 160;
    return fmt::format("{} bytes: {:08x}{}", bytes.size(),
                       fmt::join(to_words(bytes.first(std::min(most, bytes.size()))), " "),
                       bytes.size() > most ? " ..." : "");
}

std::uint32_t grant_in(std::span<const std::byte> message) { return to_words(message.first(12)).back(); }

}  // namespace

announcement announcement::of(std::uint32_t send_kib, std::uint32_t receive_kib) {
    return {conform::private_data(send_kib, receive_kib, true), send_kib * std::size_t{1024},
            receive_kib * std::size_t{1024}};
}

connection::connection(const venue& place, ledger& findings, announcement ours,
                       std::unique_ptr<detail::connect_request> client)
    : place_{place},
      findings_{findings},
      ours_{std::move(ours)},
      peer_{place.device, place.event_loop, {ours_.private_data, receives, receive_bytes, max_waiting_messages}} {
    peer_.accept(std::move(client));
}

void connection::close() noexcept {
    closed_ = true;
    peer_.close();
}

void connection::require_own_health() const { throw_if_own_shortage(peer_.failure()); }

bool connection::wait_for_message(duration limit) {
    place_.run_until([this] { return has_message() || has_ended(); }, limit);
    return has_message();
}

bool connection::wait_for_calls_in_flight(std::size_t count, duration limit) {
    place_.run_until([&] { return calls_in_flight() >= count || has_ended(); }, limit);
    return calls_in_flight() >= count && !has_ended();
}

bool connection::wait_for_end(duration limit) {
    return place_.run_until([this] { return has_ended(); }, limit);
}

blob connection::take_message() {
    if (taken_ == 0) { read_private_data(); }
    last_taken_ = std::move(peer_.inbox().front().bytes);
    peer_.inbox().pop_front();
    ++taken_;
    return last_taken_;
}

void connection::read_private_data() {
    const blob& all = peer_.peer_private_data();
    const std::span record{std::ranges::search(all, to_bytes({0xf6ab0e18})).begin(), all.end()};
    if (record.size() < record_bytes) { return; }
    const auto field = [&](std::size_t index) { return std::to_integer<std::size_t>(record[index]); };
    if (field(4) == 1 && field(5) <= 1) {
        pass(criteria::private_form);
    } else {
        findings_.fail(criteria::private_form, {"nothing yet", "version 1, and no flag but R",
                                                "private data of " + in_hex(record.first(record_bytes))});
    }
    if (field(4) != 1) { return; }
    they_set_r_ = (field(5) & 1U) != 0;
    their_send_bytes_ = (field(6) + 1) * 1024;
    their_receive_bytes_ = (field(7) + 1) * 1024;
}

void connection::audit_credits() {
    if (calls() <= allowed_calls_) { return; }
    const criterion& beyond_grant =
        calls_in_flight() > highest_grant_ ? criteria::credits_grant : criteria::credits_shrink;
    fail(replies_ == 0 ? criteria::credits_first : beyond_grant, fmt::format("no more than {} in flight", credits()),
         fmt::format("{} calls in flight", calls_in_flight()));
}

void connection::send_answer(const blob& message, std::optional<std::uint32_t> invalidate) {
    audit_credits();
    ++replies_;
    allowed_calls_ = std::max(allowed_calls_, replies_ + grant_in(message));
    highest_grant_ = std::max<std::size_t>(highest_grant_, grant_in(message));
    send(message, invalidate);
}

void connection::send_noise(const blob& message) { send(message, {}); }

void connection::send(const blob& message, std::optional<std::uint32_t> invalidate) {
    last_sent_ = message;
    peer_.send(message, invalidate);
    finish_work();
}

std::optional<blob> connection::read(const wire_segment& source) {
    if (source.length == 0) { return blob{}; }
    const xdr::bytes sink = peer_.read(source.length, source.handle, source.offset);
    if (!finish_work()) { return std::nullopt; }
    return blob{sink.begin(), sink.end()};
}

void connection::write(std::span<const std::byte> data, const wire_segment& sink) {
    peer_.write(data, sink.handle, sink.offset);
}

/// Waiting also bounds the memory that a client can make us hold by taking no replies.
bool connection::finish_work() {
    if (!place_.run_until([this] { return peer_.idle() || has_ended(); }, place_.timeout)) { close(); }
    require_own_health();
    return !has_ended();
}

void connection::fail(const criterion& broken, std::string_view expected, std::string_view seen) {
    const std::string sent = last_sent_.empty() ? "private data of " + in_hex(ours_.private_data) : in_hex(last_sent_);
    findings_.fail(broken, {sent, std::string{expected},
                            seen.empty() ? in_hex(last_taken_)
                                         : fmt::format("{}; the last call had {}", seen, in_hex(last_taken_))});
}

bool connection::expect(const criterion& asked, bool holds, std::string_view expected, std::string_view seen) {
    if (holds) {
        pass(asked);
    } else {
        fail(asked, expected, seen);
    }
    return holds;
}

}  // namespace conform::clients
