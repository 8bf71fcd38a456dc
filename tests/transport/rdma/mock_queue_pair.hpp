#pragma once

#include "transport/provider/provider.hpp"

#include <rpcrdma/error.hpp>

#include <vector>

namespace rpcrdma::test {

/// A QP that keeps what is posted to it, and completes nothing.
struct mock_queue_pair final : detail::queue_pair {
    std::error_code post(std::span<const detail::work_request> chain) override {
        posted.insert(posted.end(), chain.begin(), chain.end());
        return post_error;
    }
    std::error_code post_receives(std::span<const detail::receive_request> batch) override {
        receives.insert(receives.end(), batch.begin(), batch.end());
        return post_error;
    }
    result<std::uint32_t> register_local(const xdr::bytes& /*memory*/, detail::local_use /*use*/) override {
        if (pins_left == 0) { return errc::memlock_exhausted; }
        --pins_left;
        return lkey;
    }
    [[nodiscard]] const detail::capabilities& caps() const noexcept override { return able; }
    [[nodiscard]] const detail::connection_parameters& parameters() const noexcept override { return agreed; }

    [[nodiscard]] detail::run_limits limits() const noexcept override { return {}; }
    result<detail::remote_mr> register_remote(detail::cursor /*run*/, detail::remote_access /*access*/,
                                              std::uint32_t /*xid*/) override {
        return errc::registration_failed;
    }
    std::error_code deregister(const detail::remote_mr& /*exposed*/) noexcept override { return {}; }
    [[nodiscard]] std::span<const std::byte> peer_private_data() const noexcept override { return {}; }
    result<detail::queue_sizes> create_queues(const detail::queue_sizes& wanted) override { return wanted; }
    std::error_code establish(std::span<const std::byte> /*private_data*/) override { return {}; }
    std::size_t poll(std::span<detail::completion> /*out*/) override { return 0; }
    void arm() override {}
    void disarm() noexcept override {}
    void close() noexcept override {}

    static constexpr std::uint32_t lkey = 77;

    detail::capabilities able;
    detail::connection_parameters agreed;
    std::vector<detail::work_request> posted;
    std::vector<detail::receive_request> receives;
    std::error_code post_error;
    std::size_t pins_left = SIZE_MAX;
};

}  // namespace rpcrdma::test
