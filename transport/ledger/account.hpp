#pragma once
/// One connection's entries in the ledger. Memory that can wait is claimed first, and is then a `charge`. Memory that
/// cannot wait is booked as a `level`. A client has no ledger: with a null account every claim is granted at once.

#include "transport/ledger/ledger.hpp"

#include <utility>

namespace rpcrdma::detail {

/// It is owned by shared pointer, and is safe to use from any thread.
class account {
public:
    account(std::shared_ptr<ledger> book, const std::string& host);
    account(const account&) = delete;
    account& operator=(const account&) = delete;
    ~account();

    [[nodiscard]] bool is_one_of_few() const noexcept {
        return ledger_->accounts_.load(std::memory_order_relaxed) <= few_connections;
    }
    /// Whether so much more would be within the connection's share.
    [[nodiscard]] bool has_room(memory_use use, std::size_t more) const noexcept;
    /// Returns what is held for the connection's calls and replies.
    [[nodiscard]] std::size_t working_bytes() const noexcept;

private:
    friend class ledger;
    friend class charge;
    friend class claim;
    friend class level;

    /// Returns whether the connection is within its share afterwards.
    bool rebook(memory_use use, std::size_t before, std::size_t after) noexcept;

    std::shared_ptr<ledger> ledger_;
    // The ledger's lock guards the rest.
    ledger::host_table::iterator host_;
    ledger::balance held_;
    std::vector<ledger::waiter*> claims_;
};

/// Bytes that have been granted, and that go back when this ends, on any thread.
class charge {
public:
    charge() noexcept = default;
    charge(charge&& other) noexcept
        : account_{std::move(other.account_)}, use_{other.use_}, bytes_{std::exchange(other.bytes_, 0)} {}
    charge& operator=(charge other) noexcept {
        std::swap(account_, other.account_);
        std::swap(use_, other.use_);
        std::swap(bytes_, other.bytes_);
        return *this;
    }
    ~charge() {
        if (bytes_ > 0) { account_->rebook(use_, bytes_, 0); }
    }

    [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
    /// Takes over a charge of the same account and use.
    void add(charge more) noexcept {
        if (more.bytes_ == 0) { return; }
        more.bytes_ += std::exchange(bytes_, 0);
        *this = std::move(more);
    }

private:
    friend class claim;

    charge(std::shared_ptr<account> of, memory_use use, std::size_t bytes) noexcept
        : account_{std::move(of)}, use_{use}, bytes_{bytes} {}

    std::shared_ptr<account> account_;
    memory_use use_ = memory_use::records;
    std::size_t bytes_ = 0;
};

/// Asks for memory of one use, one amount at a time. It lives on a loop.
class claim {
public:
    /// `on_turn` runs when asking again may succeed. It does not throw.
    claim(std::shared_ptr<account> of, memory_use use, loop& event_loop, std::function<void()> on_turn) noexcept;
    claim(const claim&) = delete;
    claim& operator=(const claim&) = delete;
    ~claim();

    /// Returns nothing if the claim has to wait. The caller then asks for the same `size` until it gets it.
    /// `parked` is what the caller has been charged already, and cannot give back before this is granted.
    [[nodiscard]] std::optional<charge> take(std::size_t size, std::size_t parked = 0);
    /// Changes that amount for a claim that waits.
    void set_parked(std::size_t parked) noexcept;
    /// For a caller who has its charge, but whom the system or the device refuses the memory. Until withdraw(), later
    /// fetches wait, and each release is a turn. Returns whether anything but `size` is held, and so may come back.
    bool await_release(std::size_t size);
    void withdraw() noexcept;

private:
    using stage = ledger::waiter::stage;

    void prepare_to_wait();

    std::shared_ptr<account> account_;
    loop& loop_;
    std::function<void()> on_turn_;
    std::unique_ptr<wakeup> wakeup_;
    ledger::waiter waiter_;
};

/// Memory that the connection holds whether or not there is room. It is booked in whole steps, so that small changes
/// cost one comparison. It lives on a loop.
class level {
public:
    static constexpr std::size_t step_bytes = 32 * 1024;

    level(std::shared_ptr<account> of, memory_use use) noexcept : account_{std::move(of)}, use_{use} {}
    level(const level&) = delete;
    level& operator=(const level&) = delete;
    ~level() { set(0); }

    void set(std::size_t bytes) noexcept {
        const std::size_t booked = bytes / step_bytes * step_bytes;
        if (booked == booked_ || !account_) [[likely]] { return; }
        const bool has_room = account_->rebook(use_, std::exchange(booked_, booked), booked);
        is_over_share_ = !has_room && booked > 0;
    }
    /// Whether the connection was over its share at the last change. It is not once the level has gone.
    [[nodiscard]] bool is_over_share() const noexcept { return is_over_share_; }

private:
    std::shared_ptr<account> account_;
    memory_use use_;
    bool is_over_share_ = false;
    std::size_t booked_ = 0;
};

}  // namespace rpcrdma::detail
