#pragma once
/// The caller's side of RPC, on any transport: slots, the backlog, XIDs, deadlines and resending. Linux's counterpart
/// is xprt.c. rdma/rdma_requester has the part that is particular to RDMA.
///
/// Owns: a slot for each call, from start_call() until its completion runs. It outlives the channels that it sends on.
/// Invariant: whatever frees a credit sends the first waiting call before anything else, so no wake-up is lost.
/// Ends: each call completes exactly once, and never inside the function that starts it. A call whose channel closes
/// goes back to the backlog if it may be sent again.

#include "transport/rpc/call_sealer.hpp"
#include "transport/rpc/channel.hpp"
#include "transport/rpc/deadline_queue.hpp"

#include <boost/intrusive/list.hpp>

namespace rpcrdma::detail {

/// What a call that is sealed keeps between its transmissions.
struct sealed_call {
    std::shared_ptr<call_sealer> sealer;
    call_target target;
    std::optional<xdr::buffer> arguments = {};
    std::unique_ptr<call_sealer::transmission> sent = {};
    std::uint32_t renewals = 0;
};

/// All that one call needs from its start to its completion. It is used again, so a warm call allocates nothing.
struct call_slot : outgoing_call,
                   deadline_queue::entry,
                   boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
    /// A call that is waiting or sent has a deadline in the queue. One that is waiting or refused is in that list.
    enum class state : std::uint8_t { unused, waiting, sent, refused };

    using outgoing_call::outgoing_call;

    state now = state::unused;
    bool own_xid = false;
    bool resend = false;
    /// The call was lost with a connection after it had left.
    bool may_have_run = false;
    std::uint32_t sends = 0;
    call_channel* channel = nullptr;
    std::uint32_t reply_header_bytes = 0;
    std::error_code refusal;
    std::optional<std::chrono::milliseconds> own_timeout;
    std::byte* xid_word = nullptr;
    boost::container::small_vector<xdr::bytes, 1> into;
    /// The completion is built in `completion_room`, which the slot keeps for its next call.
    call_completion* completion = nullptr;
    std::vector<std::byte> completion_room;
    std::unique_ptr<sealed_call> sealed;
};

struct requester_settings {
    std::uint32_t program = 0;
    std::uint32_t version = 0;
    opaque_auth credential;
    std::chrono::milliseconds timeout{};
    std::size_t max_calls = 0;
    std::size_t max_message_bytes = 0;
    /// How many channels the requester would like to have.
    std::size_t channels = 1;
    std::uint32_t max_sends = 1;
};

class requester final : call_channel::caller {
public:
    /// `on_need` hears that a call has started while there are fewer channels than wanted.
    requester(loop& event_loop, xdr::pool scratch, requester_settings settings, std::function<void()> on_need);
    requester(const requester&) = delete;
    requester& operator=(const requester&) = delete;
    ~requester();

    /// Has `sealer` protect each later call that names no credential. The others pass those that wait for it.
    void seal_with(std::shared_ptr<call_sealer> sealer) noexcept { sealer_ = std::move(sealer); }
    /// Runs `start`, which starts a call of the sealer's own. That is let in beyond the limits, since others wait for
    /// it.
    void for_sealer(const std::function<void()>& start);
    /// Sends the calls that wait, as far as they can go.
    void send_waiting() noexcept;

    void attach(call_channel& open) noexcept;
    /// Call this once the channel has ended its calls.
    void detach(call_channel& closed) noexcept;
    /// Makes a NULL call on that channel, if it has room.
    void probe(call_channel& open, std::chrono::milliseconds timeout, std::function<void(std::error_code)> on_done);
    [[nodiscard]] std::size_t wanted_channels() const noexcept { return settings_.channels; }
    [[nodiscard]] bool has_waiting() const noexcept { return !waiting_.empty(); }
    [[nodiscard]] bool has_open_calls() const noexcept { return !deadlines_.empty(); }
    /// Ends the calls that are waiting now, in a later turn.
    void refuse_waiting(std::error_code cause) noexcept;
    /// Ends the calls that are waiting, and refuses every later one.
    void close() noexcept;
    /// Completes the refused calls now. The caller must be in a turn of its own.
    void complete_refused() noexcept;
    /// Refuses later calls, and runs `then` when the others have ended.
    void drain(task& then) noexcept;
    /// Destroys the completions without a word, for a loop that will never run again. There is no channel.
    void discard() noexcept;

private:
    friend class call_draft;
    friend struct call_canceller;
    using slot_list = boost::intrusive::list<call_slot>;

    [[nodiscard]] call_slot& take_slot();
    [[nodiscard]] call_target target_of(std::uint32_t procedure, const call_options& options) const noexcept {
        return {options.program.value_or(settings_.program), options.version.value_or(settings_.version), procedure};
    }
    void draft(call_slot& call, std::uint32_t procedure, const call_options& options) const;
    void draft_sealed(call_slot& call, std::uint32_t procedure, const call_options& options) const;
    void start(call_slot& call, const reply_bound& bound) noexcept;
    [[nodiscard]] std::error_code check(const call_slot& call) const noexcept;
    void enqueue(call_slot& call) noexcept;
    void after_failed_start(call_slot& call, std::error_code error) noexcept;
    void add_to_backlog(call_slot& call) noexcept;
    void note_wait() noexcept;
    void recover_credits() noexcept;
    void watch_deadline(call_slot& call) noexcept;

    void on_ended(outgoing_call& call, call_outcome& outcome) noexcept override;
    void on_room() noexcept override { send_waiting(); }
    [[nodiscard]] bool goes_on_after(call_slot& call, std::error_code error) noexcept;
    [[nodiscard]] call_channel* least_loaded() const noexcept;
    [[nodiscard]] std::error_code send(call_slot& call, call_channel& on) noexcept;
    [[nodiscard]] std::error_code seal(call_slot& call) const noexcept;
    [[nodiscard]] bool open_sealed(call_slot& call, call_outcome& outcome) noexcept;
    [[nodiscard]] bool take_back(call_slot& call, std::error_code ending) noexcept;
    void give_up(call_slot& call, std::error_code cause) noexcept;
    void on_timer();
    void refuse(call_slot& call, std::error_code cause) noexcept;
    void complete(call_slot& call, call_outcome& outcome) noexcept;
    void unlist(call_slot& call) noexcept;
    void free(call_slot& call) noexcept;
    void set_timer() noexcept;
    void rest_timer() noexcept;

    loop& loop_;
    xdr::pool scratch_;
    requester_settings settings_;
    std::function<void()> on_need_;
    std::vector<call_channel*> channels_;
    /// While it is set, the call that starts goes there or nowhere.
    call_channel* probed_ = nullptr;
    std::shared_ptr<call_sealer> sealer_;
    bool is_for_sealer_ = false;
    bool closed_ = false;
    task* on_drained_ = nullptr;
    bool has_attached_ = false;
    std::uint32_t next_xid_ = 0;
    slot_list free_;
    slot_list waiting_;
    slot_list refused_;
    deadline_queue deadlines_;
    /// The timer is not moved when a call ends, so it often fires for nothing.
    time_point timer_due_ = time_point::max();
    std::unique_ptr<timer> timer_;
    task stamp_{[this] {
        deadlines_.stamp(loop_.now() + settings_.timeout);
        set_timer();
    }};
    task complete_refused_{[this] { complete_refused(); }};
};

}  // namespace rpcrdma::detail
