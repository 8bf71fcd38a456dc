#include "transport/c_api/errors.hpp"

#include "transport/support/guard.hpp"
#include "xdr/src/exceptions.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/xdr/error.hpp>

#include <array>
#include <climits>

namespace rpcrdma::detail::c {
namespace {

/// Our own errors keep their numbers, and those of XDR start here.
constexpr int xdr_base = 1000;

using text_buffer = std::array<char, 512>;
thread_local text_buffer last_error{};
thread_local text_buffer last_text{};

const char* write(text_buffer& buffer, std::string_view about, std::string_view message) noexcept {
    const std::string_view colon = about.empty() ? "" : ": ";
    std::size_t used = 0;
    for (const std::string_view part : {about, colon, message}) {
        used += part.copy(buffer.data() + used, buffer.size() - 1 - used);
    }
    buffer[used] = '\0';
    return buffer.data();
}

const char* write(text_buffer& buffer, std::string_view about, std::error_code error) noexcept {
    try {
        return write(buffer, about, error.message());
    } catch (const std::bad_alloc&) { return write(buffer, about, "out of memory"); }
}

}  // namespace

int code_of(std::error_code error) noexcept {
    const std::error_category& kind = error.category();
    if (!error || kind == error_category()) { return error.value(); }
    if (kind == xdr::error_category()) { return xdr_base + error.value(); }
    // The rest are a provider's reasons for a handshake that failed.
    return kind == std::system_category() || kind == std::generic_category() ? -error.value() : -EPROTO;
}

std::error_code error_of(int code) noexcept {
    if (code <= 0) { return {code == INT_MIN ? EINVAL : -code, std::generic_category()}; }
    return code > xdr_base ? std::error_code{code - xdr_base, xdr::error_category()}
                           : std::error_code{code, error_category()};
}

const char* text_of(std::error_code error) noexcept { return write(last_text, {}, error); }

int report(std::error_code error, std::string_view about) noexcept {
    write(last_error, about, error);
    return code_of(error);
}

int report_exception() noexcept {
    const auto record = [](int code, const char* message) {
        write(last_error, {}, message);
        return code;
    };
    // clang-format off
    try { throw; }
    catch (const std::system_error& thrown) { return record(code_of(thrown.code()), thrown.what()); }
    catch (const shortage& thrown) { return report(thrown.code()); }
    catch (const pool_full& thrown) { return record(-ENOMEM, thrown.what()); }
    catch (const std::bad_alloc&) { return record(-ENOMEM, "out of memory"); }
    catch (const std::logic_error& thrown) { return record(-EINVAL, thrown.what()); }
    catch (const std::exception& thrown) { return record(-EIO, thrown.what()); }
    catch (...) { return record(-EIO, "a callback threw"); }
    // clang-format on
}

void require(bool holds, const char* complaint) {
    if (!holds) { throw std::invalid_argument{complaint}; }
}

}  // namespace rpcrdma::detail::c

using namespace rpcrdma::detail::c;

const char* rpcrdma_strerror(int error) { return text_of(error_of(error)); }
const char* rpcrdma_last_error() { return last_error.data(); }
bool rpcrdma_may_have_run(int error) { return rpcrdma::may_have_run(error_of(error)); }
