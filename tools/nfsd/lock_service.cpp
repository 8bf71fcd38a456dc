#include "lock_service.hpp"

#include <fmt/core.h>

#include <fstream>

namespace nfsd::nlm {
namespace {

namespace xdr = rpcrdma::xdr;

enum procedure : std::uint32_t {
    null = 0,
    test = 1,
    lock = 2,
    cancel = 3,
    unlock = 4,
    share = 20,
    unshare = 21,
    unmonitored_lock = 22,
    free_all = 23
};
enum class status : std::uint32_t { granted = 0, denied_no_locks = 2 };

/// Every argument begins with one, and every result repeats it.
using cookie = xdr::bounded<std::vector<std::byte>, 1024>;

void answer(rpcrdma::request& call, status verdict) {
    const auto echoed = call.decode<cookie>();
    if (!echoed) { return call.fail(echoed.error()); }
    const bool has_sequence = call.procedure() == share || call.procedure() == unshare;
    call.reply_with([&](xdr::encoder& out) {
        out.put(*echoed);
        out.put(verdict);
        if (has_sequence) { out.put(std::uint32_t{0}); }
    });
}

}  // namespace

void refuse_locks(const rpcrdma::log_sink& log, rpcrdma::request call) {
    switch (call.procedure()) {
    case null:
    case free_all: return call.reply();
    case cancel:
    case unlock:
    case unshare: return answer(call, status::granted);
    case test:
    case lock:
    case share:
    case unmonitored_lock:
        if (log) {
            log(rpcrdma::log_level::warning,
                fmt::format("refused a lock of {}: there is no lock manager, so mount with -o nolock",
                            call.connection().remote.host));
        }
        return answer(call, status::denied_no_locks);
    default: return call.fail(rpcrdma::errc::procedure_unavailable);
    }
}

void name_to_kernel_lock_manager(const std::string& host) {
    // The fields are a class, the address, when the entry expires, and a name for the client.
    std::ofstream{"/proc/net/rpc/auth.unix.ip/channel", std::ios::in | std::ios::out}
        << fmt::format("nfsd {} {} rpcrdma-nfsd\n", host.substr(0, host.find('%')), INT32_MAX);
}

}  // namespace nfsd::nlm
