/// What the network thread answers itself must be what a disk thread would have answered.

#include "tests/tools/nfsd_disk.hpp"
#include "tests/tools/nfsd_fixture.hpp"
#include "tools/nfsd/network_thread.hpp"
#include "tools/nfsd/posix_acl.hpp"

#include <fcntl.h>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;
using nfs3::stability;

constexpr std::uint32_t some_user = 4242;

/// What the server learns of a file lasts only if that has not just changed.
void let_times_settle() { std::this_thread::sleep_for(60ms); }

const char* disk_or_memory() {
    const char* disk = std::getenv("RPCRDMA_TEST_DISK");
    return disk != nullptr ? disk : "/dev/shm";
}

/// An export with a server that acts as others if it can, and again with one that does not.
struct each_export {
    each_export()
        : place{disk_or_memory()}, served{[&](nfsd::settings& chosen) {
              fs::create_directory(top);
              fs::permissions(top, fs::perms::all);
              chosen.directory = top;
              chosen.acts_as_others = GENERATE(true, false) && chosen.acts_as_others;
          }} {}

    served_directory::scratch_folder place;
    fs::path top = place.path / "export";
    served_directory served;
    nfs_client& nfs = *served.nfs;
};

std::uint64_t disk_calls(const nfsd::nfs_server& server) {
    const std::vector<tools::own_counter> all = server.counters();
    return std::ranges::find(all, "nfsd_disk_calls", &tools::own_counter::name)->value;
}

TEST_CASE("questions about cached files reach no disk thread", "[nfsd][loop][threads]") {
    each_export ours;
    const nfs3::handle folder = ours.nfs.mkdir(ours.served.root, "folder");
    const nfs3::handle file = ours.nfs.create(folder, "file");
    ours.nfs.write(file, 0, on_heap(1 << 20));
    const std::uint32_t id = GENERATE(0U, some_user);
    ours.nfs.become({.uid = id, .gid = id});
    let_times_settle();
    const auto ask = [&] {
        CHECK(ours.nfs.attributes(file).size == 1 << 20);
        CHECK(ours.nfs.find(folder, "file") == file);
        CHECK(code(ours.nfs(nfs3::lookup, {folder, "other"})) == status::noent);
        CHECK(ok(ours.nfs(nfs3::access, {file, nfs3::may_read | nfs3::may_execute})).granted == nfs3::may_read);
    };
    ask();
    const std::uint64_t before = disk_calls(*ours.served.server);
    ask();
    CHECK(disk_calls(*ours.served.server) == before);

    // A file stays open for up to half a second, so a READ now and then may find it closed.
    for (int count = 0; count < 20; ++count) {
        CHECK(same(ok(ours.nfs(nfs3::read, {file, 0, 1 << 20})).data.span(), pattern(1 << 20)));
    }
    CHECK(disk_calls(*ours.served.server) < before + 10);
}

TEST_CASE("a change on the host shows in the next answer", "[nfsd][loop][rfc1813-4.4][confinement]") {
    each_export ours;
    const nfs3::handle folder = ours.nfs.mkdir(ours.served.root, "folder");
    const nfs3::handle file = ours.nfs.create(folder, "file");
    ours.nfs.become({.uid = some_user, .gid = some_user});
    let_times_settle();
    const auto look_up = [&] { return ours.nfs(nfs3::lookup, {folder, "file"}); };
    const auto rights = [&] { return ok(ours.nfs(nfs3::access, {file, nfs3::may_read})).granted; };
    std::uint64_t before = 0;
    for (int round = 0; round < 2; ++round) {
        before = disk_calls(*ours.served.server);
        REQUIRE(ok(look_up()).object == file);
        REQUIRE(rights() == nfs3::may_read);
    }
    REQUIRE(disk_calls(*ours.served.server) == before);
    const auto shut_out = [](const fs::path& path) {
        using enum nfsd::acl_tag;
        const nfsd::node held{nfsd::descriptor{::open(path.c_str(), O_PATH)}};
        const std::uint32_t mode = held.attributes().mode;
        const auto bits = [&](unsigned shift) { return static_cast<std::uint16_t>(mode >> shift & 7U); };
        write_acl(held, nfsd::acl_kind::access,
                  {{owner, 0, bits(6)},
                   {nfsd::acl_tag::user, some_user, 0},
                   {owning_group, 0, bits(3)},
                   {mask, 0, bits(3)},
                   {other, 0, bits(0)}});
    };

    SECTION("an ACL that leaves the mode as it was") {
        shut_out(ours.top / "folder/file");
        CHECK(rights() == 0);
        shut_out(ours.top / "folder");
        CHECK(code(look_up()) == status::acces);
    }
    SECTION("a size") {
        fs::resize_file(ours.top / "folder/file", 5);
        CHECK(ours.nfs.attributes(file).size == 5);
    }
    SECTION("another file of that name") {
        std::ofstream{ours.top / "new"} << "x";
        fs::rename(ours.top / "new", ours.top / "folder/file");
        CHECK(code(ours.nfs(nfs3::getattr, file)) == status::stale);
        CHECK(ok(look_up()).object != file);
    }
    SECTION("its directory leaves the export and a link takes the place") {
        fs::rename(ours.top / "folder", ours.place.path / "outside");
        fs::create_directory_symlink("../outside", ours.top / "folder");
        CHECK(code(ours.nfs(nfs3::getattr, file)) == status::stale);
        CHECK(code(look_up()) == status::stale);
    }
}

