#pragma once
/// A poll group: what the QPs of one loop and device share, so that a connection has no descriptor and no CQ of its
/// own. SPDK's NVMe-oF target has the same under this name.
///
/// Owns: the completion channel, the CQs, the SRQ if there is one, a reader of the device's events, and the scratch
/// memory for posting. Invariant: each completion goes to the member whose tag is in its wr_id. A device may give a new
/// QP the number of one that has just gone, but no tag is used again, so what a closed QP has left behind reaches
/// nobody. While any member waits, every CQ is armed, or is about to be polled by a member that is awake. Ends: with
/// its last member, on their loop.

#include "transport/provider/verbs/event_log.hpp"
#include "transport/provider/verbs/shared_cq.hpp"
#include "transport/provider/verbs/shared_receive_queue.hpp"

#include <unordered_map>

namespace rpcrdma::detail::verbs {

class poll_group {
public:
    class member {
    public:
        /// These two only take note. The wr_id's tag has been taken off.
        virtual void on_completion(const ibv_wc& done, bool is_shared_receive) noexcept = 0;
        virtual void on_failure(std::error_code cause) noexcept = 0;
        [[nodiscard]] virtual const ibv_qp* qp() const noexcept = 0;
        /// Returns the task that is to run now that something has come, or null if the member is not waiting.
        [[nodiscard]] virtual task* wake() noexcept = 0;

    protected:
        ~member() = default;
    };

    /// A member's place in the group.
    struct seat {
        /// The upper half of its wr_ids.
        std::uint64_t tag = 0;
        std::shared_ptr<shared_cq> cq;
        std::uint32_t room = 0;
        std::optional<std::uint32_t> qp_number = {};
    };

    struct post_scratch {
        std::vector<ibv_send_wr> sends;
        std::vector<ibv_recv_wr> receives;
        std::vector<ibv_sge> sges;
    };

    static result<std::shared_ptr<poll_group>> create(loop& event_loop, ibv_context& device,
                                                      std::uint32_t max_completions, unsigned vector);

    poll_group(loop& event_loop, std::shared_ptr<ibv_comp_channel> channel, std::uint32_t max_completions,
               unsigned vector);

    /// From now on an event that is fatal to a QP fails its member.
    [[nodiscard]] std::error_code read_events(std::shared_ptr<event_log> log);
    /// Call this when work has been flushed, since only an event tells why.
    void look_for_cause() noexcept {
        if (events_) { events_->read(); }
    }

    /// Makes the SRQ on first use. Call it before join(), and with the same arguments for every member.
    [[nodiscard]] result<std::shared_ptr<shared_receive_queue>>
    receives(const std::shared_ptr<domain>& pd, std::uint32_t depth, std::uint32_t buffer_bytes);
    /// Finds room for that many completions.
    [[nodiscard]] result<seat> join(member& joining, std::uint32_t completions);
    /// Only the QP's number tells whose a shared Receive is.
    void route_shared_receives(seat& of, std::uint32_t qp_number);
    /// The member's QP has stopped.
    void leave(const seat& given_up) noexcept;

    /// Hands out a batch of what has completed in that CQ, or all of it.
    void poll(shared_cq& own, bool takes_all) noexcept;
    /// Sees to it that the next completion wakes its member.
    void arm() noexcept;
    /// While a member keeps polling, it does so for all, and no CQ is armed.
    void on_polling(bool starts) noexcept { pollers_ += starts ? 1 : -1; }

    [[nodiscard]] post_scratch& scratch() noexcept { return scratch_; }
    /// If not, later connections get a new group.
    [[nodiscard]] bool takes_members() const noexcept {
        return !has_failed_ && !(receives_ && receives_->is_worn_out());
    }

private:
    [[nodiscard]] result<std::shared_ptr<shared_cq>> add_cq(std::uint32_t completions);
    void await_event() noexcept;
    void on_event() noexcept;
    /// Returns whether it has left the CQ empty.
    bool drain(shared_cq& from, std::size_t most) noexcept;
    void drain_batch(shared_cq& from) noexcept;
    void route(ibv_wc& done) noexcept;
    void wake(member& waiting) noexcept;
    void on_device_event(event_log& log, const device_event& event) noexcept;
    void fail_all(std::error_code cause) noexcept;

    loop& loop_;
    std::shared_ptr<ibv_comp_channel> channel_;
    std::uint32_t max_completions_;
    unsigned vector_;
    std::shared_ptr<shared_receive_queue> receives_;
    std::vector<std::shared_ptr<shared_cq>> cqs_;
    std::uint32_t last_tag_ = 0;
    std::unordered_map<std::uint32_t, member*> by_tag_;
    std::unordered_map<std::uint32_t, member*> by_qp_number_;
    int pollers_ = 0;
    bool has_failed_ = false;
    /// Inside on_event(), members are woken in the same turn, and this counts them.
    std::optional<std::size_t> woken_by_event_;
    post_scratch scratch_;
    task drain_more_;
    std::unique_ptr<watch> watch_;
    std::unique_ptr<event_reader> events_;
};

}  // namespace rpcrdma::detail::verbs
