#pragma once

#include <list>
#include <map>

namespace nfsd {

/// A queue for each key, which take turns. `Queue` has push(), pop() and size(), as this has, so it can be nested.
/// Sizes count calls, of which an entry may have several.
template <class Key, class Queue>
class round_robin {
public:
    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] std::size_t size_of(const Key& key) const noexcept {
        const auto found = by_key_.find(key);
        return found != by_key_.end() ? found->second->second.size() : 0;
    }

    /// An exception leaves the queue and the arguments as they were.
    template <class... Rest>
    void push(const Key& key, Rest&&... rest) {
        if (const auto found = by_key_.find(key); found != by_key_.end()) {
            Queue& known = found->second->second;
            const std::size_t before = known.size();
            known.push(std::forward<Rest>(rest)...);
            size_ += known.size() - before;
        } else {
            line fresh(1);
            fresh.front().first = key;
            std::map<Key, typename line::iterator> entry{{key, fresh.begin()}};
            fresh.front().second.push(std::forward<Rest>(rest)...);
            size_ += fresh.front().second.size();
            by_key_.merge(entry);
            turns_.splice(turns_.end(), fresh);
        }
    }

    auto pop() noexcept {
        auto& [key, first] = turns_.front();
        auto taken = first.pop();
        size_ -= taken.size();
        if (first.size() == 0) {
            by_key_.erase(key);
            turns_.pop_front();
        } else {
            turns_.splice(turns_.end(), turns_, turns_.begin());
        }
        return taken;
    }

private:
    using line = std::list<std::pair<Key, Queue>>;

    line turns_;
    std::map<Key, typename line::iterator> by_key_;
    std::size_t size_ = 0;
};

/// The innermost queue.
template <class T>
class first_come {
public:
    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    void push(T&& added) { size_ += items_.emplace_back(std::move(added)).size(); }
    T pop() noexcept {
        T taken = std::move(items_.front());
        items_.pop_front();
        size_ -= taken.size();
        return taken;
    }

private:
    std::list<T> items_;
    std::size_t size_ = 0;
};

}  // namespace nfsd
