#pragma once

#include "transport/src/loop.hpp"

#include <boost/intrusive/set.hpp>

namespace rpcrdma::detail {

/// Deadlines, earliest first. Most come in order, and those go in a list, which costs a fraction of a tree.
class deadline_queue {
    using plain = boost::intrusive::link_mode<boost::intrusive::normal_link>;
    using own = boost::intrusive::tag<deadline_queue>;

public:
    class entry : public boost::intrusive::list_base_hook<own, plain>,
                  public boost::intrusive::set_base_hook<own, plain> {
    public:
        friend bool operator<(const entry& left, const entry& right) noexcept { return left.deadline < right.deadline; }

        time_point deadline;

    private:
        friend class deadline_queue;
        bool in_list_ = false;
    };

    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
    [[nodiscard]] entry& first() noexcept {
        return tree_.empty() || (!list_.empty() && list_.front() < *tree_.begin()) ? list_.front() : *tree_.begin();
    }

    [[gnu::always_inline]] void add(entry& added) noexcept {
        ++size_;
        added.in_list_ = list_.empty() || !(added < list_.back());
        added.in_list_ ? list_.push_back(added) : add_to_tree(added);
    }
    void remove(entry& added) noexcept {
        --size_;
        added.in_list_ ? void(list_.erase(list_.iterator_to(added))) : remove_from_tree(added);
    }

private:
    using unsized = boost::intrusive::constant_time_size<false>;

    [[gnu::noinline]] void add_to_tree(entry& added) noexcept { tree_.insert(added); }
    [[gnu::noinline]] void remove_from_tree(entry& added) noexcept { tree_.erase(tree_.iterator_to(added)); }

    std::size_t size_ = 0;
    boost::intrusive::list<entry, boost::intrusive::base_hook<boost::intrusive::list_base_hook<own, plain>>, unsized>
        list_;
    boost::intrusive::multiset<entry, boost::intrusive::base_hook<boost::intrusive::set_base_hook<own, plain>>, unsized>
        tree_;
};

}  // namespace rpcrdma::detail
