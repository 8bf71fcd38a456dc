#include "xdr/src/arena_state.hpp"
#include "xdr/src/exceptions.hpp"

#include <rpcrdma/xdr/arena.hpp>

#include <stdexcept>

namespace rpcrdma::xdr {
namespace {

class loan final : public storage {
public:
    loan(const arena& whole, std::function<void()> on_return) : storage{whole}, on_return_{std::move(on_return)} {}

private:
    void recycle() noexcept override {
        if (on_return_) { detail::ignoring_exceptions(on_return_); }
        delete this;
    }

    std::function<void()> on_return_;
};

}  // namespace

storage::storage(const arena& whole) noexcept : arena_{whole.state_} {}

arena::arena(std::span<std::byte> memory, std::function<void()> on_release)
    : state_{std::make_shared<detail::arena_state>(memory, std::move(on_release))} {}

arena arena::read_only(std::span<const std::byte> memory, std::function<void()> on_release) {
    const arena made{{const_cast<std::byte*>(memory.data()), memory.size()}, std::move(on_release)};
    made.state_->is_read_only = true;
    return made;
}

std::span<std::byte> arena::memory() const noexcept { return state_->memory(); }

bytes arena::slice(std::size_t offset, std::size_t size, std::function<void()> on_return) const {
    const auto whole = memory();
    if (offset > whole.size() || size > whole.size() - offset) {
        throw std::out_of_range{"rpcrdma::xdr::arena::slice: the part does not lie inside the arena"};
    }
    return {*new loan{*this, std::move(on_return)}, whole.subspan(offset, size)};
}

}  // namespace rpcrdma::xdr
