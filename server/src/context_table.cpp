#include "server/src/context_table.hpp"

#include <unistd.h>

#include <algorithm>
#include <unordered_map>

namespace rpcrdma::detail {

xdr::bytes context_table::add(std::shared_ptr<entry> made) {
    key handle{};
    if (::getentropy(handle.data(), handle.size()) != 0) { throw std::system_error{errno, std::system_category()}; }
    const std::lock_guard lock{mutex_};
    if (entries_.size() == max_contexts_) { make_room(made->last_use); }
    entries_.emplace(handle, std::move(made));
    return xdr::bytes::copy_of(handle);
}

std::shared_ptr<context_table::entry> context_table::find(gss::octets handle) {
    const std::lock_guard lock{mutex_};
    const auto found = entries_.find(key_of(handle));
    return found != entries_.end() ? found->second : nullptr;
}

void context_table::erase(gss::octets handle) {
    const std::lock_guard lock{mutex_};
    entries_.erase(key_of(handle));
}

bool context_table::admit(entry& used, std::uint32_t sequence, time_point now) {
    const std::lock_guard lock{mutex_};
    const bool is_new = used.window.admit(sequence);
    if (is_new) { used.last_use = now; }
    return is_new;
}

context_table::key context_table::key_of(gss::octets handle) noexcept {
    key copy{};
    if (handle.size() == copy.size()) { std::ranges::copy(handle, copy.begin()); }
    return copy;
}

void context_table::make_room(time_point now) {
    if (std::erase_if(entries_, [now](const auto& each) { return each.second->expiry <= now; }) > 0) { return; }
    std::unordered_map<std::string_view, std::ptrdiff_t> held;
    for (const auto& [handle, each] : entries_) { ++held[each->caller.name]; }
    entries_.erase(std::ranges::min_element(entries_, {}, [&](const auto& each) {
        return std::pair{-held.at(each.second->caller.name), each.second->last_use};
    }));
}

}  // namespace rpcrdma::detail
