#pragma once

#include "transport/provider/verbs/event_reader.hpp"
#include "transport/support/log.hpp"

#include <atomic>
#include <map>
#include <mutex>

namespace rpcrdma::detail::verbs {

/// Logs and counts the device events of one client or server. It is safe to use from any thread.
class event_log {
public:
    explicit event_log(log_sink sink) noexcept : sink_{std::move(sink)} {}

    /// For an event of a whole device or port, which each of our loops hears of.
    void add_once(ibv_context& device, const device_event& event) noexcept {
        bool is_new = false;
        ignoring_exceptions([&] {
            const std::lock_guard lock{mutex_};
            std::uint64_t& last = last_serials_[&device];
            is_new = event.serial > last;
            last = std::max(last, event.serial);
        });
        if (is_new) { add(device, event); }
    }

    void add(ibv_context& device, const device_event& event) noexcept {
        ++count_;
        const std::string_view name = ::ibv_get_device_name(device.device);
        const std::string_view what = ::ibv_event_type_str(event.type);
        if (event.port == 0) {
            log(sink_, event.object != nullptr ? log_level::warning : log_level::error, "{}: {}", name, what);
        } else {
            log(sink_, event.type == IBV_EVENT_PORT_ERR ? log_level::warning : log_level::info, "{}, port {}: {}", name,
                event.port, what);
        }
    }

    [[nodiscard]] std::uint64_t count() const noexcept { return count_; }

private:
    log_sink sink_;
    std::atomic<std::uint64_t> count_ = 0;
    std::mutex mutex_;
    std::map<const ibv_context*, std::uint64_t> last_serials_;
};

}  // namespace rpcrdma::detail::verbs
