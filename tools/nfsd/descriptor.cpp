#include "descriptor.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace nfsd {

descriptor::~descriptor() {
    const int before = errno;
    if (number_ >= 0) { ::close(number_); }
    errno = before;
}

proc_path::proc_path(int open_file) noexcept {
    std::snprintf(text_.data(), text_.size(), "/proc/self/fd/%d", open_file);
}

descriptor open_beneath(int directory, const char* path, int flags, std::uint64_t resolve) noexcept {
    open_how how{.flags = static_cast<unsigned>(flags | O_NOFOLLOW | O_CLOEXEC),
                 .mode = 0,
                 .resolve = resolve | RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    return descriptor{static_cast<int>(::syscall(SYS_openat2, directory, path, &how, sizeof how))};
}

bool is_dead_end(int error_number) noexcept {
    return error_number == ENOENT || error_number == ENOTDIR || error_number == ELOOP || error_number == EXDEV ||
           error_number == ESTALE;
}

}  // namespace nfsd
