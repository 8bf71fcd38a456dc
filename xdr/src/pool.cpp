/// A pool maps slabs, each cut into blocks of one size. A slab with blocks on loan keeps the pool's state alive.
/// A slab with none is idle, and is unmapped when the pool is over its idle limit, needs the room, or has ended,
/// or when a device needs the room for other memory.

#include "xdr/src/arena_state.hpp"
#include "xdr/src/exceptions.hpp"

#include <rpcrdma/xdr/arena.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <boost/intrusive/list.hpp>

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <mutex>
#include <new>
#include <vector>

namespace rpcrdma::xdr {
namespace {

constexpr std::size_t min_block_bytes = 1024;
constexpr std::size_t max_block_bytes = std::size_t{1} << 32;  // No XDR item is longer.
constexpr std::size_t slab_bytes = 128 * 1024;                 // Larger blocks get a slab each.
constexpr std::size_t fine_steps_above_bytes = 16 * 1024;
constexpr std::size_t page_bytes = 4096;
constexpr std::size_t huge_page_bytes = 2 << 20;
constexpr std::size_t stagger_bytes = 128;
constexpr std::size_t steps_per_doubling = 4;

/// Sizes double while they are small, then rise by quarters, so that 1 MiB and a header does not pin 2 MiB. Blocks
/// that need not be page-aligned do so from one page on.
constexpr std::size_t block_bytes_for(std::size_t size, bool staggered) noexcept {
    const std::size_t power = std::bit_ceil(std::max(size, min_block_bytes));
    if (power <= (staggered ? page_bytes : fine_steps_above_bytes)) { return power; }
    const std::size_t step = power / 2 / steps_per_doubling;
    return (size + step - 1) / step * step;
}

constexpr std::size_t class_of(std::size_t block_bytes) noexcept {
    const std::size_t step = std::bit_floor(block_bytes) / steps_per_doubling;
    return std::bit_width(block_bytes / min_block_bytes / 2) * steps_per_doubling +
           block_bytes / step % steps_per_doubling;
}

/// Returns the size of a slab of whole huge pages. Two hold several blocks with little waste.
constexpr std::size_t huge_slab_bytes(std::size_t block_bytes) noexcept {
    return std::max<std::size_t>((block_bytes + huge_page_bytes - 1) / huge_page_bytes, 2) * huge_page_bytes;
}

arena map_arena(std::size_t size, bool is_huge) {
    const std::size_t mapped = size + (is_huge ? huge_page_bytes : 0);
    void* const memory = ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) { throw std::bad_alloc{}; }
    void* start = memory;
    if (std::size_t room = mapped; is_huge) {
        ::madvise(std::align(huge_page_bytes, size, start, room), size, MADV_HUGEPAGE);
    }
    try {
        return arena{{static_cast<std::byte*>(start), size}, [memory, mapped] { ::munmap(memory, mapped); }};
    } catch (...) {
        ::munmap(memory, mapped);
        throw;
    }
}

}  // namespace

class pool::state : public std::enable_shared_from_this<state> {
public:
    explicit state(const pool_options& options) noexcept : options_{options} {}
    state(const state&) = delete;
    state& operator=(const state&) = delete;
    ~state() {
        trim_to(0);
        retired_.clear_and_dispose(std::default_delete<slab>{});
    }

    /// Throws std::bad_alloc.
    bytes take(std::size_t size) {
        if (size > max_block_bytes) { throw detail::pool_full{}; }
        const std::size_t block_bytes = block_bytes_for(size, options_.staggered);
        const trimming_lock lock{*this};
        slab_list& open = open_[class_of(block_bytes)];
        if (open.empty()) { open.push_front(add_slab_or_trim(block_bytes)); }

        slab& source = open.front();
        if (source.idle()) {
            idle_.erase(idle_.iterator_to(source));
            idle_bytes_ -= source.mapped_bytes();
            unused_bytes_ = std::min(unused_bytes_, idle_bytes_);
            source.lender = weak_from_this().lock();
        }
        block& taken = *source.free.back();
        source.free.pop_back();
        if (source.free.empty()) { open.pop_front(); }
        lent_bytes_ += block_bytes;
        return {taken, {taken.data, size}};
    }

    /// Runs when the last handle has gone, so that no idle memory is kept from then on.
    void end() noexcept {
        const trimming_lock lock{*this};
        options_.max_idle_bytes = 0;
        trim_to(0);
    }

    bool trim() noexcept {
        const trimming_lock lock{*this};
        trim_to(idle_bytes_ - std::min(unused_bytes_, idle_bytes_));
        unused_bytes_ = idle_bytes_;
        return idle_bytes_ > 0;
    }

    [[nodiscard]] std::size_t mapped_bytes() const noexcept {
        const std::lock_guard lock{mutex_};
        return mapped_bytes_;
    }
    [[nodiscard]] std::size_t lent_bytes() const noexcept {
        const std::lock_guard lock{mutex_};
        return lent_bytes_;
    }

private:
    using hook = boost::intrusive::list_member_hook<>;
    struct slab;

    struct block final : storage {
        block(slab& parent, const arena& memory, std::byte* start) : storage{memory}, from{parent}, data{start} {}
        void recycle() noexcept override { from.lender->give_back(*this); }

        slab& from;
        std::byte* data;
    };

    struct slab {
        slab(std::size_t size_of_block, std::size_t stride, const arena& memory)
            : block_bytes{size_of_block}, size{memory.memory().size()} {
            const std::size_t count = size / stride;
            free.reserve(count);
            for (std::size_t left = count; left > 0; --left) {
                std::byte* const start = memory.memory().data() + (left - 1) * stride;
                free.push_back(&blocks.emplace_back(*this, memory, start));
            }
        }
        [[nodiscard]] bool idle() const noexcept { return free.size() == blocks.size(); }
        [[nodiscard]] std::size_t mapped_bytes() const noexcept { return size; }

