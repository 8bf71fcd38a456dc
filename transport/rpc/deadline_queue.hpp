#pragma once

#include "transport/loop/loop.hpp"

#include <boost/intrusive/set.hpp>

namespace rpcrdma::detail {

/// Deadlines, earliest first. Most calls have the same time limit. Their deadlines are stamped together, with one
/// read of the clock, and stay in a list, which costs a fraction of a tree.
class deadline_queue {
    using own = boost::intrusive::tag<deadline_queue>;
    using plain = boost::intrusive::link_mode<boost::intrusive::normal_link>;
    using list_hook = boost::intrusive::list_base_hook<own, plain>;
    using tree_hook = boost::intrusive::set_base_hook<own, plain>;

public:
    class entry : public list_hook, public tree_hook {
    public:
        [[nodiscard]] time_point deadline() const noexcept { return deadline_; }
        friend bool operator<(const entry& left, const entry& right) noexcept {
            return left.deadline_ < right.deadline_;
        }

    private:
        friend class deadline_queue;

        time_point deadline_;
        bool in_tree_ = false;
    };

    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
    [[nodiscard]] entry& first() noexcept {
        return tree_.empty() || (!list_.empty() && list_.front() < *tree_.begin()) ? list_.front() : *tree_.begin();
    }

    void add(entry& added, time_point deadline) noexcept {
        ++size_;
        added.deadline_ = deadline;
        added.in_tree_ = true;
        tree_.insert(added);
    }
    /// Adds an entry that does not expire until stamp() has given it a deadline.
    void add_unstamped(entry& added) noexcept {
        ++size_;
        added.deadline_ = time_point::max();
        added.in_tree_ = false;
        list_.push_back(added);
    }
    /// Gives `deadline` to every unstamped entry. It must be no earlier than that of the previous stamp().
    void stamp(time_point deadline) noexcept {
        for (auto each = list_.rbegin(); each != list_.rend() && each->deadline_ == time_point::max(); ++each) {
            each->deadline_ = deadline;
        }
    }
    void remove(entry& added) noexcept {
        --size_;
        if (added.in_tree_) {
            remove_from_tree(added);
        } else {
            list_.erase(list_.iterator_to(added));
        }
    }

private:
    using unsized = boost::intrusive::constant_time_size<false>;

    [[gnu::noinline]] void remove_from_tree(entry& added) noexcept { tree_.erase(tree_.iterator_to(added)); }

    std::size_t size_ = 0;
    boost::intrusive::list<entry, boost::intrusive::base_hook<list_hook>, unsized> list_;
    boost::intrusive::multiset<entry, boost::intrusive::base_hook<tree_hook>, unsized> tree_;
};

}  // namespace rpcrdma::detail
