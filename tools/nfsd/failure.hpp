#pragma once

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

status status_of(int error_number) noexcept;

inline void require(bool condition, status otherwise) {
    if (!condition) { throw failure{otherwise}; }
}

/// Passes on what a system call returned, unless it failed.
template <class Integer>
Integer checked(Integer returned) {
    if (returned < 0) { throw failure{status_of(errno)}; }
    return returned;
}

}  // namespace nfsd
