#pragma once

#include "ping_service.hpp"
#include "worker.hpp"

namespace rpcping {

/// Calls the ping program, or any procedure that takes no arguments.
class ping_worker final : public worker {
public:
    explicit ping_worker(const call_settings& settings);

private:
    void start_call(std::uint32_t serial, clock::time_point now) override;

    /// Each returns what is wrong with the results of that call, if anything.
    template <class Blob>
    [[nodiscard]] std::optional<failure> check(const Blob& echoed, std::uint32_t serial) const;
    [[nodiscard]] std::optional<failure> check(const rpcrdma::xdr::none& nothing, std::uint32_t serial) const;
    [[nodiscard]] std::optional<failure> check(const rpcrdma::xdr::eligible<>& data, std::uint32_t serial) const;
    [[nodiscard]] std::optional<failure> check(const ping::write_result& written, std::uint32_t serial) const;
    [[nodiscard]] std::optional<failure> check_data(const rpcrdma::xdr::bytes& data, std::uint32_t serial) const;
    [[nodiscard]] std::uint32_t offset_of(std::uint32_t serial) const noexcept;

    pattern pattern_;
};

}  // namespace rpcping
