#pragma once

#include "transport/loop/loop.hpp"

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

namespace rpcrdma::detail {

/// Deals out the slots that `max_connections` allows. When none is free, a guest gives way to any other client, and the
/// host that holds most gives one to a host that holds none. Such a client is let in on probation, and displaces nobody
/// until it has been admitted. It is safe to use from any thread.
class connection_table {
    struct by_host;
    struct as_guest;
    template <class Tag>
    using hook = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>>;

public:
    /// Closes a connection, in a later turn of its loop.
    using closer = std::function<void()>;

    /// Holds a slot for as long as it lives, if it was granted one and has not been displaced.
    class slot : public hook<by_host>, public hook<as_guest> {
    public:
        slot(connection_table& table, std::string host, closer displace);
        slot(const slot&) = delete;
        slot& operator=(const slot&) = delete;
        ~slot();

        [[nodiscard]] bool was_granted() const noexcept { return was_granted_; }
        [[nodiscard]] const std::string& host() const noexcept { return host_; }
        /// Call this once the client has been admitted. Returns false if it cannot stay.
        [[nodiscard]] bool settle(bool is_guest);
        /// Of a host's connections, the one that has been idle longest is displaced.
        void note_use(time_point now) noexcept { last_used_.store(now, std::memory_order_relaxed); }

    private:
        friend class connection_table;

        connection_table& table_;
        std::string host_;
        closer displace_;
        bool was_granted_ = false;
        bool is_on_probation_ = false;
        std::atomic<time_point> last_used_;
    };

    explicit connection_table(std::size_t limit) noexcept : limit_{limit} {}

private:
    template <class Tag>
    using slot_list = boost::intrusive::list<slot, boost::intrusive::base_hook<hook<Tag>>>;

    // The caller of these holds the lock.
    [[nodiscard]] slot* choose_victim(const slot& newcomer, bool is_guest) noexcept;
    void remove(slot& held) noexcept;

    std::size_t limit_;
    std::mutex mutex_;
    std::size_t count_ = 0;
    std::map<std::string, slot_list<by_host>> hosts_;
    slot_list<as_guest> guests_;
};

}  // namespace rpcrdma::detail
