#include "inode_index.hpp"

#include <boost/container/small_vector.hpp>

namespace nfsd {
namespace {

/// Hints that are out of date can form a circle.
constexpr std::size_t max_depth = 4096;

}  // namespace

inode_index::hint inode_index::find(const file_id& file) {
    if (file.inode == root_) { return {.path = "."}; }
    const std::lock_guard lock{mutex_};
    boost::container::small_vector<const entry*, 16> chain;
    for (std::uint64_t inode = file.inode; inode != root_; inode = chain.back()->parent) {
        const entry* step = use(inode);
        if (step == nullptr || chain.size() == max_depth) { return {}; }
        if (step->is_gone) { return {.path = {}, .is_gone = chain.empty() && step->generation == file.generation}; }
        chain.push_back(step);
    }
    hint found{.path = chain.back()->name};
    for (auto step = std::next(chain.rbegin()); step != chain.rend(); ++step) {
        found.path.append(1, '/').append((*step)->name);
    }
    return found;
}

void inode_index::remember(std::uint64_t inode, std::uint64_t parent, std::string_view name) {
    const std::lock_guard lock{mutex_};
    use_or_add(inode).move_to(parent, name);
}

void inode_index::remember_if_room(std::uint64_t inode, std::uint64_t parent, std::string_view name) {
    const std::lock_guard lock{mutex_};
    if (const auto known = by_inode_.find(inode); known != by_inode_.end()) {
        known->second->move_to(parent, name);
    } else if (by_inode_.size() < max_entries_) {
        use_or_add(inode).move_to(parent, name);
        by_use_.splice(by_use_.end(), by_use_, by_use_.begin());
    }
}

void inode_index::remember_gone(const file_id& file) {
    const std::lock_guard lock{mutex_};
    use_or_add(file.inode) = {.inode = file.inode, .generation = file.generation, .is_gone = true};
}

void inode_index::lend(const file_id& file, const owner& borrower) {
    const std::lock_guard lock{mutex_};
    if (entry* known = use(file.inode)) {
        known->generation = file.generation;
        known->borrower = borrower;
    }
}

std::optional<owner> inode_index::borrower_of(const file_id& file) {
    const std::lock_guard lock{mutex_};
    const entry* known = use(file.inode);
    return known != nullptr && known->generation == file.generation ? known->borrower : std::nullopt;
}

void inode_index::entry::move_to(std::uint64_t directory, std::string_view new_name) {
    name = new_name;
    parent = directory;
    is_gone = false;
}

inode_index::entry* inode_index::use(std::uint64_t inode) noexcept {
    const auto known = by_inode_.find(inode);
    if (known == by_inode_.end()) { return nullptr; }
    by_use_.splice(by_use_.begin(), by_use_, known->second);
    return &by_use_.front();
}

inode_index::entry& inode_index::use_or_add(std::uint64_t inode) {
    if (entry* known = use(inode)) { return *known; }
    if (by_inode_.size() >= max_entries_) {
        by_inode_.erase(by_use_.back().inode);
        by_use_.pop_back();
    }
    std::list<entry> added{entry{.inode = inode}};
    by_inode_.emplace(inode, added.begin());
    by_use_.splice(by_use_.begin(), added);
    return by_use_.front();
}

}  // namespace nfsd
