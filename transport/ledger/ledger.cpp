#include "transport/ledger/ledger.hpp"

#include "transport/ledger/account.hpp"

namespace rpcrdma::detail {
namespace {

std::size_t beyond_base(std::size_t receive_bytes) noexcept {
    return receive_bytes - std::min(receive_bytes, base_receive_bytes);
}

}  // namespace

std::size_t ledger::balance::unsent() const noexcept {
    return (*this)[memory_use::reserved] + (*this)[memory_use::replies];
}

std::size_t ledger::balance::working() const noexcept {
    return (*this)[memory_use::read_chunks] + (*this)[memory_use::records] + unsent();
}

bool ledger::host::has_waiters() const noexcept { return !std::ranges::all_of(waiting, &queue::empty); }

ledger::ledger(const ledger_limits& limits) noexcept
    : working_rule_{limits.held_bytes - limits.held_bytes / 4},
      fetched_rule_{limits.fetched_bytes},
      receive_limit_{limits.held_bytes / 4},
      unsent_limit_{limits.unsent_bytes} {}

void ledger::watch(wakeup& alarm) {
    const std::lock_guard lock{mutex_};
    alarms_.push_back(&alarm);
    if (starving_) { alarm.signal(); }
}

void ledger::unwatch(wakeup& alarm) noexcept {
    const std::lock_guard lock{mutex_};
    std::erase(alarms_, &alarm);
}

std::optional<std::uint64_t> ledger::starving() const noexcept {
    const std::lock_guard lock{mutex_};
    return starving_;
}

void ledger::report(snapshot& seen) const {
    const std::lock_guard lock{mutex_};
    seen.memory = {.receives = held_[memory_use::receives],
                   .calls = held_[memory_use::read_chunks] + held_[memory_use::records],
                   .reserved = held_[memory_use::reserved],
                   .replies = held_[memory_use::replies]};
    seen.max_held_bytes = working_rule_.limit() + receive_limit_;
    for (const auto& [name, each] : hosts_) {
        seen.hosts.push_back({.host = name, .held_bytes = each.held.working() + each.held[memory_use::receives]});
    }
}

/// Books the change of one amount of the account's.
void ledger::change(account& of, memory_use use, std::size_t before, std::size_t after) noexcept {
    for (balance* each : {&of.held_, &of.host_->second.held, &held_}) {
        (*each)[use] += after - before;
        if (use == memory_use::receives) { each->extra_receives += beyond_base(after) - beyond_base(before); }
    }
}

void ledger::park(waiter& holder, std::size_t bytes) noexcept {
    for (balance* each : {&holder.owner->held_, &holder.owner->host_->second.held, &held_}) {
        each->parked += bytes - holder.parked;
    }
    holder.parked = bytes;
}

bool ledger::has_room(const account& of, memory_use use, std::size_t more) const noexcept {
    const balance& of_host = of.host_->second.held;
    if (use == memory_use::receives) {
        const std::size_t free = receive_limit_ - std::min(held_.extra_receives, receive_limit_);
        return of.held_[use] + more <= base_receive_bytes || of_host.extra_receives + more <= free;
    }
    return working_rule_.judge({held_.working(), of_host.working(), of.held_.working()}, more) == verdict::granted;
}

bool ledger::is_capped(const waiter& asking) const noexcept {
    const balance& own = asking.owner->held_;
    const bool can_shrink = own.unsent() > 0 && own.working() > own.parked;
    return asking.use == memory_use::reserved && can_shrink && own.unsent() + asking.size > unsent_limit_;
}

ledger::verdicts ledger::judge(const waiter& asking, const verdicts& ahead) const noexcept {
    const balance& own = asking.owner->held_;
    const balance& of_host = asking.owner->host_->second.held;
    verdicts found;
    found.working =
        working_rule_.judge({held_.working(), of_host.working(), own.working()}, asking.size, ahead.working);
    // Those who hold some and wait for more would wait for each other for ever, so one at a time goes ahead.
    const bool is_all_parked = held_.working() == held_.parked;
    const bool is_host_parked = of_host.working() == of_host.parked;
    if (found.working != verdict::granted && asking.parked > 0 && (is_all_parked || is_host_parked)) {
        found.working = is_all_parked ? verdict::granted
                                      : working_rule_.judge({.server = held_.working()}, asking.size, ahead.working);
    }
    if (constexpr memory_use chunks = memory_use::read_chunks; asking.use == chunks) {
        found.fetched = fetched_rule_.judge({held_[chunks], of_host[chunks], own[chunks]}, asking.size, ahead.fetched);
    }
    return found;
}

bool ledger::grant_at_once(waiter& asking) noexcept {
    if (!turns_.empty() || !short_of_memory_.empty() || is_capped(asking)) { return false; }
    const verdicts found = judge(asking, {});
    if (std::max(found.working, found.fetched) != verdict::granted) { return false; }
    grant(asking);
    return true;
}

void ledger::grant(waiter& asking) noexcept {
    asking.unlink();
    asking.now = waiter::stage::granted;
    park(asking, 0);
    change(*asking.owner, asking.use, 0, asking.size);
}

/// Puts a claim where it belongs now. It keeps its place if that has not changed.
void ledger::enqueue(waiter& asking) noexcept {
    if (is_capped(asking)) {
        asking.unlink();
        asking.now = waiter::stage::capped;
        return;
    }
    const balance& own = asking.owner->held_;
    const bool goes_alone = working_rule_.exceeds_any_share(asking.size) ||
                            (asking.use == memory_use::read_chunks && fetched_rule_.exceeds_any_share(asking.size));
    // A claim that must go alone is not to be passed by its host's small ones for ever.
    const std::size_t rank_by_holdings = working_rule_.is_modest(own.working(), asking.size) || goes_alone ? 1 : 2;
    const std::size_t rank = asking.parked > 0 ? 0 : rank_by_holdings;
    if (asking.now == waiter::stage::queued && rank >= asking.rank) { return; }

    host& from = asking.owner->host_->second;
    asking.unlink();
    asking.now = waiter::stage::queued;
    asking.rank = rank;
    from.waiting[rank].push_back(asking);
    if (!from.is_linked()) { turns_.push_back(from); }
}

void ledger::on_release(account& by) noexcept {
    for (waiter* each : by.claims_) {
        if (each->now == waiter::stage::queued || each->now == waiter::stage::capped) { enqueue(*each); }
    }
    if (!short_of_memory_.empty()) { short_of_memory_.front().on_turn->signal(); }
    serve_waiters();
}

/// Gives each host one claim in turn, for as long as any can be granted.
void ledger::serve_waiters() noexcept {
    verdicts ahead;
    std::optional<std::uint64_t> starved;
    if (!short_of_memory_.empty()) {
        const waiter& first = short_of_memory_.front();
        const std::size_t besides = first.owner->host_->second.held.working() - first.size;
        ahead.fetched = first.size <= assured_bytes ? verdict::starved : verdict::too_large;
        if (working_rule_.is_modest(besides, first.size)) { starved = first.serial; }
    }
    for (auto next = turns_.begin(); next != turns_.end();) {
        if (ahead.working == verdict::starved && held_.working() != held_.parked) { break; }
        host& asking = *next;
        const bool is_served = serve_one(asking, ahead, starved);
        const bool is_last = std::next(next) == turns_.end();
        if (is_served && is_last && asking.has_waiters()) { continue; }
        ++next;
        if (is_served || !asking.has_waiters()) { asking.unlink(); }
        if (is_served && asking.has_waiters()) { turns_.push_back(asking); }
    }

    if (starved && !starving_) { std::ranges::for_each(alarms_, &wakeup::signal); }
    starving_ = starved;
}

/// Returns whether it has granted one of the host's claims. If not, it notes how they hold up those of later hosts.
bool ledger::serve_one(host& next, verdicts& ahead, std::optional<std::uint64_t>& starved) noexcept {
    for (queue& rank : next.waiting) {
        if (rank.empty()) { continue; }
        waiter& first = rank.front();
        const verdicts found = judge(first, ahead);
        const verdict worst = std::max(found.working, found.fetched);
        if (worst == verdict::granted) {
            grant(first);
            first.on_turn->signal();
            return true;
        }
        if (worst == verdict::starved && !starved) { starved = first.serial; }
        ahead = {std::max(ahead.working, found.working), std::max(ahead.fetched, found.fetched)};
    }
    return false;
}

}  // namespace rpcrdma::detail
