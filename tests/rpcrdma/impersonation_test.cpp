#include "tests/support/catch.hpp"

#include <rpcrdma/impersonation.hpp>

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

namespace rpcrdma::test {
namespace {

/// Makes this thread another user's, with all the capabilities that it had.
bool keep_capabilities_as(uid_t user) {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, 2> sets{};
    return ::syscall(SYS_capget, &header, sets.data()) == 0 && ::prctl(PR_SET_KEEPCAPS, 1) == 0 &&
           ::syscall(SYS_setresuid, user, user, user) == 0 && ::syscall(SYS_capset, &header, sets.data()) == 0;
}

TEST_CASE("a thread has only the caller's rights and then its own again", "[.root][impersonation]") {
    const uid_t server = GENERATE(0U, 500U);
    const int file = ::memfd_create("groups", MFD_CLOEXEC);
    REQUIRE((::fchown(file, 1, 77) == 0 && ::fchmod(file, 0040) == 0));
    const auto may_read = [file] { return ::syscall(SYS_faccessat2, file, "", R_OK, AT_EACCESS | AT_EMPTY_PATH) == 0; };
    std::vector<bool> seen;
    std::thread{[&] {
        seen.push_back(keep_capabilities_as(server));
        for (const std::uint32_t group : {77U, 78U}) {
            const impersonation acting{auth_sys{.uid = 1234, .gid = 5, .groups = {group}}};
            seen.push_back(!acting.error());
            seen.push_back(may_read());
        }
        seen.push_back(may_read());
    }}.join();
    CHECK(seen == std::vector{true, true, true, true, false, true});
    ::close(file);
}

}  // namespace
}  // namespace rpcrdma::test