TEST_CASE("the mode decides only where the kernel would say the same", "[nfsd][rfc1813-4.4]") {
    const served_directory::scratch_folder scratch;
    const bool acts_as_others = GENERATE(true, false) && nfsd::can_act_as_others();
    const fs::path path = scratch.path / "file";
    if (GENERATE(true, false)) {
        fs::create_directory(path);
    } else {
        std::ofstream{path} << 'x';
    }
    if (::geteuid() == 0 && acts_as_others) { REQUIRE(::chown(path.c_str(), some_user, some_user) == 0); }
    nfsd::node file{nfsd::descriptor{::open(path.c_str(), O_PATH)}};
    int decided = 0;
    int differences = 0;
    std::thread{[&] {  // Judging changes a thread's groups.
        for (std::uint32_t mode = 0; mode <= 0777; ++mode) {
            file.set_mode(mode);
            file.refresh();
            for (const std::uint32_t id : {0U, file.attributes().uid, some_user + 1}) {
                const nfsd::caller who{auth_sys{.uid = id, .gid = id}, false, acts_as_others, false};
                for (const int rights : {R_OK, W_OK, X_OK, W_OK | X_OK}) {
                    const auto plain = who.judge_by_mode(file, rights);
                    decided += plain ? 1 : 0;
                    differences += plain && plain != who.judge(file, rights) ? 1 : 0;
                }
            }
        }
    }}
        .join();
    CHECK(decided > 512);
    CHECK(differences == 0);
}

TEST_CASE("a look is shared only by calls that had arrived before it", "[nfsd]") {
    using clock = std::chrono::steady_clock;
    nfsd::sightings seen;
    int looks = 0;
    const auto look = [&] {
        ++looks;
        return std::shared_ptr<const nfsd::node>{};
    };
    const clock::time_point arrived = clock::now() - 1ms;
    const nfsd::sighting first = seen.get({1, 1}, "", arrived, look);
    for (int name = 0; name < 10; ++name) { seen.get({1, 1}, std::to_string(name), arrived, look); }
    CHECK(seen.get({1, 1}, "", arrived, look).began == first.began);
    CHECK(looks == 11);
    seen.get({1, 2}, "", arrived, look);
    seen.get({1, 1}, "", first.began, look);
    CHECK(looks == 13);
}

TEST_CASE_METHOD(served_directory, "WRITEs that come together share a sync and keep their own results",
                 "[nfsd][rfc1813-3.3.7]") {
    const std::array files{nfs->create(root, "one"), nfs->create(root, "two")};
    const int syncs_before = disk::syncs_ended;
    std::vector<call_handle<decltype(nfs3::write)::results_type>> writes;
    for (std::uint32_t index = 0; index < 16; ++index) {
        const std::uint32_t count = index == 4 ? 2 : 1;
        const xdr::bytes letter = text(std::string(1, static_cast<char>('a' + index)));
        writes.push_back(
            nfs->start(nfs3::write, {files.at(index % 2), index / 2, count, stability::file_sync, letter}));
    }
    for (const auto& each : writes) {
        REQUIRE_FALSE(nfs->rpc.wait(each));
        if (each == writes[4]) {
            CHECK(code(*each->got) == status::inval);
        } else {
            CHECK(ok(*each->got).committed == stability::file_sync);
        }
    }
    CHECK(disk::syncs_ended - syncs_before < 8);
    CHECK(contents("one") == std::string("ac\0gikmo", 8));
    CHECK(contents("two") == "bdfhjlnp");
}

TEST_CASE_METHOD(served_directory, "WRITEs of two users to one file are judged apart", "[nfsd][rfc1813-4.4]") {
    const nfs3::handle file = nfs->create(root, "file", 0600);
    const auto allowed = nfs->start(nfs3::write, {file, 0, 1, stability::unstable, text("a")});
    nfs->become({.uid = some_user, .gid = some_user});
    CHECK(code(nfs->write(file, 1, text("b"))) == status::acces);
    REQUIRE_FALSE(nfs->rpc.wait(allowed));
    CHECK(contents("file") == "a");
}

}  // namespace
}  // namespace rpcrdma::test
