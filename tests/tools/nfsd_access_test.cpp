/// What rpcrdma-nfsd lets a client reach: handles, names, permissions and addresses.

#include "tests/tools/nfsd_fixture.hpp"
#include "tools/nfsd/mount_command.hpp"

#include <fcntl.h>

namespace rpcrdma::test {
namespace {

namespace mount = nfsd::mount;

TEST_CASE("a handle of version 1 keeps its layout", "[format]") {
    const blob stored = from_hex("00000001 aabbccdd 01020304 05060708 11223344 48c46d92");
    const nfsd::file_id file{0x0102030405060708, 0x11223344};
    CHECK(to_hex(nfsd::encode_handle(0xaabbccdd, file)) == to_hex(stored));
    CHECK(nfsd::decode_handle(0xaabbccdd, stored) == file);
    CHECK(nfsd::export_tag(file) == 0x5e34db24);
}

TEST_CASE_METHOD(served_directory, "a handle survives renames by anyone and a restart", "[handles]") {
    const nfs3::handle folder = nfs->mkdir(root, "folder");
    const nfs3::handle other = nfs->mkdir(root, "other");
    const nfs3::handle file = nfs->create(folder, "file");
    nfs->write(file, 0, text("data"));
    const auto check_alive = [&] { CHECK(ok(call(nfs3::read, {file, 0, 100})).data.text() == "data"); };

    CHECK(call(nfs3::rename, {{root, "folder"}, {other, "moved"}}).code == status::ok);
    check_alive();
    CHECK(nfs->find(folder, "..") == other);
    fs::rename(directory / "other/moved/file", directory / "behind our back");
    std::ofstream{directory / "other/moved/file"} << "another";
    check_alive();
    restart();
    check_alive();
    CHECK(nfs->find(root, "behind our back") == file);
    CHECK(nfs->mount(directory) == root);
}

TEST_CASE("handles work in a tree that is larger than the index and deeper than a path", "[handles][limits]") {
    served_directory ours{[](nfsd::settings& chosen) { chosen.max_remembered = 30; }};
    std::vector<nfs3::handle> all{ours.root};
    while (all.size() <= 20) { all.push_back(ours.nfs->mkdir(all.back(), std::string(255, 'd'))); }
    while (all.size() <= 80) { all.push_back(ours.nfs->create(all[all.size() % 21], std::to_string(all.size()))); }
    ours.restart();
    for (const nfs3::handle& each : all) { CHECK(code(ours.call(nfs3::getattr, each)) == status::ok); }

    // std::filesystem cannot remove so deep a tree.
    for (std::size_t index = 21; index < all.size(); ++index) {
        ours.call(nfs3::remove, {all[index % 21], std::to_string(index)});
    }
    for (std::size_t index = 20; index-- > 0;) {
        CHECK(ours.call(nfs3::rmdir, {all[index], std::string(255, 'd')}).code == status::ok);
    }
}

TEST_CASE_METHOD(served_directory, "no handle seems stale while its directory is being renamed", "[handles][threads]") {
    const nfs3::handle file = nfs->create(nfs->mkdir(root, "0"), "file");
    for (int round = 0; round < 100; ++round) {
        const auto rename =
            nfs->start(nfs3::rename, {{root, std::to_string(round)}, {root, std::to_string(round + 1)}});
        while (rename->completions == 0) { REQUIRE(code(call(nfs3::getattr, file)) == status::ok); }
    }
}

TEST_CASE_METHOD(served_directory, "the handle of a file that has gone is stale also once its inode is used again",
                 "[handles]") {
    const nfs3::handle file = nfs->create(root, "file");
    SECTION("removed") { call(nfs3::remove, {root, "file"}); }
    SECTION("replaced") {
        nfs->create(root, "new");
        call(nfs3::rename, {{root, "new"}, {root, "file"}});
    }
    SECTION("removed by someone else") { fs::remove(directory / "file"); }
    SECTION("moved out of the export") { fs::rename(directory / "file", scratch.path / "file"); }
    CHECK(code(call(nfs3::getattr, file)) == status::stale);
    CHECK(nfs->create(root, "next") != file);
    CHECK(code(call(nfs3::getattr, file)) == status::stale);
    restart();
    CHECK(code(call(nfs3::getattr, file)) == status::stale);
}

TEST_CASE_METHOD(served_directory, "a forged handle reaches nothing", "[handles]") {
    for (std::size_t index = 0; index < root.size(); ++index) {
        nfs3::handle spoilt = root;
        spoilt[index] ^= std::byte{1};
        CHECK(code(call(nfs3::getattr, spoilt)) == status::badhandle);
    }
    for (const std::size_t size : {0, 23, 25, 64}) {
        CHECK(code(call(nfs3::getattr, nfs3::handle(size))) == status::badhandle);
    }

    // Made as the server would, for files outside.
    const std::uint32_t tag = xdr::load<std::uint32_t>(&root[4]);
    for (const fs::path& outside : {scratch.path, scratch.path / "secret"}) {
        const nfsd::file_id file = nfsd::node{nfsd::descriptor{::open(outside.c_str(), O_PATH)}}.id();
        CHECK(code(call(nfs3::getattr, nfsd::encode_handle(tag, file))) == status::stale);
    }
    CHECK(code(call(nfs3::getattr, nfsd::encode_handle(tag + 1, nfsd::decode_handle(tag, root)))) == status::stale);
}

TEST_CASE_METHOD(served_directory, "no name and no link leads out of the export", "[confinement]") {
    CHECK(nfs->find(root, "..") == root);
    for (const std::string& name :
         {std::string{"../secret"}, std::string{"/etc"}, std::string{}, std::string{"..\0x", 4}}) {
        CHECK(code(call(nfs3::lookup, {root, name})) == status::acces);
        CHECK(code(nfs->try_create(root, name)) == status::acces);
        CHECK(call(nfs3::remove, {root, name}).code == status::acces);
    }
    CHECK(code(nfs->try_create(root, "..")) == status::exist);
    CHECK(call(nfs3::rename, {{root, ".."}, {root, "parent"}}).code == status::inval);
    CHECK(call(nfs3::rmdir, {root, "."}).code == status::inval);

    const fs::path secret = scratch.path / "secret";
    const auto before = std::pair{fs::status(secret).permissions(), fs::last_write_time(secret)};
    const nfs3::handle to_folder = *ok(call(nfs3::symlink, {{root, "up"}, {}, ".."})).object;
    const nfs3::handle to_file = *ok(call(nfs3::symlink, {{root, "out"}, {.mode = 0777}, secret.string()})).object;
    CHECK(code(call(nfs3::lookup, {to_folder, "secret"})) == status::notdir);
    CHECK(code(call(nfs3::read, {to_file, 0, 100})) == status::inval);
    CHECK(code(nfs->write(to_file, 0, text("x"))) == status::inval);
    CHECK(call(nfs3::setattr, {to_file, {.size = 0}}).code == status::inval);
    CHECK(call(nfs3::setattr, {to_file, {.mode = 0, .modified = {nfs3::time_source::client, nfs3::timestamp{1, 0}}}})
              .code == status::ok);
    CHECK(code(call(nfs3::create, {{root, "out"}, {nfs3::create_mode::unchecked, nfs3::new_attributes{.size = 0}}})) ==
          status::exist);
    CHECK(call(nfs3::link, {to_file, {root, "hard"}}).of_file->type == nfs3::file_type::symlink);
    CHECK((std::pair{fs::status(secret).permissions(), fs::last_write_time(secret)} == before));
    CHECK((fs::hard_link_count(secret) == 1 && contents(secret) == "outside"));

    // A directory that is swapped for a link to where it went.
    const nfs3::handle file = nfs->create(nfs->mkdir(root, "folder"), "file");
    fs::rename(directory / "folder", scratch.path / "folder");
    fs::create_symlink("../folder", directory / "folder");
    CHECK(code(call(nfs3::read, {file, 0, 1})) == status::stale);
}

TEST_CASE_METHOD(served_directory, "MOUNT gives the export and what lies below it", "[rfc1813-5.2]") {
    const nfs3::handle folder = nfs->mkdir(root, "folder");
    ok(call(nfs3::symlink, {{root, "up"}, {}, ".."}));
    CHECK(nfs->mount(directory.string() + "//./folder/") == folder);
    const auto outcome = [&](const fs::path& path) { return code(nfs->ask_mount(mount::mnt, path.string())); };
    CHECK(outcome(scratch.path) == status::acces);
    CHECK(outcome(directory / "..") == status::acces);
    CHECK(outcome(directory.string() + "ed") == status::acces);
    CHECK(outcome(directory / "up") == status::notdir);
    CHECK(outcome(directory / "none") == status::noent);

    CHECK(nfs->ask_mount(mount::exports).at(0).directory == server->path());
    nfs->ask_mount(mount::umnt, directory.string());
    CHECK(nfs->ask_mount(mount::dump).size() == 1);
    nfs->ask_mount(mount::umntall);
    CHECK(nfs->ask_mount(mount::dump).empty());
}

TEST_CASE("permissions follow the caller whether the kernel judges or the server", "[rfc1813-4.4]") {
    const bool by_kernel = GENERATE(false, true) && nfsd::can_act_as_others();
    served_directory ours{[&](nfsd::settings& chosen) { chosen.acts_as_others = by_kernel; }};
    nfs_client& nfs = *ours.nfs;
    const auth_sys alice{.uid = 70001, .gid = 70010};
    const auth_sys bob{.uid = 70002, .gid = 70020, .groups = {70010}};
    const auth_sys eve{.uid = 70003, .gid = 70030};
    const auto can_read = [&](const nfs3::handle& file) { return code(nfs(nfs3::read, {file, 0, 1})) == status::ok; };

    nfs.become(alice);
    const nfs3::handle home = nfs.mkdir(ours.root, "home", 0750);
    const nfs3::handle shared = nfs.mkdir(ours.root, "shared", 01777);
    const nfs3::handle file = nfs.create(home, "file", 0440);
    nfs.create(shared, "hers", 0666);
    CHECK((nfs.attributes(file).uid == alice.uid && nfs.attributes(file).gid == alice.gid));
    // An owner gets past the mode, but is told the truth.
    CHECK(code(nfs.write(file, 0, text("x"))) == status::ok);
    CHECK(ok(nfs(nfs3::access, {file, 0x3f})).granted == nfs3::may_read);
    CHECK(nfs.attributes(file).mode == 0440);
    CHECK(nfs(nfs3::setattr, {file, {.uid = bob.uid}}).code == status::perm);
    CHECK(nfs(nfs3::setattr, {file, {.gid = eve.gid}}).code == status::perm);

    nfs.become(bob);
    CHECK(can_read(nfs.find(home, "file")));
    CHECK(code(nfs.write(file, 0, text("y"))) == status::acces);
    CHECK(nfs(nfs3::setattr, {file, {.size = 0}}).code == status::acces);
    CHECK(nfs(nfs3::setattr, {file, {.mode = 0666}}).code == status::perm);
    CHECK(nfs(nfs3::setattr, {file, {.modified = {nfs3::time_source::client, nfs3::timestamp{}}}}).code ==
          status::perm);
    CHECK(code(nfs.try_create(home, "his")) == status::acces);
    CHECK(nfs(nfs3::remove, {home, "file"}).code == status::acces);
    CHECK(nfs(nfs3::remove, {shared, "hers"}).code == status::perm);
    nfs.create(shared, "his");
    CHECK(nfs(nfs3::rename, {{shared, "his"}, {shared, "hers"}}).code == status::perm);
    CHECK(nfs(nfs3::link, {file, {shared, "stolen"}}).code == status::perm);
    CHECK(code(nfs(nfs3::mknod, {{shared, "disk"}, {nfs3::file_type::block, nfs3::new_device{}}})) == status::perm);

    // To the system calls the last of these would mean "stay root".
    for (const auth_sys& stranger : {eve, auth_sys{.uid = 0xffffffff, .gid = 0xffffffff}}) {
        nfs.become(stranger);
        CHECK_FALSE(can_read(file));
        CHECK(code(nfs(nfs3::lookup, {home, "file"})) == status::acces);
        CHECK(code(nfs(nfs3::readdir, {.directory = home, .max_bytes = 1000})) == status::acces);
    }
    nfs.become({});
    CHECK(can_read(file));
    CHECK(ours.contents("home/file") == "x");
}

TEST_CASE("root and a caller without a name are nobody", "[rfc1813-4.4]") {
    served_directory ours{[](nfsd::settings& chosen) { chosen.squashes_root = true; }};
    std::ofstream{ours.directory / "private"} << "x";
    fs::permissions(ours.directory / "private", fs::perms{0660});
    if (GENERATE(false, true)) { ours.nfs->credential = {}; }

    CHECK(code(ours.call(nfs3::read, {ours.nfs->find(ours.root, "private"), 0, 1})) == status::acces);
    const nfs3::handle file = ours.nfs->create(ours.root, "file");
    CHECK((ours.nfs->attributes(file).uid == 65534 && ours.nfs->attributes(file).gid == 65534));
    CHECK(code(ours.nfs->write(file, 0, text("x"))) == status::ok);

    ours.nfs->credential = {auth_flavor::rpcsec_gss};
    CHECK(ours.nfs->rpc.wait(ours.nfs->start(nfs3::getattr, file)) == errc::auth_error);
}

TEST_CASE("a server that cannot give a file away lets nobody make it set-user-ID", "[confinement]") {
    served_directory ours{[](nfsd::settings& chosen) { chosen.acts_as_others = false; }};
    ours.nfs->become({.uid = 70001});
    const nfs3::handle file = ours.nfs->create(ours.root, "file", 06755);
    CHECK(ours.nfs->attributes(file).mode == 0755);
    CHECK(ours.call(nfs3::setattr, {file, {.mode = 06711}}).changed.after->mode == 0711);
}

TEST_CASE("a read-only export refuses every change", "[read-only]") {
    served_directory ours{[](nfsd::settings& chosen) { chosen.read_only = true; }};
    std::ofstream{ours.directory / "file"} << "data";
    const nfs3::handle file = ours.nfs->find(ours.root, "file");
    const nfs3::place name{ours.root, "file"};
    const nfs3::place free{ours.root, "free"};
    for (const status refusal :
         {code(ours.call(nfs3::setattr, {file, {.size = 0}})), code(ours.nfs->write(file, 0, text("x"))),
          code(ours.call(nfs3::create, {free})), code(ours.call(nfs3::mkdir, {free})),
          code(ours.call(nfs3::symlink, {free, {}, "x"})), code(ours.call(nfs3::mknod, {free})),
          code(ours.call(nfs3::remove, name)), code(ours.call(nfs3::rmdir, name)),
          code(ours.call(nfs3::rename, {name, free})), code(ours.call(nfs3::link, {file, free}))}) {
        CHECK(refusal == status::rofs);
    }
    CHECK(ok(ours.call(nfs3::access, {file, 0x0d})).granted == nfs3::may_read);
    CHECK(ok(ours.call(nfs3::read, {file, 0, 9})).data.text() == "data");
}

TEST_CASE_METHOD(served_directory, "a client outside the allowed networks is refused even with a handle", "[allow]") {
    chosen.allowed.add("192.0.2.0/24");
    chosen.listen = {{GENERATE(transport::iwarp, transport::tcp), "127.0.0.1", 0}};
    restart();
    CHECK(code(nfs->ask_mount(mount::mnt, directory.string())) == status::acces);
    CHECK(nfs->ask_mount(mount::exports).empty());
    CHECK(nfs->rpc.wait(nfs->start(nfs3::mkdir, {{root, "folder"}})));
    CHECK(fs::is_empty(directory));
}

TEST_CASE("an allow list holds networks and by default loopback", "[allow]") {
    tools::allow_list list;
    CHECK((list.allows("127.0.0.9") && list.allows("::1") && !list.allows("192.0.2.1")));
    for (const char* each : {"192.0.2.64/27", "2001:db8::/33", "198.51.100.7"}) { list.add(each); }
    for (const char* inside : {"192.0.2.64", "192.0.2.95", "2001:db8:7fff::1", "198.51.100.7"}) {
        CHECK(list.allows(inside));
    }
    for (const char* outside :
         {"192.0.2.63", "192.0.2.96", "2001:db8:8000::", "198.51.100.6", "127.0.0.1", "c000:240::", "fe80::1%eth0"}) {
        CHECK_FALSE(list.allows(outside));
    }
    for (const char* wrong : {"", "host", "192.0.2/24", "192.0.2.0/33", "192.0.2.0/", "::/129"}) {
        CHECK_THROWS_AS(list.add(wrong), std::invalid_argument);
    }
}

TEST_CASE("the mount command can be pasted into a shell", "[mount]") {
    CHECK(nfsd::mount_command({transport::iwarp, "::", 20049}, 20048, "/srv/a", {}) ==
          "mount -t nfs -o vers=3,proto=rdma,port=20049,mountproto=tcp,mountport=20048,nolock 127.0.0.1:/srv/a /mnt");
    CHECK(
        nfsd::mount_command({transport::tcp, "2001:db8::1", 7}, 8, "/it's here", {}) ==
        R"(mount -t nfs -o vers=3,proto=tcp6,port=7,mountproto=tcp6,mountport=8,nolock '[2001:db8::1]:/it'\''s here' /mnt)");
}

}  // namespace
}  // namespace rpcrdma::test
