#pragma once

#include "transport/provider/verbs/queues.hpp"
#include "transport/provider/verbs/shared_state.hpp"
#include "transport/support/guard.hpp"

namespace rpcrdma::detail::verbs {

/// A QP on an RDMA device, driven by the events of the connection manager (CM).
/// It never waits for a flush, which on siw may not come: close() destroys the device's objects instead.
class connection final : public queue_pair, cm_channel::member {
public:
    connection(loop& event_loop, observer& events, std::shared_ptr<shared_state> shared, const rail& ends);
    connection(loop& event_loop, observer& events, std::shared_ptr<shared_state> shared, cm_endpoint client,
               cm_event request);
    connection(const connection&) = delete;
    connection& operator=(const connection&) = delete;
    ~connection() override { close(); }

    [[nodiscard]] const capabilities& caps() const noexcept override { return kind_.caps; }
    [[nodiscard]] const connection_parameters& parameters() const noexcept override { return parameters_; }
    [[nodiscard]] std::span<const std::byte> peer_private_data() const noexcept override { return peer_private_data_; }

    [[nodiscard]] result<queue_sizes> create_queues(const queue_sizes& wanted) override;
    [[nodiscard]] std::error_code establish(std::span<const std::byte> private_data) override;

    [[nodiscard]] run_limits limits() const noexcept override { return {.joins = joining::touching}; }
    [[nodiscard]] result<remote_mr> register_remote(cursor run, remote_access access, std::uint32_t xid) override {
        return rkeys_->register_remote(run, access, xid);
    }
    [[nodiscard]] std::error_code deregister(const remote_mr& registered) noexcept override {
        return rkeys_->deregister(registered.index);
    }
    [[nodiscard]] result<std::uint32_t> register_local(const xdr::bytes& memory, local_use use) override;

    [[nodiscard]] std::error_code post(std::span<const work_request> chain) override;
    [[nodiscard]] std::error_code post_receives(std::span<const receive_request> batch) override;
    [[nodiscard]] std::size_t poll(std::span<completion> out) override;
    void arm() override;
    [[nodiscard]] std::span<const std::byte> shared_message(const completion& done) const noexcept override {
        return objects_->work->shared_message(done);
    }
    void disarm() noexcept override;
    [[nodiscard]] bool rest() noexcept override {
        objects_->work->trim();
        return false;
    }
    void close() noexcept override;

private:
    enum class stage : std::uint8_t { resolving, resolved, establishing, open, failed, over };

    /// These are declared in the order in which they are made. A connect that blocks on the helper thread keeps them
    /// alive.
    struct device_objects {
        std::shared_ptr<device_lease> lease;
        cm_endpoint endpoint;
        std::shared_ptr<domain> pd;
        std::unique_ptr<queues> work;
        /// Only the loop touches this. It is null once the connection has closed.
        connection* owner = nullptr;
        int connect_error = 0;
    };

    [[nodiscard]] std::error_code start_connecting(const rail& ends);
    [[nodiscard]] std::error_code take_over();
    void on_pending_event();
    void on_cm_event(cm_event& event) noexcept override;
    void on_cm_failure(std::error_code cause) noexcept override { fail(cause); }
    void follow(cm_event& event);
    void on_connect_returned() noexcept;
    void set_up_device();
    [[nodiscard]] std::error_code open_device();
    [[nodiscard]] std::uint32_t most_reads() const noexcept;
    [[nodiscard]] std::error_code accept(rdma_conn_param& param);
    void check_lease() noexcept;
    void connect_on_helper(const rdma_conn_param& param, std::span<const std::byte> private_data);
    void fail(std::error_code cause) noexcept;

    loop& loop_;
    observer& events_;
    std::shared_ptr<shared_state> shared_;
    role role_;
    stage stage_ = stage::resolving;
    bool armed_ = false;
    bool connect_blocks_ = false;
    bool answered_ = false;
    std::uint8_t peer_read_depth_ = 0;
    std::error_code failure_;
    device_facts facts_;
    device_class kind_;
    connection_parameters parameters_;
    std::vector<std::byte> peer_private_data_;

    /// This must outlive the MRs and MWs below, because destroying the last CM id of a removed device closes it.
    std::shared_ptr<device_objects> objects_;
    std::optional<mr_cache> mrs_;
    std::optional<rkey_table> rkeys_;
    std::shared_ptr<cm_channel> cm_;
    /// The events that have come while the connect blocks.
    std::vector<cm_event> early_events_;
    std::unique_ptr<timer> lease_timer_;
    task pending_event_{[this] { guarded(*this, &connection::on_pending_event, &connection::fail); }};
};

}  // namespace rpcrdma::detail::verbs
