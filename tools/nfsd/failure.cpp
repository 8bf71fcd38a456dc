#include "failure.hpp"

#include <new>
#include <utility>

namespace nfsd {
namespace {

thread_local rpcrdma::errc last_shortage{};

}  // namespace

status try_again_for(rpcrdma::errc lacking) noexcept {
    last_shortage = lacking;
    return status::jukebox;
}

std::error_code take_shortage() noexcept { return std::exchange(last_shortage, {}); }

status status_of(int error_number) noexcept {
    switch (error_number) {
    case EMFILE:
    case ENFILE: return try_again_for(rpcrdma::errc::descriptors_exhausted);
    case ENOBUFS:
    case ENOMEM: return try_again_for(rpcrdma::errc::out_of_memory);
    default: return rpcrdma::nfs3::from_errno(error_number);
    }
}

status status_of(const std::exception& thrown) noexcept {
    if (const auto* ended = dynamic_cast<const failure*>(&thrown)) { return ended->code; }
    return dynamic_cast<const std::bad_alloc*>(&thrown) != nullptr ? status_of(ENOMEM) : status::serverfault;
}

}  // namespace nfsd
