/// rpcrdma-nfsd on, and above, file systems of the test's own. The script of the same name gives it a mount namespace.

#include "tests/tools/nfsd_disk.hpp"
#include "tests/tools/nfsd_fixture.hpp"

#include <rpcrdma/xdr/wire.hpp>

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/mount.h>

#include <set>

namespace rpcrdma::test {
namespace {

using scratch_folder = served_directory::scratch_folder;

class mounted {
public:
    mounted(fs::path at, const char* type, const std::string& options = "", const fs::path& source = "test",
            unsigned long flags = 0)
        : path{std::move(at)} {
        if (!fs::exists(path)) { fs::create_directory(path); }
        REQUIRE(::mount(source.c_str(), path.c_str(), type, flags, options.c_str()) == 0);
    }
    mounted(const mounted&) = delete;
    mounted& operator=(const mounted&) = delete;
    ~mounted() { ::umount2(path.c_str(), MNT_DETACH); }

    void change(unsigned long flags) const {
        REQUIRE(::mount(nullptr, path.c_str(), nullptr, MS_REMOUNT | MS_BIND | flags, nullptr) == 0);
    }

    fs::path path;
};

auto exporting(const fs::path& path) {
    return [path](nfsd::settings& chosen) { chosen.directory = path; };
}

/// The lower layer has `folder/file`, and `many` with 300 files.
struct overlay {
    overlay() {
        for (const char* each : {"lower/folder", "lower/many", "upper", "work"}) {
            fs::create_directories(layers.path / each);
        }
        std::ofstream{layers.path / "lower/folder/file"} << "lower";
        for (int index = 0; index < 300; ++index) { std::ofstream{layers.path / "lower/many" / std::to_string(index)}; }
        const std::string at = layers.path;
        // A copy must be born on another tick of the clock.
        std::this_thread::sleep_for(std::chrono::milliseconds{20});
        merged.emplace(scratch.path / "merged", "overlay",
                       "lowerdir=" + at + "/lower,upperdir=" + at + "/upper,workdir=" + at + "/work");
    }

