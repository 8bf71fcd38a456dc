#pragma once

#include "nfs_tree.hpp"
#include "reply_framing.hpp"

namespace conform::clients {

/// Ends a trial: the client has made many calls, and none that the trial can use.
struct no_occasion {};
/// Ends the examination: the client makes no more calls.
struct client_gone {};

using call_filter = std::function<bool(const call&)>;

/// Serves the first host that connects, one call at a time, and hands a trial the call that it waits for. Nothing is
/// served while a trial holds a call and does not wait for another.
class responder {
public:
    static constexpr std::uint32_t usual_grant = 4;
    /// Below what clients use by themselves, so that each must heed them.
    static constexpr std::uint32_t usual_threshold_kib = 2;

    responder(venue place, std::unique_ptr<detail::listener> listener);
    responder(const responder&) = delete;
    responder& operator=(const responder&) = delete;

    [[nodiscard]] const venue& place() const noexcept { return place_; }
    [[nodiscard]] ledger& findings() noexcept { return findings_; }
    [[nodiscard]] nfs_tree& tree() noexcept { return tree_; }
    /// Empty until one has connected.
    [[nodiscard]] const std::string& client_host() const noexcept { return client_host_; }
    [[nodiscard]] std::size_t messages_taken() const noexcept { return messages_taken_; }

    /// Serves until the client starts its work or fails a check of form, or until `limit` has passed.
    void wait_for_work(duration limit);
    /// Tells the client that the checks are over, and serves until it has closed its connections or has had its time.
    /// A mount that outlived its server would hang whatever touches it.
    void see_off();

    /// Restores the usual grant and thresholds, and renews the calls and the time that await() may spend.
    void begin_trial();
    void set_grant(std::uint32_t grant) noexcept { grant_ = grant; }
    /// For new connections. await() ends those that were told something else.
    void announce(announcement ours) { announcement_ = std::move(ours); }

    /// Answers calls until one suits. Throws `no_occasion` or `client_gone`.
    call await(const call_filter& suits);
    /// The same for a call on `link`. Returns nothing once that has ended.
    std::optional<call> await_on(const connection& link, const call_filter& suits);
    /// Lowers the grant to 1, and waits for work that suits and has its connection's only credit. The next call on
    /// that connection then proves that the client has ended this one.
    call await_sole(const call_filter& suits);
    /// Answers calls until the condition holds. Throws as await() does.
    void serve_until(const condition& done);

    void answer(const call& made, const reply_options& options = {}) const { send_reply(made, grant_, options); }
    void disconnect() noexcept;

private:
    static bool never() noexcept { return false; }

    void admit(std::unique_ptr<detail::connect_request> client);
    [[nodiscard]] bool wait_for_message(duration limit, const condition& give_up = never);
    [[nodiscard]] std::optional<call> take_next();
    std::optional<call> serve(const call_filter& suits, const condition& give_up);

    venue place_;
    ledger findings_;
    nfs_tree tree_;
    announcement announcement_;
    std::uint32_t grant_ = usual_grant;
    std::size_t messages_taken_ = 0;
    std::size_t calls_left_ = 0;
    detail::time_point deadline_;
    std::string client_host_;
    std::vector<std::shared_ptr<connection>> connections_;
    std::unique_ptr<detail::listener> listener_;
};

}  // namespace conform::clients
