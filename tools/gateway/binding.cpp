#include "binding.hpp"

#include <rpcrdma/nfs3.hpp>

namespace gateway {
namespace {

namespace ulb = rpcrdma::ulb;

/// The program of tools/rpcping/ping.x.
namespace ping {
constexpr std::uint32_t program = 0x20049001;
enum procedure : std::uint8_t { echo = 1, read, write, long_echo, pair };
}  // namespace ping

bool always(const xdr::message& /*arguments*/) { return true; }

/// A call that cannot be read may be the largest READ that NFS clients make.
std::size_t unknown_size(const xdr::message& /*arguments*/) { return std::size_t{1} << 20; }

/// The ping program has a binding so that rpcping and rpcrdma-conform can try a gateway.
ulb::binding of_ping(std::uint32_t procedure) noexcept {
    using ulb::all, ulb::eligible, ulb::word;
    using blob = all<word, eligible, word>;
    switch (procedure) {
    case ping::echo: return {blob::pass, blob::pass};
    case ping::read: return {.results = eligible::pass, .bytes_asked = ulb::count_after<word>};
    case ping::write: return {.arguments = all<word, eligible>::pass};
    case ping::long_echo: return {};
    case ping::pair: return {all<blob, blob>::pass, all<blob, blob>::pass};
    default: return {.must_run_once = always};
    }
}

}  // namespace

binding binding_of(std::uint32_t program, std::uint32_t version, std::uint32_t procedure,
                   const rpcrdma::opaque_auth& credential) {
    if (procedure == 0) { return {}; }
    if (ulb::is_wrapped(credential)) { return {{.bytes_asked = unknown_size}}; }
    if (const auto nfs = ulb::nfs_binding(program, version, procedure)) {
        return {*nfs, version == 4 && procedure == 1, version == 3 && procedure == rpcrdma::nfs3::read.number};
    }
    if (program == ping::program && version == 1) { return {of_ping(procedure)}; }
    return {{.must_run_once = always, .bytes_asked = unknown_size}};
}

}  // namespace gateway
