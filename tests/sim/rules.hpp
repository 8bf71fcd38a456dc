#pragma once
/// How the parts of the device report a broken rule. The endpoint catches both kinds, so none reaches its caller.

#include "tests/sim/device_error.hpp"

#include <fmt/core.h>

#include <stdexcept>

namespace rpcrdma::sim {

/// The device's own caller broke the provider's contract.
class violation : public std::logic_error {
public:
    using std::logic_error::logic_error;
};

/// The other end of the connection asked for something that it may not have.
class peer_fault : public std::runtime_error {
public:
    peer_fault(device_errc cause, const std::string& sentence) : std::runtime_error{sentence}, cause_{cause} {}
    [[nodiscard]] device_errc cause() const noexcept { return cause_; }

private:
    device_errc cause_;
};

/// `sentence` goes on from "the client" or "the server".
template <class... Values>
void require(bool kept, fmt::format_string<const Values&...> sentence, const Values&... values) {
    if (!kept) { throw violation{fmt::format(sentence, values...)}; }
}

template <class... Values>
void require_of_peer(bool kept, device_errc cause, fmt::format_string<const Values&...> sentence,
                     const Values&... values) {
    if (!kept) { throw peer_fault{cause, fmt::format(sentence, values...)}; }
}

}  // namespace rpcrdma::sim
