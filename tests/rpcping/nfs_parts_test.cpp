#include "tests/support/catch.hpp"
#include "tests/support/text.hpp"
#include "tools/rpcping/block_cursor.hpp"
#include "tools/rpcping/nfs_path.hpp"
#include "tools/rpcping/nfs_refusal.hpp"

namespace rpcping {
namespace {

using rpcrdma::test::has;

TEST_CASE("a host may come with an export", "[paths]") {
    CHECK(split_target("filer:/export/") == located_path{"filer", "/export"});
    CHECK(split_target("filer:/") == located_path{"filer", "/"});
    CHECK(split_target("filer:7:/a//b:c") == located_path{"filer:7", "/a/b:c"});
    CHECK(split_target("[::1]:/export") == located_path{"[::1]", "/export"});
    CHECK(split_target("rdma://[::1]:7/export") == located_path{"rdma://[::1]:7", "/export"});
    CHECK(split_target("rdma://filer:/export") == located_path{"rdma://filer", "/export"});
    for (const char* plain : {"filer", "filer:7", "2001:db8::2", "rdma://filer", "rdma://filer:7/", "rdma", ""}) {
        CHECK(split_target(plain) == located_path{plain, ""});
    }
}

TEST_CASE("an export may come with a host", "[paths]") {
    CHECK(parse_export("/srv//./data/") == located_path{"", "/srv/data"});
    CHECK(parse_export("/") == located_path{"", "/"});
    CHECK(parse_export("/odd:/name") == located_path{"", "/odd:/name"});
    CHECK(parse_export("filer:/srv/") == located_path{"filer", "/srv"});
    CHECK(parse_export("tag") == located_path{"", "tag"});
    CHECK_THROWS_AS(parse_export(""), std::invalid_argument);
    CHECK_THROWS_AS(parse_export("nfs://filer/srv"), std::invalid_argument);
    CHECK_THROWS_AS(parse_export("/" + std::string(1024, 'x')), std::invalid_argument);
}

TEST_CASE("a file is named from the export or from the server's root", "[paths]") {
    CHECK(path_in_export("/srv", "./a//b/") == "a/b");
    CHECK(path_in_export("/srv", "/srv/a") == "a");
    CHECK(path_in_export("/srv", "/srv2/a") == "srv2/a");
    CHECK(path_in_export("/srv", "srv/a") == "srv/a");
    CHECK(path_in_export("/", "/a") == "a");
    CHECK(path_in_export("/srv", "/srv/").empty());
    CHECK_THROWS_AS(path_in_export("/srv", "a/../../b"), std::invalid_argument);
}

TEST_CASE("each thread goes round its own blocks", "[blocks]") {
    block_cursor second{7, 1, 2};
    CHECK(std::vector{second.next(), second.next(), second.next(), second.next()} ==
          std::vector<std::uint64_t>{3, 4, 5, 3});
    block_cursor crowded{2, 5, 8};
    CHECK(std::vector{crowded.next(), crowded.next()} == std::vector<std::uint64_t>{1, 1});
}

TEST_CASE("the block of a slow call is passed over", "[blocks]") {
    block_cursor blocks{2, 0, 1};
    CHECK(blocks.claim() == 0);
    CHECK(blocks.claim() == 1);
    blocks.release(1);
    CHECK(blocks.claim() == 1);
}

TEST_CASE("a denial is put down to the level of security only if the export does not take it", "[refusal]") {
    const auto said = [](const nfs_identity& who) { return nfs_refusal(who, "READ", nfs3::status::acces).message; };
    CHECK(has(said({.uid = 7, .flavors = {390005, 390004}}), "takes --sec krb5i or krb5p"));
    CHECK(has(said({.level = rpcrdma::security::krb5, .flavors = {1}}), "leave out --sec"));
    CHECK(has(said({.uid = 7, .flavors = {390005, 1}}), "user 7"));
    CHECK(has(said({.uid = 7, .flavors = {390005, 0}}), "user 7"));
    CHECK(has(said({.uid = 7}), "user 7"));
}

TEST_CASE("a refused mount is held against the nearest export", "[refusal]") {
    const std::vector<rpcrdma::mount3::export_entry> exports{{"/srv/a", {"near"}}, {"/srv", {"far"}}, {"/\x1b[2J", {}}};
    CHECK(has(mount_refusal("/srv/a/b", "", false, exports).message, R"("/srv/a" is exported to "near")"));
    CHECK(has(mount_refusal("/srv/ab", "", true, exports).message, R"("/srv" is exported to "far")"));
    CHECK(has(mount_refusal("/srv", "", true, exports).message, "reserved port"));
    CHECK(mount_refusal("/x", "no", true, exports).message ==
          R"(MOUNT refuses /x: no; the server exports "/srv/a", "/srv", "/\x1b[2J")");
}

}  // namespace
}  // namespace rpcping
