/// What the checker answers to calls that the printed work lacks. The library's codec reads the replies.

#include "tests/support/catch.hpp"
#include "tests/support/words.hpp"
#include "tools/conform/clients/rpc_dispatch.hpp"

#include <rpcrdma/nfs3.hpp>
#include <rpcrdma/xdr/codec.hpp>

namespace rpcrdma::test {
namespace {

using namespace conform::clients;

const words root = opaque(nfs_tree::root_handle());

words name(std::string_view text) { return opaque(std::as_bytes(std::span{text})); }

/// The reply from its reply_stat on.
words reply_to(nfs_tree& tree, const words& after_direction) {
    call made{.link = {}, .message = to_bytes(words{7, 0} + after_direction)};
    dispatch(made, tree);
    return part(to_words(made.reply.stream), 2);
}

template <class Arguments, class Results>
Results results_of(nfs_tree& tree, const procedure<Arguments, Results>& called, const words& arguments) {
    const words reply = reply_to(tree, words{2, nfs_program, 3, called.number, 0, 0, 0, 0} + arguments);
    REQUIRE(part(reply, 0, 4) == words{0, 0, 0, 0});
    const blob encoded = to_bytes(part(reply, 4));
    const xdr::bytes stream = xdr::bytes::allocate(encoded.size());
    std::ranges::copy(encoded, stream.data());
    return xdr::decode<Results>(stream).value();
}

TEST_CASE("the tree's results decode", "[conform]") {
    using enum nfs3::status;
    nfs_tree tree;
    CHECK(results_of(tree, nfs3::fsstat, root).discriminant() == ok);
    CHECK(results_of(tree, nfs3::pathconf, root).discriminant() == ok);
    CHECK(results_of(tree, nfs3::commit, root + words{0, 0, 0}).discriminant() == ok);
    CHECK(results_of(tree, nfs3::readdir, root + words{0, 0, 0, 0, 4096}).discriminant() == ok);
    CHECK(results_of(tree, nfs3::readdir, root + words{~0U, ~0U, 0, 0, 4096}).discriminant() == ok);
    CHECK(results_of(tree, nfs3::readdir, root + words{0, 0, 0, 0, 8}).discriminant() == toosmall);
    CHECK(results_of(tree, nfs3::read, root + words{0, 0, 1}).discriminant() == isdir);
    CHECK(results_of(tree, nfs3::write, root + words{0, 0, 0, 0, 0}).discriminant() == acces);
    CHECK(results_of(tree, nfs3::getattr, {4, 99}).discriminant() == stale);
    CHECK(results_of(tree, nfs3::create, root).discriminant() == acces);
    CHECK(results_of(tree, nfs3::rename, root).code == acces);
    CHECK(results_of(tree, nfs3::link, root).code == acces);
    CHECK(results_of(tree, nfs3::readlink, root).discriminant() == acces);
}

TEST_CASE("the end of the checks shows as a file and as the end of ping", "[conform]") {
    nfs_tree tree;
    const words null_of_ping{2, ping_program, 1, 0, 0, 0, 0, 0};
    CHECK(results_of(tree, nfs3::lookup, root + name("done")).discriminant() == nfs3::status::noent);
    CHECK(reply_to(tree, null_of_ping) == words{0, 0, 0, 0});
    tree.show_done();
    CHECK(results_of(tree, nfs3::lookup, root + name("done")).discriminant() == nfs3::status::ok);
    CHECK(reply_to(tree, null_of_ping) == words{0, 0, 0, 1});
}

TEST_CASE("the path of SYMLINK is an eligible item", "[conform][rfc8267-4]") {
    nfs_tree tree;
    const words before = words{7, 0, 2, nfs_program, 3, 10, 0, 0, 0, 0} + root + name("link") +
                         words{1, 0777, 0, 0, 1, 0, 0, 1, 2, 5, 5};
    call made{.link = {}, .message = to_bytes(before + name("there"))};
    const parsed_arguments arguments = dispatch(made, tree);
    REQUIRE(arguments.items.size() == 1);
    CHECK(arguments.items[0].position == 4 * before.size() + 4);
    CHECK(arguments.items[0].length == 5);
}

TEST_CASE("the procedures of ping that its work lacks are served too", "[conform]") {
    nfs_tree tree;
    const words accepted{0, 0, 0, 0};
    CHECK(reply_to(tree, {2, ping_program, 1, 2, 0, 0, 0, 0, 249, 3}) == accepted + words{3, 0xf9fa0000});
    const words pair = words{1} + name("first") + words{2, 3} + name("second") + words{4};
    CHECK(reply_to(tree, words{2, ping_program, 1, 5, 0, 0, 0, 0} + pair) == accepted + pair);
}

TEST_CASE("what is not served gets the RPC error that says so", "[conform][rfc5531]") {
    nfs_tree tree;
    CHECK(reply_to(tree, {3, nfs_program, 3, 0, 0, 0, 0, 0}) == words{1, 0, 2, 2});
    CHECK(reply_to(tree, {2, nfs_program, 3, 0, 6, 0, 0, 0}) == words{1, 1, 1});
    CHECK(reply_to(tree, {2, 100227, 3, 0, 0, 0, 0, 0}) == words{0, 0, 0, 1});
    CHECK(reply_to(tree, {2, nfs_program, 4, 0, 0, 0, 0, 0}) == words{0, 0, 0, 2, 3, 3});
    CHECK(reply_to(tree, {2, nfs_program, 3, 22, 0, 0, 0, 0}) == words{0, 0, 0, 3});
    CHECK(reply_to(tree, {2, nfs_program, 3, 1, 0, 0, 0, 0, UINT32_MAX}) == words{0, 0, 0, 4});
}

}  // namespace
}  // namespace rpcrdma::test
