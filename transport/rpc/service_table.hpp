#pragma once

#include <rpcrdma/request.hpp>

#include <atomic>
#include <list>

namespace rpcrdma::detail {

/// The handler of each program and version. While the table does not change, it is safe to use from any thread.
class service_table {
public:
    /// Throws std::invalid_argument for an empty handler, or a version that is served already.
    void add(std::uint32_t program, std::uint32_t version, request_handler handler);
    /// Serves whatever add() has not named. Throws std::invalid_argument for an empty handler, or a second.
    void add_others(request_handler handler);
    [[nodiscard]] bool empty() const noexcept { return services_.empty() && !others_; }
    /// Returns null if there is none.
    [[nodiscard]] const request_handler* find(std::uint32_t program, std::uint32_t version) const noexcept {
        for (const service& each : services_) {
            if (each.program == program && each.version == version) { return &each.handler; }
        }
        return others_ ? &others_ : nullptr;
    }
    [[nodiscard]] std::optional<version_range> versions_of(std::uint32_t program) const noexcept;

    /// From now on no handler is started. This is safe from any thread.
    void withdraw() noexcept { withdrawn_.store(true, std::memory_order_relaxed); }
    [[nodiscard]] bool withdrawn() const noexcept { return withdrawn_.load(std::memory_order_relaxed); }

private:
    struct service {
        std::uint32_t program;
        std::uint32_t version;
        request_handler handler;
    };

    std::list<service> services_;  // A client's handler may add another.
    request_handler others_;
    std::atomic<bool> withdrawn_ = false;
};

}  // namespace rpcrdma::detail
