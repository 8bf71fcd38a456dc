#include "inode_index.hpp"

#include <algorithm>
#include <array>

namespace nfsd {
namespace {

/// Hints that are out of date can form a circle.
constexpr std::size_t max_depth = 4096;
constexpr std::size_t max_links_of_inode = 1024;

/// 8 MiB, which is wrong about one inode in 400 after three million have been dropped.
constexpr unsigned filter_width = 26;

std::array<std::size_t, 3> filter_bits(std::uint64_t inode) noexcept {
    std::array<std::size_t, 3> bits{};
    for (std::size_t& bit : bits) {
        inode = (inode ^ inode >> 29U) * 0x9e3779b97f4a7c15 + 1;
        bit = inode >> (64 - filter_width);
    }
    return bits;
}

std::size_t further(const inode_index::links& names) noexcept { return std::max<std::size_t>(names.size(), 1) - 1; }

}  // namespace

std::string inode_index::path_of(std::uint64_t inode) {
    if (inode == root_) { return "."; }
    const std::lock_guard lock{mutex_};
    const entry* known = entries_.use(inode);
    return known != nullptr && !known->names.empty() ? path_below(known->names.front()) : "";
}

std::string inode_index::path_of(const link& name) {
    const std::lock_guard lock{mutex_};
    return path_below(name);
}

inode_index::links inode_index::links_of(std::uint64_t inode) {
    const std::lock_guard lock{mutex_};
    const entry* known = entries_.peek(inode);
    return known != nullptr ? known->names : links{};
}

void inode_index::remember(std::uint64_t inode, const link& name, bool is_only, moment seen) {
    const std::lock_guard lock{mutex_};
    add(inode, name, is_only, seen);
}

void inode_index::remember_rename(std::uint64_t inode, const link& name, bool is_only, moment seen) {
    const std::lock_guard lock{mutex_};
    add(inode, name, is_only, seen);
    ++renames_;
}

void inode_index::remember_if_room(std::uint64_t inode, const link& name) {
    const std::lock_guard lock{mutex_};
    entry* known = entries_.peek(inode);
    const bool is_known = known != nullptr && std::ranges::count(known->names, name) > 0;
    if (!is_known && entries_.size() + further_links_ >= max_links_) { return note_dropped(inode); }
    add_to(known != nullptr ? *known : entries_.peek_or_add(inode), inode, name, true);
}

void inode_index::forget(std::uint64_t inode, const link& name) noexcept {
    const std::lock_guard lock{mutex_};
    entry* known = entries_.peek(inode);
    if (known == nullptr) { return; }
    further_links_ -= further(known->names);
    known->names.erase(std::remove(known->names.begin(), known->names.end(), name), known->names.end());
    further_links_ += further(known->names);
}

void inode_index::forget_if_nameless(std::uint64_t inode) noexcept {
    const std::lock_guard lock{mutex_};
    if (const entry* known = entries_.peek(inode); known != nullptr && known->names.empty()) { entries_.erase(inode); }
}

void inode_index::start_scan() noexcept {
    const std::lock_guard lock{mutex_};
    ++scan_;
    dropped_.clear();
}

bool inode_index::was_seen_since_scan(std::uint64_t inode) noexcept {
    const std::lock_guard lock{mutex_};
    const entry* known = entries_.peek(inode);
    return known != nullptr && known->scan == scan_;
}

bool inode_index::may_have_dropped(std::uint64_t inode) noexcept {
    const std::lock_guard lock{mutex_};
    if (is_noted_as_dropped(inode)) { return true; }
    const entry* known = entries_.peek(inode);
    if (known == nullptr || dropped_.empty()) { return false; }
    return std::ranges::any_of(known->names, [this](const link& name) {
        std::uint64_t above = name.parent;
        for (std::size_t depth = 0; above != root_ && depth < max_depth; ++depth) {
            const entry* directory = entries_.peek(above);
            if (directory == nullptr || directory->names.empty()) { return is_noted_as_dropped(above); }
            above = directory->names.front().parent;
        }
        return false;
    });
}

bool inode_index::has_dropped_any() noexcept {
    const std::lock_guard lock{mutex_};
    return !dropped_.empty();
}

std::string inode_index::path_below(const link& last) {
    boost::container::small_vector<const link*, 16> chain{&last};
    while (chain.back()->parent != root_) {
        const entry* directory = entries_.use(chain.back()->parent);
        if (directory == nullptr || directory->names.empty() || chain.size() == max_depth) { return {}; }
        chain.push_back(&directory->names.front());
    }
    std::string path = chain.back()->name;
    for (auto step = std::next(chain.rbegin()); step != chain.rend(); ++step) {
        path.append(1, '/').append((*step)->name);
    }
    return path;
}

void inode_index::add(std::uint64_t inode, const link& name, bool is_only, moment seen) {
    entry& known = entries_.use_or_add(inode);
    const bool is_latest = seen == now();
    add_to(known, inode, name, is_latest);
    if (is_only && is_latest) {
        further_links_ -= further(known.names);
        known.names.resize(1);
    }
    while (entries_.size() > 1 && entries_.size() + further_links_ > max_links_) {
        note_dropped(entries_.oldest().key);
        further_links_ -= further(entries_.oldest().value.names);
        entries_.drop_oldest();
    }
}

void inode_index::add_to(entry& known, std::uint64_t inode, const link& name, bool is_latest) {
    known.scan = scan_;
    links& names = known.names;
    auto place = std::ranges::find(names, name);
    if (place == names.end()) {
        if (names.size() == max_links_of_inode) {
            note_dropped(inode);
            names.back() = name;
        } else {
            names.push_back(name);
            further_links_ += names.size() > 1 ? 1 : 0;
        }
        place = std::prev(names.end());
    }
    if (is_latest) { std::rotate(names.begin(), place, std::next(place)); }
}

void inode_index::note_dropped(std::uint64_t inode) {
    dropped_.resize(std::size_t{1} << filter_width);
    for (const std::size_t bit : filter_bits(inode)) { dropped_[bit] = true; }
}

bool inode_index::is_noted_as_dropped(std::uint64_t inode) const noexcept {
    return !dropped_.empty() &&
           std::ranges::all_of(filter_bits(inode), [this](std::size_t bit) -> bool { return dropped_[bit]; });
}

}  // namespace nfsd