    scratch_folder scratch;
    mounted layers{scratch.path / "layers", "tmpfs"};
    std::optional<mounted> merged;
};

/// On a file system without handles of its own, release 1 took the time of birth for the generation.
nfsd::file_id id_in_release_1(const fs::path& path) {
    struct statx seen{};
    REQUIRE(::statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &seen) == 0);
    std::array<std::byte, 12> birth{};
    xdr::store(xdr::store(birth.data(), std::int64_t{seen.stx_btime.tv_sec}), seen.stx_btime.tv_nsec);
    return {seen.stx_ino, (seen.stx_mask & STATX_BTIME) != 0 ? nfsd::digest(birth) : 0};
}

TEST_CASE_METHOD(overlay, "handles on overlayfs outlast a copy-up", "[.mounts]") {
    served_directory ours{exporting(merged->path)};
    const nfs3::handle folder = ours.nfs->find(ours.root, "folder");
    const nfs3::handle file = ours.nfs->find(folder, "file");
    const std::uint64_t file_id = ours.nfs->attributes(file).file_id;
    SECTION("SETATTR") { CHECK(ours.call(nfs3::setattr, {file, {.size = 0}}).code == status::ok); }
    SECTION("WRITE") { CHECK(code(ours.nfs->write(file, 0, text("x"))) == status::ok); }
    SECTION("RENAME") {
        CHECK(ours.call(nfs3::rename, {{folder, "file"}, {ours.root, "moved"}}).code == status::ok);
        CHECK(ours.call(nfs3::rename, {{ours.root, "moved"}, {folder, "file"}}).code == status::ok);
    }
    SECTION("LINK") { CHECK(ours.call(nfs3::link, {file, {ours.root, "second"}}).code == status::ok); }
    CHECK(code(ours.nfs->write(file, 0, text("upper"))) == status::ok);
    CHECK(ours.contents("folder/file") == "upper");
    CHECK(ours.nfs->attributes(file).file_id == file_id);
    CHECK(ours.nfs->attributes(ours.nfs->find(folder, "file")).size == 5);
}

TEST_CASE_METHOD(overlay, "handles that release 1 gave out on overlayfs still work", "[.mounts][format]") {
    const std::uint32_t tag = nfsd::export_tag(id_in_release_1(merged->path));
    const nfs3::handle root = nfsd::encode_handle(tag, id_in_release_1(merged->path));
    const nfs3::handle folder = nfsd::encode_handle(tag, id_in_release_1(merged->path / "folder"));
    const nfs3::handle file = nfsd::encode_handle(tag, id_in_release_1(merged->path / "folder/file"));
    served_directory ours{exporting(merged->path)};
    for (int round = 0; round < 2; ++round) {
        for (const nfs3::handle& each : {root, folder, file}) {
            CHECK(code(ours.call(nfs3::getattr, each)) == status::ok);
        }
        CHECK(code(ours.nfs->write(file, 0, text("upper"))) == status::ok);
    }
}

TEST_CASE_METHOD(overlay, "a listing on overlayfs skips nothing while its entries are removed", "[.mounts]") {
    served_directory ours{exporting(merged->path)};
    nfs3::readdir_args asked{.directory = ours.nfs->find(ours.root, "many"), .max_bytes = 1000};
    for (bool at_end = false; !at_end;) {
        const auto listed = ok(ours.call(nfs3::readdir, asked));
        for (const nfs3::entry& each : listed.entries) {
            if (each.name[0] != '.') {
                CHECK(ours.call(nfs3::remove, {asked.directory, each.name}).code == status::ok);
            }
            asked.cookie = each.cookie;
        }
        at_end = listed.end_of_directory;
    }
    CHECK(ours.call(nfs3::rmdir, {ours.root, "many"}).code == status::ok);
}

TEST_CASE("ACCESS heeds a read-only mount and ignores a noexec one", "[.mounts][rfc1813-3.3.4]") {
    const scratch_folder scratch;
    const mounted exported{scratch.path / "export", "tmpfs"};
    served_directory ours{exporting(exported.path)};
    const nfs3::handle file = ours.nfs->create(ours.root, "program", 0777);
    exported.change(MS_RDONLY | MS_NOEXEC);
    ours.nfs->become({.uid = GENERATE(0U, 70001U)});
    CHECK(ok(ours.call(nfs3::access, {file, 0x3f})).granted == (nfs3::may_read | nfs3::may_execute));
    CHECK(ok(ours.call(nfs3::access, {ours.root, 0x3f})).granted == (nfs3::may_read | nfs3::may_look_up));
    CHECK(code(ours.nfs->write(file, 0, text("x"))) == status::rofs);
}

TEST_CASE("what was judged while the file system was read-only grants nothing afterwards", "[.mounts][rfc1813-3.3.4]") {
    const scratch_folder scratch;
    const mounted exported{scratch.path / "export", "tmpfs"};
    served_directory ours{exporting(exported.path)};
    const nfs3::handle file = ours.nfs->create(ours.root, "file", 0644);
    ours.nfs->become({.uid = 70001});
    std::this_thread::sleep_for(std::chrono::milliseconds{60});  // A verdict is kept only on a file that has settled.
    for (const unsigned long flags : {static_cast<unsigned long>(MS_RDONLY), 0UL}) {
        REQUIRE(::mount(nullptr, exported.path.c_str(), nullptr, MS_REMOUNT | flags, nullptr) == 0);
        CHECK(ok(ours.call(nfs3::access, {file, 0x3f})).granted == nfs3::may_read);
    }
}

TEST_CASE("a mount point in the export shows as an empty directory or file", "[.mounts][confinement]") {
    served_directory ours{{}, GENERATE(true, false)};
    const mounted inner{ours.directory / "inner", "tmpfs"};
    std::ofstream{inner.path / "secret"} << "outside";
    std::ofstream{ours.directory / "bound"}.close();
    const mounted bound{ours.directory / "bound", nullptr, "", ours.scratch.path / "secret", MS_BIND};

    const auto listed = ok(ours.call(nfs3::readdirplus, {.directory = ours.root, .max_bytes = 4000}));
    CHECK(listed.entries.size() == 4);
    for (const nfs3::entry_plus& each : listed.entries) { CHECK(each.of_object); }
    const nfs3::handle point = ours.nfs->find(ours.root, "inner");
    const nfs3::handle file = ours.nfs->find(ours.root, "bound");
    if (GENERATE(false, true)) { ours.restart(); }

    CHECK(ours.nfs->attributes(point).type == nfs3::file_type::directory);
    CHECK(ok(ours.call(nfs3::readdir, {.directory = point, .max_bytes = 4000})).entries.size() == 2);
    CHECK(ours.nfs->find(point, "..") == ours.root);
    CHECK(code(ours.call(nfs3::lookup, {point, "secret"})) == status::noent);
    CHECK(code(ours.nfs->try_create(point, "new")) == status::acces);
    CHECK(ours.call(nfs3::setattr, {point, {.mode = 0}}).code == status::acces);
    CHECK(ok(ours.call(nfs3::read, {file, 0, 100})).data.empty());
    CHECK(code(ours.nfs->write(file, 0, text("x"))) == status::acces);
    CHECK(code(ours.nfs->ask_mount(rpcrdma::mount3::mnt, inner.path.string())) == status::acces);
    CHECK(ours.contents("bound") == "outside");
}

TEST_CASE("a handle does not go stale because its directory is mounted on", "[.mounts]") {
    served_directory ours{{}, GENERATE(true, false)};
    const nfs3::handle folder = ours.nfs->mkdir(ours.root, "folder");
    const nfs3::handle file = ours.nfs->create(folder, "file");
    {
        const mounted over{ours.directory / "folder", "tmpfs"};
        std::ofstream{over.path / "secret"}.close();
        CHECK(code(ours.call(nfs3::getattr, folder)) == status::ok);
        CHECK(code(ours.call(nfs3::lookup, {folder, "secret"})) == status::noent);
        // No path inside the export leads to it, and the kernel's own path proves nothing in a chroot.
        CHECK(code(ours.call(nfs3::getattr, file)) == status::stale);
    }
    CHECK(code(ours.call(nfs3::getattr, file)) == status::ok);
}

TEST_CASE("the export of a whole file system is never scanned", "[.mounts]") {
    const scratch_folder scratch;
    const mounted exported{scratch.path / "export", "tmpfs"};
    served_directory ours{exporting(exported.path)};
    const nfs3::handle file = ours.nfs->create(ours.nfs->mkdir(ours.root, "folder"), "file");
    const nfs3::handle gone = ours.nfs->create(ours.root, "gone");
    fs::rename(exported.path / "folder/file", exported.path / "moved");
    fs::remove(exported.path / "gone");
    ours.restart();
    const int before = disk::directories_read;
    CHECK(code(ours.call(nfs3::getattr, file)) == status::ok);
    CHECK(code(ours.call(nfs3::getattr, gone)) == status::stale);
    CHECK(disk::directories_read == before);
}

TEST_CASE("a bind mount does not open the rest of its file system to handles", "[.mounts][confinement]") {
    const scratch_folder scratch;
    const mounted whole{scratch.path / "whole", "tmpfs"};
    fs::create_directory(whole.path / "part");
    const mounted exported{scratch.path / "export", nullptr, "", whole.path / "part", MS_BIND};
    served_directory ours{exporting(exported.path)};
    const nfs3::handle file = ours.nfs->create(ours.root, "file");
    const nfs3::handle folder = ours.nfs->mkdir(ours.root, "folder");
    for (const char* name : {"file", "folder"}) { fs::rename(whole.path / "part" / name, whole.path / name); }
    CHECK(code(ours.call(nfs3::getattr, file)) == status::stale);
    CHECK(code(ours.call(nfs3::getattr, folder)) == status::stale);
}

TEST_CASE("a server that is not root truncates and touches a file that it may only write", "[.mounts]") {
    served_directory ours{[](nfsd::settings& chosen) { chosen.acts_as_others = false; }};
    fs::permissions(ours.scratch.path, fs::perms::all);
    std::ofstream{ours.directory / "file"} << "old";
    ::setfsuid(70002);  // The server's threads inherit it.
    ours.restart();
    ::setfsuid(0);
    ours.nfs->become({.uid = 70001});
    const nfs3::handle file = ours.nfs->find(ours.root, "file");
    const nfs3::new_time now{nfs3::time_source::server};
    CHECK(ours.call(nfs3::setattr, {file, {.size = 0, .modified = now}}).code == status::ok);
    CHECK(ours.call(nfs3::setattr, {file, {.modified = now}}).code == status::ok);
}

// For these two, TMPDIR is on ext4 with blocks of 4 KiB. Its image is sparse, and lies in the small tmpfs above it.

TEST_CASE_METHOD(served_directory, "FSINFO gives the largest file that ext4 can hold", "[.ext4][rfc1813-3.3.19]") {
    const std::uint64_t most = ok(call(nfs3::fsinfo, root)).max_file_bytes;
    REQUIRE(most == (std::uint64_t{16} << 40U) - 4096);
    const nfs3::handle file = nfs->create(root, "file");
    CHECK(call(nfs3::setattr, {file, {.size = most}}).code == status::ok);
    CHECK(call(nfs3::setattr, {file, {.size = most + 1}}).code == status::fbig);
}

TEST_CASE_METHOD(served_directory, "a COMMIT does not vouch for data that the disk refused",
                 "[.ext4][rfc1813-3.3.21]") {
    const nfs3::handle file = nfs->create(root, "file");
    const fs::path filler = fs::temp_directory_path().parent_path() / "filler";
    for (std::ofstream filling{filler}; filling;) { filling << std::string(4096, 'x') << std::flush; }
    const nfs3::verifier written = ok(nfs->write(file, 0, on_heap(1 << 20))).write_verifier;
    SECTION("SETATTR learns of it first") { CHECK(call(nfs3::setattr, {file, {.mode = 0600}}).code != status::ok); }
    SECTION("a program on the server learns of it first") {
        CHECK(::fsync(nfsd::descriptor{::open((directory / "file").c_str(), O_RDONLY)}.get()) != 0);
    }
    fs::remove(filler);

    const auto committed = call(nfs3::commit, {file});
    CAPTURE(code(committed));
    CHECK((code(committed) != status::ok || ok(committed).write_verifier != written));
    CHECK(ok(call(nfs3::commit, {file})).write_verifier != written);
}

}  // namespace
}  // namespace rpcrdma::test
