/// Frozen: what release 2 adds to the C++ API.

#include "expect.h"

#include <rpcrdma/error.hpp>
#include <rpcrdma/request.hpp>
#include <rpcrdma/rpcbind.hpp>

using namespace rpcrdma;

static_assert(errc::process_changed == errc{40} && errc::pool_exhausted == errc{63} &&
              errc::descriptors_exhausted == errc{64} && errc::threads_exhausted == errc{65} &&
              errc::unexpected_exception == errc{66});

/// Linked but not run: the first needs a call, and the second would change this host's rpcbind.
bool is_wanted(const request& call) { return !call.is_abandoned(); }
std::error_code add_beside(rpcbind_registration& entries, const address& bound) {
    return entries.add_beside(1, 1, bound);
}

int main() {
    for (const errc each : {errc::process_changed, errc::pool_exhausted, errc::descriptors_exhausted,
                            errc::threads_exhausted, errc::unexpected_exception}) {
        EXPECT(!may_have_run(each));
    }
    EXPECT(make_error_code(errc::descriptors_exhausted) == std::errc::too_many_files_open);
    EXPECT(make_error_code(errc::pool_exhausted) == std::errc::not_enough_memory);
    EXPECT(make_error_code(errc::out_of_memory) == std::errc::not_enough_memory);

    rpcbind_registration none;
    static_assert(noexcept(none.withdraw()));
    none.withdraw();
}
