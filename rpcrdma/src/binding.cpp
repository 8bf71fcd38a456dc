#include "rpcrdma/src/nfs4.hpp"
#include "xdr/src/pad.hpp"

#include <rpcrdma/nfs3.hpp>
#include <rpcrdma/ulb/binding.hpp>

namespace rpcrdma::ulb {
namespace {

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

}  // namespace

std::optional<binding> nfs_binding(std::uint32_t program, std::uint32_t version, std::uint32_t procedure) noexcept {
    if (program != nfs3::program) { return std::nullopt; }
    switch (version) {
    case 2: return of_nfs2(procedure);
    case 3: return of_nfs3(procedure);
    case 4:
        if (procedure != nfs4::compound) { return binding{}; }
        return binding{nfs4::compound_arguments, nfs4::compound_results, nfs4::must_run_once, nfs4::bytes_asked};
    default: return std::nullopt;
    }
}

/// RFC 2203, section 5.
bool is_wrapped(const opaque_auth& credential) noexcept {
    constexpr std::uint32_t data = 0;
    constexpr std::uint32_t no_protection = 1;
    if (credential.flavor != auth_flavor::rpcsec_gss) { return false; }
    xdr::decoder in{credential.body};
    const std::array fields{in.get_u32(), in.get_u32(), in.get_u32(), in.get_u32()};
    return fields[1] != data || fields[3] != no_protection;
}

std::error_code check_chunks(const xdr::message& arguments, const binding& rules) {
    if (arguments.items.empty()) { return {}; }
    walk way{xdr::decoder{arguments}, SIZE_MAX};
    rules.arguments(way);
    // What comes after the last chunk is for the server to judge.
    auto met = way.found.begin();
    for (const xdr::placed_item& item : arguments.items) {
        met = std::ranges::find(met, way.found.end(), item.offset, &xdr::buffer::item::position);
        if (met == way.found.end()) { return xdr::errc::chunk_not_eligible; }
        ++met;
    }
    return {};
}

result<xdr::buffer> restore(const xdr::message& arguments, const binding& rules) {
    if (const std::error_code error = check_chunks(arguments, rules)) { return error; }
    const xdr::bytes& stream = arguments.stream;
    xdr::buffer whole;
    std::size_t passed = 0;
    for (const xdr::placed_item& item : arguments.items) {
        const auto length = xdr::load<std::uint32_t>(stream.data() + item.offset - xdr::word_bytes);
        whole.append(stream.slice(passed, item.offset - passed));
        const std::size_t end = whole.size() + length;
        for (const xdr::bytes& piece : item.pieces()) { whole.append(piece); }
        whole.truncate(end, 0);
        whole.append(xdr::bytes::borrow(detail::pad_for(length)));
        passed = item.offset;
    }
    whole.append(stream.slice(passed, stream.size() - passed));
    if (whole.size() % xdr::word_bytes != 0) { return make_error_code(xdr::errc::truncated); }
    return whole;
}

result<xdr::buffer> mark(const xdr::bytes& results, const binding& rules, std::size_t chunks) {
    xdr::buffer marked{results};
    if (chunks == 0) { return marked; }
    walk way{xdr::decoder{results}, chunks};
    rules.results(way);
    if (!way.in.ok() && way.found.size() < chunks) { return way.in.finish(); }
    for (const auto& [position, length] : way.found) { marked.mark_eligible(position, length); }
    return marked;
}

}  // namespace rpcrdma::ulb
