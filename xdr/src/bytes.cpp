#include <rpcrdma/xdr/bytes.hpp>

#include <algorithm>

namespace rpcrdma::xdr {
namespace {

class heap_storage final : public storage {
public:
    explicit heap_storage(std::size_t size) : memory_{std::make_unique_for_overwrite<std::byte[]>(size)} {}
    [[nodiscard]] std::byte* data() const noexcept { return memory_.get(); }

private:
    void recycle() noexcept override { delete this; }

    std::unique_ptr<std::byte[]> memory_;
};

}  // namespace

bytes bytes::allocate(std::size_t size) {
    if (size == 0) { return {}; }
    auto* owner = new heap_storage{size};
    return {*owner, {owner->data(), size}};
}

bytes bytes::copy_of(std::span<const std::byte> source) {
    bytes copy = allocate(source.size());
    std::ranges::copy(source, copy.data());
    return copy;
}

}  // namespace rpcrdma::xdr
