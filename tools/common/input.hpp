#pragma once
/// Values as people type them. Each function throws std::invalid_argument, with a message that quotes the value.

#include <rpcrdma/address.hpp>
#include <rpcrdma/security.hpp>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tools {

/// A number is decimal or hex.
std::uint64_t parse_number(std::string_view text, std::uint64_t least, std::uint64_t most);
/// A count may also have k, M or G, which are powers of 1000.
std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most);
/// A size may also have k, M, G, KiB, MiB or GiB, which are powers of 1024.
std::uint64_t parse_size(std::string_view text, std::uint64_t least, std::uint64_t most);
/// A time is in seconds, or has ms, s, m or h. It is from 1 ms to a year.
std::chrono::milliseconds parse_time(std::string_view text);
/// A DSCP is from 0 to 63, or has a name such as cs3, af31 or ef.
std::uint8_t parse_dscp(std::string_view text);
/// Levels are named as by mount's `sec=`, between colons or commas.
std::vector<rpcrdma::security> parse_levels(std::string_view text);
std::string lower_case(std::string_view text);

/// TRANSPORT and HOST, of which either may be a URL, and the value of --port. They must not contradict each other.
rpcrdma::address parse_target(std::string_view transport, std::string_view host, std::optional<std::uint16_t> port);

/// An IP address written as numbers, perhaps in brackets.
std::string parse_source(std::string_view text);
rpcrdma::address parse_url(std::string_view url);
/// A TCP address to listen at: `HOST:PORT`, `PORT` for loopback, or `:PORT` for everywhere.
rpcrdma::address parse_listener(std::string_view text);

}  // namespace tools
