/// What rpcrdma-nfsd lets a client reach: names, permissions and addresses.

#include "tests/tools/nfsd_disk.hpp"
#include "tests/tools/nfsd_fixture.hpp"
#include "tools/nfsd/mount_command.hpp"

#include <sys/xattr.h>

namespace rpcrdma::test {
namespace {

/// Of NLM, for a cookie of four bytes after its length.
struct lock_result {
    std::uint64_t cookie;
    std::uint32_t status;
};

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
    CHECK(fs::hard_link_count(secret) == 1);
    CHECK(contents(secret) == "outside");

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
    const auto outcome = [&](const fs::path& path) {
        return code(nfs->ask_mount(rpcrdma::mount3::mnt, path.string()));
    };
    CHECK(outcome(scratch.path) == status::acces);
    CHECK(outcome(directory / "..") == status::acces);
    CHECK(outcome(directory.string() + "ed") == status::acces);
    CHECK(outcome(directory / "up") == status::notdir);
    CHECK(outcome(directory / "none") == status::noent);

    CHECK(nfs->ask_mount(rpcrdma::mount3::exports).at(0).directory == server->path());
    nfs->ask_mount(rpcrdma::mount3::umnt, directory.string());
    CHECK(nfs->ask_mount(rpcrdma::mount3::dump).size() == 1);
    nfs->ask_mount(rpcrdma::mount3::umntall);
    CHECK(nfs->ask_mount(rpcrdma::mount3::dump).empty());
}

TEST_CASE("mounts and refusals are logged with the host and the path", "[log]") {
    std::mutex mutex;
    std::string lines;
    served_directory ours{[&](nfsd::settings& chosen) {
        chosen.notices = chosen.connection.log = [&](log_level /*level*/, std::string_view line) {
            const std::lock_guard lock{mutex};
            lines.append(line).append("\n");
        };
    }};
    const std::string path = ours.directory;
    ours.nfs->ask_mount(rpcrdma::mount3::umnt, path);
    ours.nfs->ask_mount(rpcrdma::mount3::mnt, path + "/ty\npo");
    ours.nfs->ask_mount(rpcrdma::mount3::mnt, "/etc");
    const std::lock_guard lock{mutex};
    CAPTURE(lines);
    for (const std::string& expected :
         {"127.0.0.1 mounted \"" + path + "\"", "127.0.0.1 unmounted \"" + path + "\"",
          "refused a mount of \"" + path + "/ty\\npo\" from 127.0.0.1: there is no such directory",
          "refused a mount of \"/etc\" from 127.0.0.1: only " + path}) {
        CHECK(lines.find(expected) != std::string::npos);
    }
}

TEST_CASE_METHOD(served_directory, "a lock is refused at once and an unlock is granted", "[rfc1813-6]") {
    test_client locker{nfs->place(), server->mount_addresses().front()};
    constexpr std::uint64_t cookie = 0x00000004'aabbccdd;
    const auto ask = [&](std::uint32_t number) {
        return *locker.call(procedure<std::uint64_t, lock_result>{number}, cookie, {.program = 100021, .version = 4});
    };
    CHECK(ask(2).cookie == cookie);
    CHECK(ask(2).status == 2);
    CHECK(ask(1).status == 2);
    CHECK(ask(4).status == 0);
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
    CHECK(nfs.attributes(file).uid == alice.uid);
    CHECK(nfs.attributes(file).gid == alice.gid);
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
    CHECK(ours.nfs->attributes(file).uid == 65534);
    CHECK(ours.nfs->attributes(file).gid == 65534);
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

TEST_CASE("a server that cannot give a file away knows after a restart whose it is", "[rfc1813-4.4]") {
    served_directory ours{[](nfsd::settings& chosen) { chosen.acts_as_others = false; }};
    const auth_sys alice{.uid = 70001, .gid = 70010};
    ours.nfs->become(alice);
    const nfs3::handle home = ours.nfs->mkdir(ours.root, "home", 0700);
    const nfs3::handle file = ours.nfs->create(home, "file", 0400);
    ours.restart();
    ours.nfs->become(alice);
    CHECK(ours.nfs->attributes(file).uid == alice.uid);
    CHECK(ours.nfs->attributes(file).gid == alice.gid);
    CHECK(code(ours.nfs->write(ours.nfs->find(home, "file"), 0, text("x"))) == status::ok);
    CHECK(code(ours.nfs->try_create(home, "next")) == status::ok);
    ours.nfs->become({.uid = 70002});
    CHECK(code(ours.call(nfs3::lookup, {home, "file"})) == status::acces);
}

TEST_CASE("an apparent owner loses a file as soon as root gives it away", "[rfc1813-3.3.2]") {
    served_directory ours{[](nfsd::settings& chosen) { chosen.acts_as_others = false; }};
    ours.nfs->become({.uid = 70001});
    const nfs3::handle file = ours.nfs->create(ours.root, "file", 0600);
    REQUIRE(code(ours.call(nfs3::read, {file, 0, 10})) == status::ok);
    ours.nfs->become({});
    REQUIRE(ours.call(nfs3::setattr, {file, {.uid = 70002}}).code == status::ok);
    ours.nfs->become({.uid = 70001});
    CHECK(code(ours.call(nfs3::read, {file, 0, 10})) == status::acces);
}

TEST_CASE("an apparent owner keeps its stored form", "[format]") {
    served_directory ours{[](nfsd::settings& chosen) { chosen.acts_as_others = false; }};
    const fs::path path = ours.directory / "file";
    std::ofstream{path}.close();
    REQUIRE(::setxattr(path.c_str(), "user.rpcrdma.owner.70001.70010", "", 0, 0) == 0);
    const nfs3::attributes shown = ours.nfs->attributes(ours.nfs->find(ours.root, "file"));
    CHECK(shown.uid == 70001);
    CHECK(shown.gid == 70010);
}

TEST_CASE("only an owner takes a set-ID bit off a file", "[rfc1813-3.3.2]") {
    served_directory ours{[](nfsd::settings& chosen) { chosen.acts_as_others &= GENERATE(false, true); }};
    ours.nfs->become({.uid = 70001, .gid = 70010});
    const nfs3::handle shared = ours.nfs->mkdir(ours.root, "shared");
    REQUIRE(ours.call(nfs3::setattr, {shared, {.mode = 02775}}).changed.after->mode == 02775);
    ours.nfs->become({.uid = 70002, .gid = 70020, .groups = {70010}});
    CHECK(ours.call(nfs3::setattr, {shared, {.mode = 0775}}).code == status::perm);
    CHECK(ours.nfs->attributes(shared).mode == 02775);
    CHECK(ours.nfs->attributes(ours.nfs->create(shared, "his")).gid == 70010);
}

TEST_CASE("CREATE opens a file that is there with no right to change its directory", "[rfc1813-3.3.8]") {
    served_directory ours{[](nfsd::settings& chosen) { chosen.read_only = GENERATE(false, true); }};
    std::ofstream{ours.directory / "file"} << "data";
    fs::permissions(ours.directory, fs::perms{0755});
    ours.nfs->become({.uid = 70001, .gid = 70010});
    const auto open = [&](const char* name) {
        return ours.call(nfs3::create,
                         {{ours.root, name}, {nfs3::create_mode::unchecked, nfs3::new_attributes{.mode = 0644}}});
    };
    const int syncs = disk::syncs_ended;
    CHECK(ok(open("file")).of_object->mode == 0666);
    CHECK(disk::syncs_ended == syncs);
    CHECK(code(ours.nfs->try_create(ours.root, "file")) == status::exist);
    CHECK(code(open("new")) == (ours.chosen.read_only ? status::rofs : status::acces));
}

TEST_CASE("a read-only export refuses every change", "[read-only]") {
    served_directory ours{[](nfsd::settings& chosen) { chosen.read_only = true; }};
    std::ofstream{ours.directory / "file"} << "data";
    const nfs3::handle file = ours.nfs->find(ours.root, "file");
    const nfs3::place name{ours.root, "file"};
    const nfs3::place free{ours.root, "free"};
    for (const status refusal :
         {code(ours.call(nfs3::setattr, {file, {.size = 0}})), code(ours.nfs->write(file, 0, text("x"))),
          code(ours.nfs->try_create(ours.root, "free")), code(ours.call(nfs3::mkdir, {free})),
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
    CHECK(code(nfs->ask_mount(rpcrdma::mount3::mnt, directory.string())) == status::acces);
    CHECK(nfs->ask_mount(rpcrdma::mount3::exports).empty());
    CHECK(nfs->rpc.wait(nfs->start(nfs3::mkdir, {{root, "folder"}})));
    CHECK(fs::is_empty(directory));
}

TEST_CASE("an allow list holds networks and by default loopback", "[allow]") {
    tools::allow_list list;
    CHECK(list.allows("127.0.0.9"));
    CHECK(list.allows("::1"));
    CHECK_FALSE(list.allows("192.0.2.1"));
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
