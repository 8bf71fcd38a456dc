#pragma once

#include "ping_service.hpp"
#include "report.hpp"

#include <rpcrdma/client.hpp>

#include <boost/asio/io_context.hpp>

#include <atomic>

namespace rpcping {

/// One thread's connection and calls. It stops at its first failure.
class worker {
public:
    explicit worker(const call_settings& settings);

    /// Returns when the last call has ended.
    [[nodiscard]] outcome run();
    /// These three are safe from any thread. Calls that stop() cuts short count for nothing.
    void stop();
    /// Makes run() return at once, and needs no memory to do so.
    void abandon() noexcept { io_.stop(); }
    [[nodiscard]] std::uint64_t calls_answered() const noexcept { return answered_.load(std::memory_order_relaxed); }

private:
    using clock = std::chrono::steady_clock;

    template <class Step>
    void or_give_up(Step step) noexcept;
    void on_connected(std::error_code error);
    void start_call(clock::time_point now);
    template <class Arguments, class Results>
    void call(const rpcrdma::procedure<Arguments, Results>& called, Arguments arguments, std::uint32_t serial,
              clock::time_point start);
    void on_ended(clock::time_point start, std::optional<failure> failed);
    void note_failure(failure failed);

    /// Each returns what is wrong with the results of that call, if anything.
    template <class Blob>
    [[nodiscard]] std::optional<failure> check(const Blob& echoed, std::uint32_t serial) const;
    [[nodiscard]] std::optional<failure> check(const rpcrdma::xdr::none& nothing, std::uint32_t serial) const;
    [[nodiscard]] std::optional<failure> check(const rpcrdma::xdr::eligible<>& data, std::uint32_t serial) const;
    [[nodiscard]] std::optional<failure> check(const ping::write_result& written, std::uint32_t serial) const;
    [[nodiscard]] std::optional<failure> check_data(const rpcrdma::xdr::bytes& data, std::uint32_t serial) const;
    [[nodiscard]] std::uint32_t offset_of(std::uint32_t serial) const noexcept;

    const call_settings& settings_;
    pattern pattern_;
    boost::asio::io_context io_{1};
    rpcrdma::client client_;
    outcome seen_;
    std::uint64_t started_ = 0;
    std::uint32_t under_way_ = 0;
    bool stopped_ = false;
    std::exception_ptr thrown_;
    std::atomic<std::uint64_t> answered_ = 0;
};

}  // namespace rpcping
