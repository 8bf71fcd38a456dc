/// Our client against the kernel's NFS server, whose /export holds a file "given" and a directory "many".
/// The environment names its NFS URL, a local copy of that file, the name under which to write it back, and the level
/// of security.

#include "tests/tools/nfs_client.hpp"

#include <cstdlib>
#include <fstream>
#include <set>

namespace rpcrdma::test {
namespace {

std::string setting(const char* name) {
    const char* value = std::getenv(name);
    REQUIRE(value != nullptr);
    return value;
}

struct kernel_mount {
    address server = parse_address(setting("NFS_URL")).value();
    security level = parse_security(setting("NFS_SECURITY")).value();
    /// Integrity and privacy leave no item eligible.
    bool places = level <= security::krb5;
    nfs_client nfs{server, {transport::tcp, server.host, 20048}, {level}};
    nfs3::handle root = nfs.mount("/export");
    std::string name = setting("NFS_COPY");
};

TEST_CASE_METHOD(kernel_mount, "READ and WRITE move the right bytes in every form", "[rfc8267-4]") {
    std::ifstream local{setting("NFS_GIVEN"), std::ios::binary};
    const xdr::bytes given = xdr::bytes::copy_of(std::string{std::istreambuf_iterator{local}, {}});
    const nfs3::handle source = nfs.find(root, "given");
    const nfs3::handle copy = nfs.create(root, name);
    const std::uint32_t most = ok(nfs(nfs3::fsinfo, root)).read_bytes.most;

    const std::array<std::uint32_t, 10> counts{1, 2, 3, 3000, 4096, 4097, 70002, 9003, most - 1, most};
    std::uint32_t round = 0;
    for (std::size_t offset = 0; offset < given.size(); ++round) {
        CAPTURE(offset, round);
        const std::uint32_t count = counts[round % counts.size()];
        // Without placement a large call is a long call, and its reply a long reply.
        const call_options how{.placement = count != 70002};
        const nfs3::read_ok read = ok(nfs(nfs3::read, {source, offset, count}, how));
        REQUIRE(
            same(read.data.span(), given.span().subspan(offset, std::min<std::size_t>(count, given.size() - offset))));
        REQUIRE(ok(nfs.write(copy, offset, read.data, nfs3::stability::file_sync, how)).count == read.count);
        offset += read.count;
    }
    CHECK(ok(nfs(nfs3::read, {source, given.size(), 9001})).data.empty());
    CHECK(code(nfs(nfs3::read, {root, 0, 9001})) == status::isdir);

    const counters& tally = nfs.rpc.counts();
    CHECK((tally.read_chunk_calls > 0) == places);
    CHECK(tally.long_calls > 0);
    CHECK((tally.write_chunk_replies > 0) == places);
    CHECK(tally.long_replies > 0);
    CHECK(tally.bad_messages == 0);
    CHECK(tally.connections == 1);
}

TEST_CASE_METHOD(kernel_mount, "READDIRPLUS comes in a Reply chunk", "[rfc8267-4]") {
    nfs3::readdirplus_args asked{.directory = nfs.find(root, "many"), .max_name_bytes = 8192, .max_bytes = 16384};
    std::set<std::string> names;
    for (bool at_end = false; !at_end;) {
        const auto listing = ok(nfs(nfs3::readdirplus, asked));
        for (const nfs3::entry_plus& entry : listing.entries) {
            CHECK(names.insert(entry.name).second);
            asked.cookie = entry.cookie;
        }
        asked.cookie_verifier = listing.cookie_verifier;
        at_end = listing.end_of_directory;
    }
    std::set<std::string> expected{".", ".."};
    for (int index = 1; index <= 300; ++index) { expected.insert(std::to_string(index)); }
    CHECK(names == expected);
    CHECK(nfs.rpc.counts().long_replies > 1);
}

TEST_CASE_METHOD(kernel_mount, "the text of a link travels inline or in a chunk", "[rfc8267-4]") {
    for (const std::size_t size : {1, 1001, 4000, 4095}) {
        CAPTURE(size);
        const std::string text = std::string(size - 1, 'x') + 'y';
        const auto link = ok(nfs(nfs3::symlink, {{root, name + "-link-" + std::to_string(size)}, {}, text}));
        CHECK(ok(nfs(nfs3::readlink, *link.object)).text == text);
    }
    CHECK(nfs.rpc.counts().read_chunk_calls == (places ? 2 : 0));
    CHECK(nfs.rpc.counts().write_chunk_replies == (places ? 4 : 0));
}

TEST_CASE_METHOD(kernel_mount, "calls ride out a restart of the server", "[.restart]") {
    const nfs3::handle source = nfs.find(root, "given");
    const xdr::bytes expected = ok(nfs(nfs3::read, {source, 0, 50'001})).data;
    const std::ofstream tell_the_script{setting("NFS_GIVEN") + ".reading"};
    while (nfs.rpc.counts().connections == 1) {
        const std::array calls{nfs.start(nfs3::read, {source, 0, 50'001}), nfs.start(nfs3::read, {source, 0, 50'001})};
        for (const auto& call : calls) {
            REQUIRE_FALSE(nfs.rpc.wait(call));
            REQUIRE(ok(*call->got).data == expected);
        }
    }
}

}  // namespace
}  // namespace rpcrdma::test
