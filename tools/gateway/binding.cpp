#include "binding.hpp"

#include "nfs4.hpp"

#include <rpcrdma/nfs3.hpp>

namespace gateway {
namespace {

namespace nfs3 = rpcrdma::nfs3;

/// The program of tools/rpcping/ping.x.
namespace ping {
constexpr std::uint32_t program = 0x20049001;
enum procedure : std::uint8_t { echo = 1, read, write, long_echo, pair };
}  // namespace ping

/// RFC 1094, section 2.2.
namespace nfs2 {
enum procedure : std::uint8_t {
    setattr = 2,
    readlink = 5,
    read,
    write = 8,
    create,
    remove,
    rename,
    link,
    symlink,
    mkdir,
    rmdir
};
}  // namespace nfs2

bool always(const xdr::message& /*arguments*/) { return true; }

/// A call that cannot be read may be the largest READ that NFS clients make.
std::size_t unknown_size(const xdr::message& /*arguments*/) { return std::size_t{1} << 20; }

/// RFC 2203, section 5.
bool is_wrapped(const rpcrdma::opaque_auth& credential) noexcept {
    constexpr std::uint32_t data = 0;
    constexpr std::uint32_t no_protection = 1;
    if (credential.flavor != rpcrdma::auth_flavor::rpcsec_gss) { return false; }
    xdr::decoder in{credential.body};
    const std::array fields{in.get_u32(), in.get_u32(), in.get_u32(), in.get_u32()};
    return fields[1] != data || fields[3] != no_protection;
}

binding of_nfs2(std::uint32_t procedure) noexcept {
    using handle = words<8>;
    using attributes = words<17>;
    switch (procedure) {
    case nfs2::readlink: return {.results = choice<nothing, arm<0, eligible>>::pass};
    case nfs2::read: return {.results = choice<nothing, arm<0, all<attributes, eligible>>>::pass};
    case nfs2::write: return {.arguments = all<handle, words<3>, eligible>::pass, .must_run_once = always};
    case nfs2::symlink: return {.arguments = all<handle, opaque, eligible>::pass, .must_run_once = always};
    case nfs2::setattr:
    case nfs2::create:
    case nfs2::remove:
    case nfs2::rename:
    case nfs2::link:
    case nfs2::mkdir:
    case nfs2::rmdir: return {.must_run_once = always};
    default: return {};
    }
}

/// Returns the count that follows `Before`.
template <class Before>
std::size_t count_after(const xdr::message& arguments) {
    walk way{xdr::decoder{arguments}, SIZE_MAX};
    Before::pass(way);
    return way.in.get_u32();
}

binding of_nfs3(std::uint32_t procedure) noexcept {
    using attributes = optional<words<21>>;
    using new_time = choice<nothing, arm<2, words<2>>>;
    using new_attributes = all<optional<word>, optional<word>, optional<word>, optional<hyper>, new_time, new_time>;
    binding rules;
    if (std::ranges::count(nfs3::changing_procedures, procedure) > 0) { rules.must_run_once = always; }
    switch (procedure) {
    case nfs3::readlink.number: rules.results = choice<nothing, arm<0, all<attributes, eligible>>>::pass; break;
    case nfs3::read.number:
        rules.results = choice<nothing, arm<0, all<attributes, words<2>, eligible>>>::pass;
        rules.is_nfs3_read = true;
        rules.bytes_asked = count_after<all<opaque, hyper>>;
        break;
    case nfs3::readdir.number: rules.bytes_asked = count_after<all<opaque, words<4>>>; break;
    case nfs3::readdirplus.number: rules.bytes_asked = count_after<all<opaque, words<5>>>; break;
    case nfs3::write.number: rules.arguments = all<opaque, hyper, words<2>, eligible>::pass; break;
    case nfs3::symlink.number: rules.arguments = all<opaque, opaque, new_attributes, eligible>::pass; break;
    default: break;
    }
    return rules;
}

/// The ping program has a binding so that rpcping and rpcrdma-conform can try a gateway.
binding of_ping(std::uint32_t procedure) noexcept {
    using blob = all<word, eligible, word>;
    switch (procedure) {
    case ping::echo: return {blob::pass, blob::pass};
    case ping::read: return {.results = eligible::pass, .bytes_asked = count_after<word>};
    case ping::write: return {.arguments = all<word, eligible>::pass};
    case ping::long_echo: return {};
    case ping::pair: return {all<blob, blob>::pass, all<blob, blob>::pass};
    default: return {.must_run_once = always};
    }
}

}  // namespace

binding binding_of(std::uint32_t program, std::uint32_t version, std::uint32_t procedure,
                   const rpcrdma::opaque_auth& credential) {
    if (procedure == 0) { return {}; }
    if (is_wrapped(credential)) { return {.bytes_asked = unknown_size}; }
    if (program == nfs3::program && version == 2) { return of_nfs2(procedure); }
    if (program == nfs3::program && version == 3) { return of_nfs3(procedure); }
    if (program == nfs3::program && version == 4 && procedure == 1) {
        return {nfs4::compound_arguments, nfs4::compound_results, nfs4::must_run_once, true, false, nfs4::bytes_asked};
    }
    if (program == ping::program && version == 1) { return of_ping(procedure); }
    return {.must_run_once = always, .bytes_asked = unknown_size};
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
