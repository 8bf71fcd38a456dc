/// NFSACL, and what an ACL allows.

#include "tests/tools/nfsd_fixture.hpp"

namespace rpcrdma::test {
namespace {

namespace acl = nfsd::nfsacl;

enum tag : std::uint32_t { owner = 1, user = 2, owning_group = 4, mask = 16, other = 32 };

constexpr std::uint32_t alice = 70001;
constexpr std::uint32_t bob = 70002;
constexpr std::uint32_t staff = 70010;

acl::list list_of(const std::vector<acl::entry>& entries, std::uint32_t extra_tag = 0) {
    acl::list made{.count = static_cast<std::uint32_t>(entries.size())};
    for (const acl::entry& each : entries) { made.entries.push_back({each.tag | extra_tag, each.id, each.rights}); }
    return made;
}

/// Alice has a private file, on a server that lets the kernel judge if it can, and on one that does not.
struct alices_file : served_directory {
    alices_file() : served_directory{[](nfsd::settings& given) { given.acts_as_others &= GENERATE(true, false); }} {
        nfs->become({.uid = alice, .gid = staff});
        file = nfs->create(root, "file", 0600);
    }

    status set(const std::vector<acl::entry>& entries) {
        return nfs->ask_acls(acl::setacl, {file, {acl::access_list, list_of(entries)}}).code;
    }
    std::vector<acl::entry> get() {
        return ok(nfs->ask_acls(acl::getacl, {file, acl::access_list})).found.access.entries;
    }

    nfs3::handle file;
};

TEST_CASE_METHOD(alices_file, "an ACL lets the user whom it names in as far as its mask allows", "[nfsacl]") {
    const std::vector<acl::entry> shared{
        {owner, alice, 6}, {user, bob, 6}, {owning_group, staff, 0}, {mask, 0, 4}, {other, 0, 0}};
    REQUIRE(set(shared) == status::ok);
    CHECK(get() == shared);
    CHECK(nfs->attributes(file).mode == 0640);

    nfs->become({.uid = bob, .gid = bob});
    CHECK(code(call(nfs3::read, {file, 0, 1})) == status::ok);
    CHECK(code(nfs->write(file, 0, text("x"))) == status::acces);
    CHECK(set({}) == status::perm);
    nfs->become({.uid = 70003, .gid = staff});
    CHECK(code(call(nfs3::read, {file, 0, 1})) == status::acces);

    nfs->become({.uid = alice, .gid = staff});
    REQUIRE(set({{owner, 0, 6}, {owning_group, 0, 4}, {mask, 0, 4}, {other, 0, 0}}) == status::ok);
    nfs->become({.uid = bob, .gid = bob});
    CHECK(code(call(nfs3::read, {file, 0, 1})) == status::acces);
}

TEST_CASE_METHOD(alices_file, "a file without an ACL shows its mode as one", "[nfsacl]") {
    CHECK(get() == std::vector<acl::entry>{{owner, alice, 6}, {owning_group, staff, 0}, {mask, 0, 0}, {other, 0, 0}});
    const acl::lists counted = ok(nfs->ask_acls(acl::getacl, {file, acl::access_count | acl::default_list})).found;
    CHECK(counted.access.count == 4);
    CHECK(counted.access.entries.empty());
    CHECK(counted.inherited.count == 0);
}

TEST_CASE_METHOD(alices_file, "a new file inherits its directory's default ACL", "[nfsacl]") {
    const nfs3::handle folder = nfs->mkdir(root, "folder");
    const acl::list inherited =
        list_of({{owner, 0, 7}, {user, bob, 7}, {owning_group, 0, 5}, {mask, 0, 7}, {other, 0, 5}}, acl::default_tag);
    REQUIRE(nfs->ask_acls(acl::setacl, {folder, {acl::default_list, {}, inherited}}).code == status::ok);
    CHECK(nfs->ask_acls(acl::setacl, {file, {acl::default_list, {}, inherited}}).code == status::acces);
    file = nfs->create(folder, "new", 0666);
    CHECK(nfs->attributes(file).mode == 0664);
    CHECK(get().at(1) == acl::entry{user, bob, 7});
}

TEST_CASE_METHOD(alices_file, "an ACL that makes no sense changes nothing", "[nfsacl]") {
    const std::vector<acl::entry> before = get();
    CHECK(set({{owner, 0, 7}, {other, 0, 7}}) == status::inval);
    CHECK(set({{owner, 0, 7}, {user, bob, 7}, {owning_group, 0, 7}, {other, 0, 7}}) == status::inval);
    CHECK(set({{owner, 0, 7}, {owner, 0, 7}, {owning_group, 0, 7}, {other, 0, 7}}) == status::inval);
    CHECK(set({{owner, 0, 8}, {owning_group, 0, 7}, {other, 0, 7}}) == status::inval);
    CHECK(set({{owner, 0, 7}, {3, 0, 7}, {owning_group, 0, 7}, {other, 0, 7}}) == status::inval);
    CHECK(set({{owner, 0, 7}, {0x10004, 0, 7}, {other, 0, 7}}) == status::inval);
    CHECK(code(nfs->ask_acls(acl::getacl, {file, 0x10})) == status::inval);
    CHECK(get() == before);
}

}  // namespace
}  // namespace rpcrdma::test
