#include <rpcrdma/nfs3.hpp>

#include <cerrno>

namespace rpcrdma::nfs3 {
namespace {

struct meaning {
    status code;
    std::string_view name;
    int error_number;
};

/// Of the statuses that share an errno, the first is the one that it stands for.
constexpr auto meanings = std::to_array<meaning>({
    {status::ok, "NFS3_OK", 0},
    {status::perm, "NFS3ERR_PERM", EPERM},
    {status::noent, "NFS3ERR_NOENT", ENOENT},
    {status::io, "NFS3ERR_IO", EIO},
    {status::nxio, "NFS3ERR_NXIO", ENXIO},
    {status::acces, "NFS3ERR_ACCES", EACCES},
    {status::exist, "NFS3ERR_EXIST", EEXIST},
    {status::xdev, "NFS3ERR_XDEV", EXDEV},
    {status::nodev, "NFS3ERR_NODEV", ENODEV},
    {status::notdir, "NFS3ERR_NOTDIR", ENOTDIR},
    {status::isdir, "NFS3ERR_ISDIR", EISDIR},
    {status::inval, "NFS3ERR_INVAL", EINVAL},
    {status::fbig, "NFS3ERR_FBIG", EFBIG},
    {status::nospc, "NFS3ERR_NOSPC", ENOSPC},
    {status::rofs, "NFS3ERR_ROFS", EROFS},
    {status::mlink, "NFS3ERR_MLINK", EMLINK},
    {status::nametoolong, "NFS3ERR_NAMETOOLONG", ENAMETOOLONG},
    {status::notempty, "NFS3ERR_NOTEMPTY", ENOTEMPTY},
    {status::dquot, "NFS3ERR_DQUOT", EDQUOT},
    {status::stale, "NFS3ERR_STALE", ESTALE},
    {status::remote, "NFS3ERR_REMOTE", EREMOTE},
    {status::badhandle, "NFS3ERR_BADHANDLE", ESTALE},
    {status::not_sync, "NFS3ERR_NOT_SYNC", EIO},
    {status::bad_cookie, "NFS3ERR_BAD_COOKIE", EINVAL},
    {status::notsupp, "NFS3ERR_NOTSUPP", EOPNOTSUPP},
    {status::toosmall, "NFS3ERR_TOOSMALL", EINVAL},
    {status::serverfault, "NFS3ERR_SERVERFAULT", EREMOTEIO},
    {status::badtype, "NFS3ERR_BADTYPE", EINVAL},
    {status::jukebox, "NFS3ERR_JUKEBOX", EAGAIN},
});

meaning meaning_of(status code) noexcept {
    const auto* const found = std::ranges::find(meanings, code, &meaning::code);
    return found != meanings.end() ? *found : meaning{code, "NFS3ERR_UNKNOWN", EIO};
}

}  // namespace

std::string_view to_string(status code) noexcept { return meaning_of(code).name; }

int to_errno(status code) noexcept { return meaning_of(code).error_number; }

status from_errno(int error_number) noexcept {
    switch (error_number) {
    case EBUSY:
    case ETXTBSY: return status::acces;
    case E2BIG: return status::fbig;
    case EMFILE:
    case ENFILE:
    case ENOBUFS:
    case ENOMEM: return status::jukebox;
    // These two speak of what lies behind the server, and the statuses of the server itself.
    case EREMOTE:
    case EREMOTEIO: return status::io;
    default: break;
    }
    const auto* const found = std::ranges::find(meanings, error_number, &meaning::error_number);
    return found != meanings.end() ? found->code : status::io;
}

}  // namespace rpcrdma::nfs3
