#include "binding.hpp"

#include "nfs4.hpp"
#include "tools/rpcping/ping_program.hpp"

#include <rpcrdma/nfs3.hpp>

namespace gateway {
namespace {

namespace nfs3 = rpcrdma::nfs3;
namespace ping = rpcping::ping;

/// RFC 2203, section 5.
bool is_wrapped(const rpcrdma::opaque_auth& credential) noexcept {
    constexpr std::uint32_t data = 0;
    constexpr std::uint32_t no_protection = 1;
    if (credential.flavor != rpcrdma::auth_flavor::rpcsec_gss) { return false; }
    xdr::decoder in{credential.body};
    const std::array fields{in.get_u32(), in.get_u32(), in.get_u32(), in.get_u32()};
    return fields[1] != data || fields[3] != no_protection;
}

binding of_nfs3(std::uint32_t procedure) noexcept {
    using attributes = optional<words<21>>;
    using new_time = choice<nothing, arm<2, words<2>>>;
    using new_attributes = all<optional<word>, optional<word>, optional<word>, optional<hyper>, new_time, new_time>;
    switch (procedure) {
    case nfs3::readlink.number: return {.results = choice<nothing, arm<0, all<attributes, eligible>>>::pass};
    case nfs3::read.number: return {.results = choice<nothing, arm<0, all<attributes, words<2>, eligible>>>::pass};
    case nfs3::write.number: return {.arguments = all<opaque, hyper, words<2>, eligible>::pass};
    case nfs3::symlink.number: return {.arguments = all<opaque, opaque, new_attributes, eligible>::pass};
    default: return {};
    }
}

/// So that rpcping and rpcrdma-conform can try a gateway.
binding of_ping(std::uint32_t procedure) noexcept {
    using blob = all<word, eligible, word>;
    switch (procedure) {
    case ping::echo.number: return {blob::pass, blob::pass};
    case ping::read.number: return {.results = eligible::pass};
    case ping::write.number: return {.arguments = all<word, eligible>::pass};
    case ping::pair.number: return {all<blob, blob>::pass, all<blob, blob>::pass};
    default: return {};
    }
}

}  // namespace

binding binding_of(std::uint32_t program, std::uint32_t version, std::uint32_t procedure,
                   const rpcrdma::opaque_auth& credential) {
    if (is_wrapped(credential)) { return {}; }
    if (program == nfs3::program && version == 3) { return of_nfs3(procedure); }
    if (program == nfs3::program && version == 4 && procedure == 1) {
        return {nfs4::compound_arguments, nfs4::compound_results, true};
    }
    return program == ping::program && version == ping::version ? of_ping(procedure) : binding{};
}

rpcrdma::result<xdr::buffer> restore(const xdr::message& arguments, const binding& rules) {
    static constexpr std::array<std::byte, xdr::word_bytes> zeros{};
    const xdr::bytes& stream = arguments.stream;
    if (!arguments.items.empty()) {
        walk way{xdr::decoder{arguments}, SIZE_MAX};
        rules.arguments(way);
        // What comes after the last chunk is for the server to judge.
        auto met = way.found.begin();
        for (const xdr::placed_item& item : arguments.items) {
            met = std::ranges::find(met, way.found.end(), item.offset, &xdr::buffer::item::position);
            if (met == way.found.end()) { return make_error_code(xdr::errc::chunk_not_eligible); }
            ++met;
        }
    }

    xdr::buffer whole;
    std::size_t passed = 0;
    for (const xdr::placed_item& item : arguments.items) {
        const auto length = xdr::load<std::uint32_t>(stream.data() + item.offset - xdr::word_bytes);
        whole.append(stream.slice(passed, item.offset - passed));
        whole.append(item.data.first(length));
        whole.append(xdr::bytes::borrow(std::span{zeros}.first(xdr::pad_after(length))));
        passed = item.offset;
    }
    whole.append(stream.slice(passed, stream.size() - passed));
    if (whole.size() % xdr::word_bytes != 0) { return make_error_code(xdr::errc::truncated); }
    return whole;
}

rpcrdma::result<xdr::buffer> mark(const xdr::bytes& results, const binding& rules, std::size_t chunks) {
    xdr::buffer marked{results};
    if (chunks == 0) { return marked; }
    walk way{xdr::decoder{results}, chunks};
    rules.results(way);
    if (!way.in.ok() && way.found.size() < chunks) { return way.in.finish(); }
    for (const auto& [position, length] : way.found) { marked.mark_eligible(position, length); }
    return marked;
}

}  // namespace gateway
