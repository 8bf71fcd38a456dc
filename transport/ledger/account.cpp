#include "transport/ledger/account.hpp"

namespace rpcrdma::detail {

account::account(std::shared_ptr<ledger> book, const std::string& host) : ledger_{std::move(book)} {
    const std::lock_guard lock{ledger_->mutex_};
    host_ = ledger_->hosts_.try_emplace(host).first;
    ++host_->second.accounts;
    ++ledger_->accounts_;
}

account::~account() {
    const std::lock_guard lock{ledger_->mutex_};
    --ledger_->accounts_;
    --host_->second.accounts;
    if (host_->second.accounts == 0) { ledger_->hosts_.erase(host_); }
}

bool account::has_room(memory_use use, std::size_t more) const noexcept {
    const std::lock_guard lock{ledger_->mutex_};
    return ledger_->has_room(*this, use, more);
}

std::size_t account::working_bytes() const noexcept {
    const std::lock_guard lock{ledger_->mutex_};
    return held_.working();
}

bool account::rebook(memory_use use, std::size_t before, std::size_t after) noexcept {
    const std::lock_guard lock{ledger_->mutex_};
    ledger_->change(*this, use, before, after);
    if (after < before && use != memory_use::receives) { ledger_->on_release(*this); }
    return ledger_->has_room(*this, use, 0);
}

claim::claim(std::shared_ptr<account> of, memory_use use, loop& event_loop, std::function<void()> on_turn) noexcept
    : account_{std::move(of)}, loop_{event_loop}, on_turn_{std::move(on_turn)} {
    waiter_.owner = account_.get();
    waiter_.use = use;
}

claim::~claim() {
    if (!wakeup_) { return; }
    withdraw();
    const std::lock_guard lock{account_->ledger_->mutex_};
    std::erase(account_->claims_, &waiter_);
}

std::optional<charge> claim::take(std::size_t size, std::size_t parked) {
    if (!account_ || size == 0) { return charge{}; }
    ledger& book = *account_->ledger_;
    std::unique_lock lock{book.mutex_};
    if (waiter_.now == stage::idle) {
        waiter_.size = size;
        const bool is_granted = book.grant_at_once(waiter_);
        if (!is_granted) {
            lock.unlock();
            prepare_to_wait();
            lock.lock();
            waiter_.serial = ++book.claims_made_;
        }
    }
    if (waiter_.now == stage::idle) {
        book.park(waiter_, parked);
        book.enqueue(waiter_);
        book.serve_waiters();
    }
    if (waiter_.now != stage::granted) { return std::nullopt; }
    waiter_.now = stage::idle;
    return charge{account_, waiter_.use, size};
}

void claim::set_parked(std::size_t parked) noexcept {
    ledger& book = *account_->ledger_;
    const std::lock_guard lock{book.mutex_};
    if (waiter_.now == stage::idle || waiter_.now == stage::granted || parked == waiter_.parked) { return; }
    book.park(waiter_, parked);
    book.enqueue(waiter_);
    book.serve_waiters();
}

bool claim::await_release(std::size_t size) {
    prepare_to_wait();
    ledger& book = *account_->ledger_;
    const std::lock_guard lock{book.mutex_};
    if (waiter_.now == stage::idle) {
        waiter_.now = stage::short_of_memory;
        waiter_.size = size;
        waiter_.serial = ++book.claims_made_;
        book.short_of_memory_.push_back(waiter_);
        book.serve_waiters();
    }
    // Those who are short of memory too have nothing to give back.
    std::size_t unused = 0;
    for (const ledger::waiter& each : book.short_of_memory_) { unused += each.size; }
    return book.held_.working() > unused;
}

void claim::withdraw() noexcept {
    if (!wakeup_) { return; }
    ledger& book = *account_->ledger_;
    const std::lock_guard lock{book.mutex_};
    if (waiter_.now == stage::idle) { return; }
    if (waiter_.now == stage::granted) { book.change(*account_, waiter_.use, waiter_.size, 0); }
    waiter_.unlink();
    waiter_.now = stage::idle;
    book.park(waiter_, 0);
    book.on_release(*account_);
}

void claim::prepare_to_wait() {
    if (wakeup_) { return; }
    std::unique_ptr<wakeup> made = loop_.make_wakeup(on_turn_);
    const std::lock_guard lock{account_->ledger_->mutex_};
    account_->claims_.push_back(&waiter_);
    wakeup_ = std::move(made);
    waiter_.on_turn = wakeup_.get();
}

}  // namespace rpcrdma::detail
