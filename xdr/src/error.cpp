#include <rpcrdma/xdr/error.hpp>

#include <boost/system/error_code.hpp>

#include <string>
#include <string_view>

namespace rpcrdma::xdr {
namespace {

constexpr std::string_view describe(errc code) noexcept {
    using enum errc;
    switch (code) {
    case truncated: return "the XDR data ends before the value does";
    case too_long: return "an opaque, string or array is longer than its bound";
    case bad_boolean: return "a boolean or an optional's marker is neither 0 nor 1";
    case bad_discriminant: return "a union has no arm for its discriminant";
    case too_deep: return "values are nested too deeply; use xdr::list for a linked list";
    case chunk_length_mismatch: return "a chunk's length disagrees with the length of the item that it carries";
    case chunk_not_eligible: return "a Read chunk carries something that is not DDP-eligible";
    case bad_value: return "a value is not allowed for its type";
    }
    return "unknown XDR error";
}

/// It is Boost's, so that a code keeps its value() in Asio's completions.
class category final : public boost::system::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "rpcrdma.xdr"; }
    [[nodiscard]] std::string message(int code) const override { return std::string{describe(errc{code})}; }
};

}  // namespace

const std::error_category& error_category() noexcept {
    static const category instance;
    static const std::error_category& standard = instance;
    return standard;
}

}  // namespace rpcrdma::xdr
