#include "ping_worker.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace rpcping {

namespace xdr = rpcrdma::xdr;

ping_worker::ping_worker(const call_settings& settings) : worker{settings, {}}, pattern_{settings.size} {}

void ping_worker::start_call(std::uint32_t serial, clock::time_point now) {
    const auto data = [&] { return pattern_.at(offset_of(serial), settings().size); };
    const auto checked = [this, serial](const auto& results) { return check(results, serial); };
    switch (settings().op) {
    case operation::echo: return call(ping::echo, {serial, data(), ~serial}, now, checked);
    case operation::read: return call(ping::read, {offset_of(serial), settings().size}, now, checked);
    case operation::write: return call(ping::write, {settings().verify, data()}, now, checked);
    case operation::long_echo: return call(ping::long_echo, {serial, data(), ~serial}, now, checked);
    default: return call(rpcrdma::procedure<>{.number = settings().procedure}, {}, now, checked);
    }
}

template <class Blob>
std::optional<failure> ping_worker::check(const Blob& echoed, std::uint32_t serial) const {
    if (echoed.before != serial || echoed.after != ~serial) {
        return wrong_data("the words around the data came back changed");
    }
    return check_data(echoed.data, serial);
}

std::optional<failure> ping_worker::check(const xdr::none& /*nothing*/, std::uint32_t /*serial*/) const {
    return std::nullopt;
}

std::optional<failure> ping_worker::check(const xdr::eligible<>& data, std::uint32_t serial) const {
    return check_data(data, serial);
}

std::optional<failure> ping_worker::check(const ping::write_result& written, std::uint32_t serial) const {
    if (written.count != settings().size) {
        return wrong_data(fmt::format("the server got {} bytes of {}", written.count, settings().size));
    }
    if (settings().verify && written.crc32c != crc32c(pattern_.at(offset_of(serial), settings().size))) {
        return wrong_data("the server's checksum is not that of the data sent");
    }
    return std::nullopt;
}

std::optional<failure> ping_worker::check_data(const xdr::bytes& data, std::uint32_t serial) const {
    if (data.size() != settings().size) {
        return wrong_data(fmt::format("the server returned {} bytes of {}; if that is its limit, lower --size",
                                      data.size(), settings().size));
    }
    if (!settings().verify) { return std::nullopt; }
    const xdr::bytes expected = pattern_.at(offset_of(serial), settings().size);
    if (data == expected) { return std::nullopt; }
    return wrong_data(
        fmt::format("byte {} of the payload is wrong", std::ranges::mismatch(data, expected).in1 - data.begin()));
}

/// To be verified, each call's payload differs from the last, so that a stale buffer shows.
std::uint32_t ping_worker::offset_of(std::uint32_t serial) const noexcept { return settings().verify ? serial : 0; }

}  // namespace rpcping
