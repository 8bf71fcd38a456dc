#pragma once
/// A host with RDMA cards that reach each other, behind the functions of libibverbs and librdmacm. It is for one
/// thread, and one exists at a time. Work is done while it is posted, unless it is held.

#include "tests/stand_in/objects.hpp"

#include <list>
#include <map>
#include <memory>

namespace stand_in {

/// What the next attempts to connect meet. Each happens once.
struct faults {
    std::deque<int> reject_reasons;
    /// The client's QP cannot be made ready.
    bool fails_transition = false;
    /// The handshake's last message is lost.
    bool loses_ready_to_use = false;
    /// rdma_connect() fails with this errno.
    int connect_error = 0;
};

struct tally {
    /// Every command that would enter the kernel, but for reading a completion event.
    std::uint64_t system_calls = 0;
    std::uint64_t registrations = 0;
    std::uint64_t queries = 0;
    std::uint64_t cq_creations = 0;
    std::uint64_t qp_attempts = 0;
    std::size_t locked_bytes = 0;
};

class machine {
public:
    machine();
    machine(const machine&) = delete;
    machine& operator=(const machine&) = delete;
    ~machine();

    static machine& current();

    /// Cards whose addresses differ only in the last byte share a network.
    card& add_card(const profile& rules, const std::string& address);
    void remove(card& gone) const;
    void set_link(card& changed, bool is_up);
    /// As when a bond changes its port.
    void change_address(const card& changed) const;
    /// Fails the QP as the device would by itself, with an asynchronous event.
    void fail(queue_pair& failed, ibv_event_type reason);
    /// Fails the QP's next request.
    void fail_next_request(ibv_wc_status status, std::uint32_t vendor_code) { next_failure = {status, vendor_code}; }
    /// While work is held, nothing that is posted is done.
    void hold(bool holds);

    /// Returns the objects of a type, oldest first.
    template <class Object>
    [[nodiscard]] std::vector<Object*> all() const {
        std::vector<Object*> found;
        for (const auto& [serial, each] : objects_) {
            if (*each.type == typeid(Object)) { found.push_back(static_cast<Object*>(each.held.get())); }
        }
        return found;
    }
    /// Returns the rules that were broken, and what has not been destroyed.
    [[nodiscard]] std::vector<std::string> complaints() const;

    tally counts;
    faults next;
    std::size_t lock_limit = SIZE_MAX;
    /// RDMAV_ALLOW_DISASSOC_DESTROY is set. Otherwise destroying what was on a removed card fails with EIO.
    bool destroys_after_removal = true;

    // The rest is for the stand-in's own functions.

    /// Returns null, with ENOMEM, if the memory cannot be locked.
    template <class Object>
    Object* make(std::size_t locked_bytes = 0) {
        if (locked_bytes > lock_limit - std::min(lock_limit, counts.locked_bytes)) {
            errno = ENOMEM;
            return nullptr;
        }
        counts.locked_bytes += locked_bytes;
        const auto made = std::make_shared<Object>();
        serials_[made.get()] = ++last_serial_;
        objects_[last_serial_] = {made, &typeid(Object), locked_bytes};
        return made.get();
    }
    void destroy(const void* object);
    /// Counts a system call. Returns EIO if the card has gone.
    int command(ibv_context* on);
    /// The same for one that destroys an object.
    int destroying_command(ibv_context* on);
    /// Notes a broken rule unless `holds`, which it returns.
    bool require(bool holds, const std::string& rule);
    device_context* open(card& device);
    std::uint32_t next_number() { return ++last_number_; }

    std::list<card> cards;
    /// By the upper 24 bits of their keys.
    std::map<std::uint32_t, region*> regions;
    std::map<std::uint32_t, window*> windows;
    bool is_holding = false;
    std::optional<std::pair<ibv_wc_status, std::uint32_t>> next_failure;

private:
    struct entry {
        std::shared_ptr<void> held;
        const std::type_info* type = nullptr;
        std::size_t locked_bytes = 0;
    };

    std::map<std::uint64_t, entry> objects_;
    std::map<const void*, std::uint64_t> serials_;
    std::uint64_t last_serial_ = 0;
    std::uint32_t last_number_ = 0;
    std::vector<std::string> violations_;
};

inline machine& host() { return machine::current(); }

// work.cpp
ibv_context_ops operations();
/// Does the QP's work, as far as it can be done now.
void run(queue_pair& qp);
void to_error_state(queue_pair& qp);
void flush(queue_pair& qp);

// verbs.cpp
queue_pair* create_qp(ibv_pd& pd, ibv_qp_init_attr& wanted);
int destroy_qp(queue_pair& qp);
void unbind(window& bound);

// cm.cpp
void tell(cm_id& id, rdma_cm_event_type type, int status = 0);

}  // namespace stand_in
