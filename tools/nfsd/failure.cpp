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
    case EPERM: return status::perm;
    case ENOENT: return status::noent;
    case ENXIO: return status::nxio;
    case EBUSY:
    case ETXTBSY:
    case EACCES: return status::acces;
    case EEXIST: return status::exist;
    case EXDEV: return status::xdev;
    case ENODEV: return status::nodev;
    case ENOTDIR: return status::notdir;
    case EISDIR: return status::isdir;
    case EINVAL: return status::inval;
    case E2BIG:
    case EFBIG: return status::fbig;
    case ENOSPC: return status::nospc;
    case EROFS: return status::rofs;
    case EMLINK: return status::mlink;
    case ENAMETOOLONG: return status::nametoolong;
    case ENOTEMPTY: return status::notempty;
    case EDQUOT: return status::dquot;
    case ESTALE: return status::stale;
    case EOPNOTSUPP: return status::notsupp;
    // These pass, and this status makes the client try again.
    case EAGAIN: return status::jukebox;
    case EMFILE:
    case ENFILE: return try_again_for(rpcrdma::errc::descriptors_exhausted);
    case ENOBUFS:
    case ENOMEM: return try_again_for(rpcrdma::errc::out_of_memory);
    default: return status::io;
    }
}

status status_of(const std::exception& thrown) noexcept {
    if (const auto* ended = dynamic_cast<const failure*>(&thrown)) { return ended->code; }
    return dynamic_cast<const std::bad_alloc*>(&thrown) != nullptr ? status_of(ENOMEM) : status::serverfault;
}

}  // namespace nfsd
