#pragma once

#include "tests/support/words.hpp"
#include "tools/conform/wire.hpp"
#include "transport/provider/provider.hpp"

namespace rpcrdma::test {

/// One way in which a server goes wrong.
struct flaw {
    /// Changes a message that it sends, and may shorten it.
    std::function<void(words&)> spoil_send = [](words&) {};
    /// Changes any work that it posts.
    std::function<void(detail::work_request&)> spoil_work = [](detail::work_request&) {};
    /// Changes a message that it receives, and its length in bytes.
    std::function<void(std::byte*, std::uint32_t&)> spoil_received = [](std::byte*, std::uint32_t&) {};
    std::function<void(blob&)> spoil_own_private_data = [](blob&) {};
    std::function<void(blob&)> spoil_peer_private_data = [](blob&) {};
};

/// A flaw in each RDMA_ERROR that it sends, in each other header that it sends, or in each message that it receives.
flaw in_errors(const std::function<void(words&)>& spoil);
flaw in_headers(const std::function<void(conform::wire_header&)>& spoil);
flaw in_calls(const std::function<void(words&)>& spoil);

/// Gives the flaw to whatever server listens on it.
std::shared_ptr<detail::provider> make_flawed_device(std::shared_ptr<detail::provider> sound, flaw wrong);

}  // namespace rpcrdma::test
