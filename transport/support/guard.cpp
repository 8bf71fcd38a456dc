#include "transport/support/guard.hpp"

#include "xdr/src/exceptions.hpp"

#include <boost/system/system_error.hpp>

#include <cerrno>

namespace rpcrdma::detail {
namespace {

/// A code that is thrown may mean anything to its thrower, so only a shortage is passed on.
std::error_code shortage_in(std::error_code thrown) noexcept {
    for (const int error_number : {EMFILE, ENFILE, ENOMEM}) {
        if (thrown == std::errc{error_number}) { return errno_error(error_number); }
    }
    return errc::unexpected_exception;
}

}  // namespace

const char* shortage::what() const noexcept {
    switch (lacking_) {
    case errc::descriptors_exhausted: return "there are too many open files";
    case errc::threads_exhausted: return "no thread could be started";
    default: return "out of memory";
    }
}

std::error_code errno_error(int error_number) noexcept {
    switch (error_number) {
    case EMFILE:
    case ENFILE: return errc::descriptors_exhausted;
    case ENOMEM:
    case ENOBUFS: return errc::out_of_memory;
    default: return {error_number, std::system_category()};
    }
}

void throw_shortage(int error_number) {
    // ENOSPC is epoll's limit on the descriptors that one user watches.
    const bool of_descriptors = error_number == EMFILE || error_number == ENFILE || error_number == ENOSPC;
    throw shortage{of_descriptors ? errc::descriptors_exhausted : errc::out_of_memory};
}

std::error_code caught_error() noexcept {
    // clang-format off
    try { throw; }
    catch (const shortage& thrown) { return thrown.code(); }
    catch (const pool_full&) { return errc::pool_exhausted; }
    catch (const std::bad_alloc&) { return errc::out_of_memory; }
    catch (const std::system_error& thrown) { return shortage_in(thrown.code()); }
    catch (const boost::system::system_error& thrown) { return shortage_in(thrown.code()); }
    catch (...) { return errc::unexpected_exception; }
    // clang-format on
}

const char* caught_text() noexcept {
    // clang-format off
    try { throw; }
    catch (const std::exception& thrown) { return thrown.what(); }
    catch (...) { return "not a std::exception"; }
    // clang-format on
}

result<xdr::bytes> take_from(const xdr::pool& memory, std::size_t size) noexcept {
    try {
        return memory.take(size);
    } catch (...) { return caught_error(); }
}

}  // namespace rpcrdma::detail