        std::size_t block_bytes;
        std::size_t size;
        std::deque<block> blocks;
        std::vector<block*> free;  // A stack: the block returned last is the likeliest to be in cache.
        std::shared_ptr<state> lender;
        hook open_hook;
        hook idle_hook;
    };

    template <hook slab::* Hook>
    using list_by = boost::intrusive::list<slab, boost::intrusive::member_hook<slab, hook, Hook>,
                                           boost::intrusive::constant_time_size<false>>;
    using slab_list = list_by<&slab::open_hook>;

    /// Holds the mutex, and afterwards unmaps what has been trimmed. That may deregister memory, which takes long.
    class trimming_lock {
    public:
        explicit trimming_lock(state& owner) : owner_{owner} { owner_.mutex_.lock(); }
        trimming_lock(const trimming_lock&) = delete;
        trimming_lock& operator=(const trimming_lock&) = delete;
        ~trimming_lock() {
            if (owner_.retired_.empty()) [[likely]] {
                owner_.mutex_.unlock();
                return;
            }
            slab_list retired{std::move(owner_.retired_)};
            owner_.mutex_.unlock();
            retired.clear_and_dispose(std::default_delete<slab>{});
        }

    private:
        state& owner_;
    };

    slab& add_slab(std::size_t block_bytes) {
        const bool staggers = options_.staggered && block_bytes <= fine_steps_above_bytes;
        const std::size_t stride = block_bytes + (staggers ? stagger_bytes : 0);
        const std::size_t wanted = std::max(options_.first_slab_bytes, mapped_bytes_ / 2);
        const std::size_t count = std::max<std::size_t>(1, std::min({wanted, slab_bytes, options_.max_bytes}) / stride);
        const std::size_t room = options_.max_bytes - (mapped_bytes_ - idle_bytes_);
        const bool is_huge = options_.huge_pages && block_bytes >= slab_bytes && huge_slab_bytes(block_bytes) <= room;
        const std::size_t size = is_huge ? huge_slab_bytes(block_bytes) : count * stride;
        if (size > room) { throw detail::pool_full{}; }
        trim_to(room - size);

        std::function<void()> reclaimer = [weak = weak_from_this()] {
            if (const auto self = weak.lock()) {
                const trimming_lock lock{*self};
                self->trim_to(0);
            }
        };
        slab& added = *new slab{block_bytes, stride, map_arena(size, is_huge)};
        detail::bytes_access::arena_of(added.blocks.front())->set_reclaimer(std::move(reclaimer));
        mapped_bytes_ += size;
        idle_bytes_ += size;
        idle_.push_back(added);
        return added;
    }

    /// Idle slabs of other sizes may be what keeps the system from mapping a new one.
    slab& add_slab_or_trim(std::size_t block_bytes) {
        try {
            return add_slab(block_bytes);
        } catch (const detail::pool_full&) {
            throw;  // Trimming cannot help: idle slabs do not count against the pool's limit.
        } catch (const std::bad_alloc&) { trim_to(0); }
        retired_.clear_and_dispose(std::default_delete<slab>{});
        return add_slab(block_bytes);
    }

    void give_back(block& returned) noexcept {
        std::shared_ptr<state> self;  // This may be the last reference, so it must outlive the lock.
        const trimming_lock lock{*this};
        slab& parent = returned.from;
        slab_list& open = open_[class_of(parent.block_bytes)];
        if (parent.free.empty()) { open.push_front(parent); }
        parent.free.push_back(&returned);
        lent_bytes_ -= parent.block_bytes;
        if (parent.idle()) {
            self = std::move(parent.lender);
            idle_.push_back(parent);
            idle_bytes_ += parent.mapped_bytes();
            trim_to(options_.max_idle_bytes);
        }
    }

    void trim_to(std::size_t idle_bytes) noexcept {
        while (idle_bytes_ > idle_bytes) {
            slab* const oldest = &idle_.front();
            idle_.pop_front();
            slab_list& open = open_[class_of(oldest->block_bytes)];
            open.erase(open.iterator_to(*oldest));
            retired_.push_back(*oldest);
            idle_bytes_ -= oldest->mapped_bytes();
            mapped_bytes_ -= oldest->mapped_bytes();
        }
    }

    pool_options options_;
    mutable std::mutex mutex_;
    std::array<slab_list, class_of(max_block_bytes) + 1> open_;  // The slabs that have a free block.
    list_by<&slab::idle_hook> idle_;                             // The idle slabs, oldest first.
    slab_list retired_;  // The slabs that have been trimmed, and are yet to be unmapped.
    std::size_t mapped_bytes_ = 0;
    std::size_t idle_bytes_ = 0;
    std::size_t unused_bytes_ = 0;  // The least that has been idle since the last trim().
    std::size_t lent_bytes_ = 0;
};

pool::pool(const pool_options& options) {
    // Handles are counted apart from loans, so that the last handle frees idle memory even while blocks are out.
    auto shared = std::make_shared<state>(options);
    state_ = {shared.get(), [shared](state*) mutable { std::exchange(shared, nullptr)->end(); }};
}

bytes pool::take(std::size_t size) const { return size == 0 ? bytes{} : state_->take(size); }

std::optional<bytes> pool::try_take(std::size_t size) const noexcept {
    try {
        return take(size);
    } catch (const std::exception&) { return std::nullopt; }
}

bool pool::trim() const noexcept { return state_->trim(); }

std::size_t pool::mapped_bytes() const noexcept { return state_->mapped_bytes(); }
std::size_t pool::lent_bytes() const noexcept { return state_->lent_bytes(); }

}  // namespace rpcrdma::xdr
