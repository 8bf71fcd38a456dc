#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/transport/provider/verbs/mock_verbs.hpp"
#include "tools/conform/arena_memory.hpp"
#include "transport/provider/verbs/rkey_table.hpp"

#include <rpcrdma/error.hpp>

#include <set>

namespace rpcrdma::detail::verbs {
namespace {

constexpr unsigned remote_rights = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

struct table_on_mock : test::mock_verbs {
    remote_mr register_remote(const xdr::bytes& memory, remote_access access = remote_access::read) {
        return exposures.register_remote(cursor{memory}, access, /*xid=*/7).value();
    }
    ibv_send_wr describe(opcode operation, const remote_mr& exposed) const {
        ibv_send_wr request{};
        exposures.describe({.operation = operation, .index = exposed.index}, request);
        return request;
    }

    const xdr::bytes on_heap = xdr::bytes::copy_of(test::pattern(5000));
    const xdr::bytes in_arena = conform::arena_memory(5000);
    device_class kind;
    mr_cache pins{make_domain()};
    rkey_table exposures{pins, kind};
};

TEST_CASE_METHOD(table_on_mock, "an exposure's MR covers just its bytes with just one right", "[rfc8166-8.1.1]") {
    const remote_access access = GENERATE(remote_access::read, remote_access::write);
    kind.is_siw = GENERATE(false, true);
    const xdr::bytes part = in_arena.slice(33, 100);
    const remote_mr exposed = register_remote(part, access);
    REQUIRE(regions.size() == 1);
    const auto [mr, made] = *regions.begin();
    CHECK(mr->addr == part.data());
    CHECK(mr->length == 100);
    CHECK(mr->rkey == exposed.rkey);
    CHECK((made.access & remote_rights) ==
          (access == remote_access::read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE));

    const auto address = reinterpret_cast<std::uintptr_t>(part.data());
    CHECK(exposed.offset == made.iova);
    CHECK(exposed.offset % 4096 == address % 4096);
    CHECK(exposed.offset >> 32U == (kind.is_siw ? address >> 32U : 7));
    CHECK_FALSE(exposures.deregister(exposed.index));
    CHECK(regions.empty());
}

TEST_CASE_METHOD(table_on_mock, "an exposure that cannot be made or ended says so", "[verbs]") {
    register_error = EPERM;
    CHECK(exposures.register_remote(cursor{on_heap}, remote_access::read, 7).error() == errc::memlock_exhausted);
    const remote_mr stuck = register_remote(on_heap);
    deregister_error = EBUSY;
    CHECK(exposures.deregister(stuck.index) == errc::registration_failed);
    CHECK(register_remote(on_heap).index != stuck.index);
    CHECK(regions.size() == 2);
}

TEST_CASE_METHOD(table_on_mock, "a window lies on an MR that the peer cannot use", "[rfc8166-8.1.1]") {
    kind.caps.registration.binds_windows = true;
    const bool is_pinned = GENERATE(true, false);
    const xdr::bytes part = (is_pinned ? in_arena : on_heap).slice(33, 100);
    const remote_mr exposed = register_remote(part, remote_access::write);
    const ibv_send_wr bind = describe(opcode::bind, exposed);
    const ibv_mw_bind_info& window = bind.bind_mw.bind_info;
    CHECK(bind.bind_mw.rkey == exposed.rkey);
    CHECK(window.addr == reinterpret_cast<std::uintptr_t>(part.data()));
    CHECK(window.length == 100);
    CHECK(window.mw_access_flags == IBV_ACCESS_REMOTE_WRITE);
    CHECK((regions.at(window.mr).access & remote_rights) == 0);
    CHECK(describe(opcode::invalidate, exposed).invalidate_rkey == exposed.rkey);

    CHECK_FALSE(exposures.deregister(exposed.index));
    CHECK(regions.size() == (is_pinned ? 1 : 0));
}

TEST_CASE_METHOD(table_on_mock, "windows take turns so that an rkey comes round as late as it can", "[rfc8166-8.1.2]") {
    kind.caps.registration.binds_windows = true;
    std::set<std::uint32_t> rkeys;
    for (int index = 0; index < 1024; ++index) {
        const remote_mr exposed = register_remote(in_arena);
        exposures.on_bind_posted(exposed.index);
        rkeys.insert(exposed.rkey);
        REQUIRE_FALSE(exposures.deregister(exposed.index));
    }
    CHECK(rkeys.size() == 1024);
    CHECK(windows == 4);
}

TEST_CASE_METHOD(table_on_mock, "a window on read-only pages shows a copy and is never for writing", "[verbs]") {
    kind.caps.registration.binds_windows = true;
    register_error = EFAULT;
    const ibv_mr* base = describe(opcode::bind, register_remote(on_heap)).bind_mw.bind_info.mr;
    CHECK(base->addr != on_heap.data());
    CHECK(test::same({static_cast<const std::byte*>(base->addr), base->length}, on_heap.span()));
    register_error = EFAULT;
    CHECK(exposures.register_remote(cursor{on_heap}, remote_access::write, 7).has_error());
}

}  // namespace
}  // namespace rpcrdma::detail::verbs
