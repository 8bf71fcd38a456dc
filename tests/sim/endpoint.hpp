#pragma once

#include "tests/sim/lkey_table.hpp"
#include "tests/sim/rkey_table.hpp"
#include "tests/sim/rules.hpp"
#include "tests/sim/work_queues.hpp"

namespace rpcrdma::sim {

/// One end of a simulated connection. endpoint.cpp holds its life and its calls to the observer, and
/// endpoint_work.cpp what it does with memory and posted work.
///
/// What it may not know yet, by the steps of provider.hpp, reads as blank.
class endpoint final : public detail::queue_pair {
public:
    /// Makes a client's end.
    endpoint(std::shared_ptr<network> shared, device_profile profile, const detail::socket_address& server);
    /// Makes the server's end for a client whose request has arrived.
    endpoint(std::shared_ptr<network> shared, device_profile profile, endpoint& client);
    endpoint(const endpoint&) = delete;
    endpoint& operator=(const endpoint&) = delete;
    ~endpoint() override;

    /// Hands the endpoint to its owner. Until then it holds back its events.
    void attach(detail::loop& event_loop, observer& events);
    /// Stops all work at this end, and tells the observer. The peer is not told.
    void fail(std::error_code cause);
    [[nodiscard]] const detail::socket_address& remote() const noexcept { return link_.remote; }
    [[nodiscard]] const std::string& client_host() const noexcept { return client_host_; }

    [[nodiscard]] const detail::capabilities& caps() const noexcept override;
    [[nodiscard]] const detail::connection_parameters& parameters() const noexcept override;
    [[nodiscard]] std::span<const std::byte> peer_private_data() const noexcept override;
    [[nodiscard]] result<detail::queue_sizes> create_queues(const detail::queue_sizes& wanted) override;
    [[nodiscard]] std::error_code establish(std::span<const std::byte> private_data) override;
    void arm() override;
    void disarm() noexcept override { armed_ = false; }
    void close() noexcept override;

    [[nodiscard]] detail::run_limits limits() const noexcept override { return profile_.limits; }
    [[nodiscard]] result<detail::remote_mr> register_remote(detail::cursor run, detail::remote_access access,
                                                            std::uint32_t xid) override;
    [[nodiscard]] std::error_code deregister(const detail::remote_mr& exposed) noexcept override;
    [[nodiscard]] result<std::uint32_t> register_local(const xdr::bytes& memory, detail::local_use use) override;
    [[nodiscard]] std::error_code post(std::span<const detail::work_request> chain) override;
    [[nodiscard]] std::error_code post_receives(std::span<const detail::receive_request> batch) override;
    [[nodiscard]] std::size_t poll(std::span<detail::completion> out) override;
    [[nodiscard]] std::span<const std::byte> shared_message(const detail::completion& done) const noexcept override {
        return queues_->shared_message(done.id);
    }

private:
    using blob = std::vector<std::byte>;

    /// How far the caller has come, by what it has called and been told.
    enum class stage : std::uint8_t { resolving, resolved, queues_made, establishing, established };

    struct posted {
        detail::work_request request;
        /// The bytes that it moves, from when the device has fetched them.
        blob payload;
    };

    endpoint(std::shared_ptr<network> shared, device_profile profile, role side);

    /// Runs `action`, which returns an error code or a result, and turns a violation into its error.
    template <class Action>
    auto guarded(const Action& action) -> decltype(action()) {
        try {
            return action();
        } catch (const violation& broken) { return report(broken); }
    }
    std::error_code report(const violation& broken);
    void report(const peer_fault& caused);
    void require_stage(stage needed, const char* function) const;
    [[nodiscard]] std::error_code injected(step at) noexcept { return network_->faults.strike(at, side_); }
    [[nodiscard]] bool alive() const noexcept { return !closed_ && !failure_; }
    /// Returns null unless both ends are alive.
    [[nodiscard]] endpoint* live_peer() const noexcept;
    void tell_peer(std::function<void(endpoint&)> news);
    void hang_up(std::error_code cause);

    void request_connection();
    void meet(const endpoint& peer);
    void on_accepted();
    void on_connected();

    void wake();
    void notify();
    void call_observer();
    [[nodiscard]] bool has_completions() const noexcept;

    template <class Request>
    [[nodiscard]] std::error_code accept_all(std::span<const Request> requests, step at);
    void accept(const detail::work_request& request);
    void accept(const detail::receive_request& request);
    void check_pieces(const detail::work_request& request) const;
    void carry_out_next();
    void move_bytes(posted& work, endpoint& peer);
    void receive(std::span<const std::byte> message, std::optional<std::uint32_t> invalidated);
    void complete_next();
    [[nodiscard]] detail::duration completion_delay(detail::opcode operation) const noexcept;

    std::shared_ptr<network> network_;
    device_profile profile_;
    role side_;
    network::endpoint_id id_;
    network::endpoint_id peer_id_ = 0;
    detail::connection_parameters link_;
    std::string client_host_;
    detail::duration return_latency_{};
    blob own_private_data_;
    blob peer_private_data_;

    stage stage_ = stage::resolving;
    bool connected_ = false;
    bool closed_ = false;
    /// A post has returned an error, after which the caller may only close.
    bool post_failed_ = false;
    std::error_code failure_;

    detail::loop* loop_ = nullptr;
    observer* observer_ = nullptr;
    std::unique_ptr<detail::timer> notifier_;
    bool armed_ = false;
    bool failure_told_ = false;
    bool in_callback_ = false;

    lkey_table lkeys_{*network_, profile_.capabilities};
    rkey_table rkeys_{*network_, profile_, side_};
    std::optional<work_queues> queues_;
    /// Work passes through both in order, so neither of the two times goes back.
    std::deque<posted> awaiting_effect_;
    std::deque<posted> awaiting_completion_;
    detail::time_point last_effect_;
    detail::time_point last_completion_;
};

}  // namespace rpcrdma::sim
