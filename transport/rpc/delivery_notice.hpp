#pragma once

#include <rpcrdma/error.hpp>

#include <functional>
#include <memory>

namespace rpcrdma::detail {

class mailbox;

/// What request::on_delivery() was given. It goes with the reply, and reports when it is destroyed, so no path can lose
/// it. The report comes in a turn of its own, and never from inside the channel.
class delivery_notice {
public:
    delivery_notice(std::shared_ptr<mailbox> box, std::function<void(std::error_code)> then) noexcept
        : mailbox_{std::move(box)}, then_{std::move(then)} {}
    delivery_notice(const delivery_notice&) = delete;
    delivery_notice& operator=(const delivery_notice&) = delete;
    ~delivery_notice();

    /// Keeps the connection's user data until the report has been made.
    void keep(std::shared_ptr<void> user_data) noexcept { user_data_ = std::move(user_data); }
    /// Only the first outcome counts. With none, the connection was lost.
    void settle(std::error_code outcome) noexcept {
        if (!is_settled_) { outcome_ = outcome; }
        is_settled_ = true;
    }

private:
    std::shared_ptr<mailbox> mailbox_;
    std::function<void(std::error_code)> then_;
    std::shared_ptr<void> user_data_;
    std::error_code outcome_ = errc::connection_lost;
    bool is_settled_ = false;
};

}  // namespace rpcrdma::detail
