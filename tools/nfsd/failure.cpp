#include "failure.hpp"

namespace nfsd {

status status_of(int error_number) noexcept {
    switch (error_number) {
    case EPERM: return status::perm;
    case ENOENT: return status::noent;
    case ENXIO: return status::nxio;
    case ETXTBSY:
    case EACCES: return status::acces;
    case EEXIST: return status::exist;
    case EXDEV: return status::xdev;
    case ENODEV: return status::nodev;
    case ENOTDIR: return status::notdir;
    case EISDIR: return status::isdir;
    case EINVAL: return status::inval;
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
    case EAGAIN:
    case EMFILE:
    case ENFILE:
    case ENOMEM: return status::jukebox;
    default: return status::io;
    }
}

}  // namespace nfsd
