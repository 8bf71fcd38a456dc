#pragma once

#include <rpcrdma/error.hpp>
#include <rpcrdma/nfs3.hpp>

#include <cerrno>
#include <exception>

namespace nfsd {

namespace nfs3 = rpcrdma::nfs3;
using nfs3::status;

/// Ends a procedure with that status.
class failure : public std::exception {
public:
    explicit failure(status cause) noexcept : code{cause} {}
    [[nodiscard]] const char* what() const noexcept override { return "an NFS procedure failed"; }

    status code;
};

/// Whether a step may wait for the disk or for another thread. A network thread may not.
enum class waiting : std::uint8_t { allowed, never };

/// Ends a procedure that would have to wait, before it has changed anything. A disk thread then starts it again.
class would_wait : public std::exception {
public:
    [[nodiscard]] const char* what() const noexcept override { return "an NFS procedure would have to wait"; }
};

inline void require_leave_to_wait(waiting waits) {
    if (waits == waiting::never) { throw would_wait{}; }
}

status status_of(int error_number) noexcept;
/// That of a `failure`, "try again" for a lack of memory, and SERVERFAULT for anything else.
status status_of(const std::exception& thrown) noexcept;

/// Returns JUKEBOX, which makes the client try again, and notes what is lacking for the log.
status try_again_for(rpcrdma::errc lacking) noexcept;
/// Returns the shortage that this thread has last noted, and forgets it.
std::error_code take_shortage() noexcept;

inline void require(bool condition, status otherwise) {
    if (!condition) { throw failure{otherwise}; }
}

/// Fails with the status for errno. `require(call() == 0, status_of(errno))` could read errno before the call.
inline void require_or_errno(bool condition) {
    if (!condition) { throw failure{status_of(errno)}; }
}

/// Passes on what a system call returned, unless it failed.
template <class Integer>
Integer checked(Integer returned) {
    require_or_errno(returned >= 0);
    return returned;
}

/// For the bookkeeping after a change, which has been made whether or not this works. Returns whether it did.
template <class Step>
bool attempt(const Step& step) noexcept {
    try {
        step();
        return true;
    } catch (const std::exception&) { return false; }
}

}  // namespace nfsd
