#include "tests/transport/provider/verbs/mock_verbs.hpp"

#include "tests/support/catch.hpp"

#include <utility>

namespace rpcrdma::test {
namespace {

mock_verbs* current = nullptr;

}  // namespace

mock_verbs::mock_verbs() {
    current = this;
    context.ops.alloc_mw = [](ibv_pd* pd, ibv_mw_type type) {
        const auto index = static_cast<std::uint32_t>(++current->windows);
        return new ibv_mw{.context = pd->context, .pd = pd, .rkey = index << 8U, .handle = 0, .type = type};
    };
    context.ops.dealloc_mw = [](ibv_mw* window) {
        --current->windows;
        delete window;
        return 0;
    };
}

mock_verbs::~mock_verbs() {
    CHECK(regions.size() == 0);
    CHECK(windows == 0);
    CHECK(domains == 0);
    CHECK(budget->taken() == 0);
    current = nullptr;
}

std::shared_ptr<detail::verbs::domain> mock_verbs::make_domain() {
    return detail::verbs::domain::create(context, budget).value();
}

}  // namespace rpcrdma::test

using rpcrdma::test::current;

ibv_pd* ibv_alloc_pd(ibv_context* context) {
    ++current->domains;
    return new ibv_pd{.context = context, .handle = 0};
}

int ibv_dealloc_pd(ibv_pd* pd) {
    for (const auto& each : current->regions) { CHECK(each.first->pd != pd); }
    --current->domains;
    delete pd;
    return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, unsigned access) {
    if (current->register_error != 0) {
        errno = std::exchange(current->register_error, 0);
        return nullptr;
    }
    const std::uint32_t key = ++current->registrations_made;
    auto* made = new ibv_mr{
        .context = pd->context, .pd = pd, .addr = addr, .length = length, .handle = 0, .lkey = key, .rkey = key};
    current->regions[made] = {access, iova};
    return made;
}

// The macros of these names choose between these two and the one above.
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

ibv_mr* ibv_reg_mr_iova(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t iova, int access) {
    return ibv_reg_mr_iova2(pd, addr, length, iova, static_cast<unsigned>(access));
}

ibv_mr* ibv_reg_mr(ibv_pd* pd, void* addr, std::size_t length, int access) {
    return ibv_reg_mr_iova(pd, addr, length, reinterpret_cast<std::uintptr_t>(addr), access);
}

int ibv_dereg_mr(ibv_mr* mr) {
    if (current->deregister_error != 0) { return std::exchange(current->deregister_error, 0); }
    CHECK(current->regions.erase(mr) == 1);
    delete mr;
    return 0;
}
