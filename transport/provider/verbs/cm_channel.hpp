#pragma once

#include "transport/provider/verbs/handles.hpp"

#include <unordered_map>

namespace rpcrdma::detail::verbs {

/// The one channel on which the connection manager (CM) speaks of all connections of a loop, whatever their devices.
/// Those connections own it together, and it is used from their loop only.
class cm_channel : public std::enable_shared_from_this<cm_channel> {
public:
    class member {
    public:
        /// This may close any connection.
        virtual void on_cm_event(cm_event& event) noexcept = 0;
        /// No more events can be read. This closes nothing.
        virtual void on_cm_failure(std::error_code cause) noexcept = 0;

    protected:
        ~member() = default;
    };

    cm_channel(loop& event_loop, event_channel_handle handle);

    [[nodiscard]] const event_channel_handle& handle() const noexcept { return handle_; }
    [[nodiscard]] bool has_failed() const noexcept { return has_failed_; }
    void join(const rdma_cm_id* id, member& owner) { members_.emplace(id, &owner); }
    void leave(const rdma_cm_id* id) noexcept { members_.erase(id); }

private:
    [[nodiscard]] std::error_code deliver_next();

    event_channel_handle handle_;
    bool has_failed_ = false;
    std::unordered_map<const rdma_cm_id*, member*> members_;
    std::unique_ptr<watch> watch_;
};

}  // namespace rpcrdma::detail::verbs
