#include "server/src/connection_table.hpp"

#include <algorithm>

namespace rpcrdma::detail {
namespace {

constexpr std::size_t max_on_probation = 64;

}  // namespace

connection_table::slot::slot(connection_table& table, std::string host, closer displace)
    : table_{table}, host_{std::move(host)}, displace_{std::move(displace)} {
    const std::lock_guard lock{table_.mutex_};
    is_on_probation_ = table_.count_ >= table_.limit_;
    if (is_on_probation_) {
        const bool has_greedy_host = table_.hosts_.size() < table_.count_;
        const bool may_displace = !table_.guests_.empty() || (has_greedy_host && !table_.hosts_.contains(host_));
        if (!may_displace || table_.count_ - table_.limit_ >= max_on_probation) { return; }
    }
    table_.hosts_[host_].push_back(*this);
    ++table_.count_;
    was_granted_ = true;
}

connection_table::slot::~slot() {
    const std::lock_guard lock{table_.mutex_};
    table_.remove(*this);
}

bool connection_table::slot::settle(bool is_guest) {
    std::unique_lock lock{table_.mutex_};
    if (!hook<by_host>::is_linked()) { return false; }
    closer make_room;
    if (is_on_probation_ && table_.count_ > table_.limit_) {
        slot* const victim = table_.choose_victim(*this, is_guest);
        if (victim == nullptr) { return false; }
        make_room = std::move(victim->displace_);
        table_.remove(*victim);
    }
    is_on_probation_ = false;
    if (is_guest) { table_.guests_.push_back(*this); }
    lock.unlock();
    if (make_room) { make_room(); }
    return true;
}

connection_table::slot* connection_table::choose_victim(const slot& newcomer, bool is_guest) noexcept {
    if (!is_guest && !guests_.empty()) { return &guests_.front(); }
    auto& [name, greediest] =
        *std::ranges::max_element(hosts_, {}, [](const auto& each) { return each.second.size(); });
    if (greediest.size() < 2 || hosts_.find(newcomer.host_)->second.size() > 1) { return nullptr; }
    slot& idlest = *std::ranges::min_element(greediest, {}, [](const slot& each) { return each.last_used_.load(); });
    return !is_guest || idlest.hook<as_guest>::is_linked() ? &idlest : nullptr;
}

void connection_table::remove(slot& held) noexcept {
    if (!held.hook<by_host>::is_linked()) { return; }
    if (held.hook<as_guest>::is_linked()) { guests_.erase(guests_.iterator_to(held)); }
    const auto host = hosts_.find(held.host_);
    host->second.erase(host->second.iterator_to(held));
    if (host->second.empty()) { hosts_.erase(host); }
    --count_;
}

}  // namespace rpcrdma::detail
