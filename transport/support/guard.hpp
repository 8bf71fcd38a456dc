#pragma once
/// Exceptions end here, as error codes: those of a shortage, and whatever the user's code throws. Each path from a loop
/// into a connection passes a guard, so an exception costs a call or that connection and never leaves the loop.

#include <rpcrdma/error.hpp>
#include <rpcrdma/result.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <new>

namespace rpcrdma::detail {

/// A lack of something other than memory. It is a std::bad_alloc, which is what the API says that it throws.
class shortage final : public std::bad_alloc {
public:
    explicit shortage(errc lacking) noexcept : lacking_{lacking} {}

    [[nodiscard]] std::error_code code() const noexcept { return lacking_; }
    [[nodiscard]] const char* what() const noexcept override;

private:
    errc lacking_;
};

/// Returns the errc of the shortage that an errno means, or else that errno.
[[nodiscard]] std::error_code errno_error(int error_number) noexcept;
/// Throws the shortage behind a system call that can fail only for want of descriptors or of memory.
[[noreturn]] void throw_shortage(int error_number);

/// These two are for a catch block. The text lasts as long as the block.
[[nodiscard]] std::error_code caught_error() noexcept;
[[nodiscard]] const char* caught_text() noexcept;

/// Runs a step that returns an error code, and returns the code of whatever it throws instead.
std::error_code catching(const auto& step) noexcept {
    try {
        return step();
    } catch (...) { return caught_error(); }
}

/// Runs a step of a connection, and has `end` close that if the step throws.
template <class Connection>
void guarded(Connection& owner, void (Connection::*step)(),
             void (Connection::*end)(std::error_code) noexcept) noexcept {
    try {
        (owner.*step)();
    } catch (...) { (owner.*end)(caught_error()); }
}

/// Works as pool::try_take() does, but tells the pool's limit from the system's.
[[nodiscard]] result<xdr::bytes> take_from(const xdr::pool& memory, std::size_t size) noexcept;

}  // namespace rpcrdma::detail
