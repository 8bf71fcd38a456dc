#pragma once
/// The system calls that change the credentials of one thread. The C library's change those of every thread.

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <span>

namespace rpcrdma::detail {

/// To the system calls this means "no change".
inline constexpr std::uint32_t no_id = 0xffffffff;

// On some 32-bit systems the plain calls take ids of 16 bits.
#ifdef SYS_setgroups32
inline constexpr long setgroups_call = SYS_setgroups32, setresuid_call = SYS_setresuid32,
                      setresgid_call = SYS_setresgid32;
#else
inline constexpr long setgroups_call = SYS_setgroups, setresuid_call = SYS_setresuid, setresgid_call = SYS_setresgid;
#endif

// These set errno if they fail.

inline bool set_thread_groups(std::span<const std::uint32_t> groups) noexcept {
    return ::syscall(setgroups_call, groups.size(), groups.data()) == 0;
}
/// A client may name the id that means "no change", which must not leave it with root's.
inline bool set_effective_id(long call, std::uint32_t id) noexcept {
    if (id != no_id) { return ::syscall(call, no_id, id, no_id) == 0; }
    errno = EINVAL;
    return false;
}
inline bool set_thread_euid(std::uint32_t uid) noexcept { return set_effective_id(setresuid_call, uid); }
inline bool set_thread_egid(std::uint32_t gid) noexcept { return set_effective_id(setresgid_call, gid); }

}  // namespace rpcrdma::detail
