#pragma once

#include <boost/multi_index/hashed_index.hpp>
#include <boost/multi_index/member.hpp>
#include <boost/multi_index/sequenced_index.hpp>
#include <boost/multi_index_container.hpp>

namespace nfsd {

/// A map that knows which entry was used least recently. Its owner decides when that one goes, and does the locking.
template <class Key, class Value>
class lru_map {
public:
    struct entry {
        Key key;
        mutable Value value;
    };

    [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }
    [[nodiscard]] const entry& oldest() const noexcept { return entries_.back(); }
    void drop_oldest() noexcept { entries_.pop_back(); }
    void erase(const Key& key) noexcept { entries_.template get<1>().erase(key); }

    /// Null if there is none. It does not count as a use.
    [[nodiscard]] Value* peek(const Key& key) const noexcept {
        const auto& by_key = entries_.template get<1>();
        const auto found = by_key.find(key);
        return found != by_key.end() ? &found->value : nullptr;
    }
    /// Null if there is none.
    [[nodiscard]] Value* use(const Key& key) noexcept {
        const auto found = entries_.template project<0>(entries_.template get<1>().find(key));
        if (found == entries_.end()) { return nullptr; }
        entries_.relocate(entries_.begin(), found);
        return &found->value;
    }
    Value& use_or_add(const Key& key) {
        if (Value* known = use(key)) { return *known; }
        return entries_.push_front({key, {}}).first->value;
    }
    /// A new entry is the first to go.
    Value& peek_or_add(const Key& key) { return entries_.push_back({key, {}}).first->value; }
    /// Then keeps at most `max_entries`.
    void put(const Key& key, Value value, std::size_t max_entries) {
        use_or_add(key) = std::move(value);
        while (size() > max_entries) { drop_oldest(); }
    }

private:
    boost::multi_index_container<
        entry, boost::multi_index::indexed_by<
                   boost::multi_index::sequenced<>,
                   boost::multi_index::hashed_unique<boost::multi_index::member<entry, Key, &entry::key>>>>
        entries_;  // The latest first.
};

}  // namespace nfsd
