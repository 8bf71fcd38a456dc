/// How long the file handles of rpcrdma-nfsd stay good, and what it costs to find their files.

#include "tests/tools/nfsd_disk.hpp"
#include "tests/tools/nfsd_fixture.hpp"

#include <fcntl.h>

namespace rpcrdma::test {
namespace {

constexpr int crowd_folders = 20;

/// Every test runs on a server that may use open_by_handle_at(), if this process may, and on one that may not.
struct either_server : served_directory {
    either_server() : served_directory{{}, GENERATE(true, false)} {}

    /// Gives a scan something to read.
    void add_crowd() const {
        for (int folder = 0; folder < crowd_folders; ++folder) {
            const fs::path made = directory / ("crowd" + std::to_string(folder));
            fs::create_directory(made);
            std::ofstream{made / "file"}.close();
        }
    }
};

/// Rounded up, for an export with the crowd and a few more directories.
int scans_during(const std::function<void()>& calls) {
    constexpr int most_per_scan = crowd_folders * 3 / 2;
    const int before = disk::directories_read;
    calls();
    return (disk::directories_read - before + most_per_scan - 1) / most_per_scan;
}

TEST_CASE("a handle of version 1 keeps its layout", "[format]") {
    const blob stored = from_hex("00000001 aabbccdd 01020304 05060708 11223344 48c46d92");
    const nfsd::file_id file{0x0102030405060708, 0x11223344};
    CHECK(to_hex(nfsd::encode_handle(0xaabbccdd, file)) == to_hex(stored));
    CHECK(nfsd::decode_handle(0xaabbccdd, stored) == file);
    CHECK(nfsd::export_tag(file) == 0x5e34db24);
}

TEST_CASE_METHOD(either_server, "a handle survives renames by anyone and a restart", "[handles]") {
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
    served_directory ours{[](nfsd::settings& chosen) { chosen.max_remembered = 30; }, GENERATE(true, false)};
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

TEST_CASE_METHOD(either_server, "no handle seems stale while its directory is being renamed", "[handles][threads]") {
    const nfs3::handle file = nfs->create(nfs->mkdir(root, "0"), "file");
    for (int round = 0; round < 100; ++round) {
        const auto rename =
            nfs->start(nfs3::rename, {{root, std::to_string(round)}, {root, std::to_string(round + 1)}});
        while (rename->completions == 0) { REQUIRE(code(call(nfs3::getattr, file)) == status::ok); }
    }
}

TEST_CASE_METHOD(either_server, "the handle of a file that has gone is stale also once its inode is used again",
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

TEST_CASE_METHOD(either_server, "a forged handle reaches nothing", "[handles]") {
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

TEST_CASE_METHOD(either_server, "linking a file and removing either name costs no scan", "[handles]") {
    add_crowd();
    const nfs3::handle objects = nfs->mkdir(root, "objects");
    const bool keeps_first = GENERATE(false, true);
    const int scans = scans_during([&] {
        for (int round = 0; round < 20; ++round) {
            const nfs3::place first{root, "new" + std::to_string(round)};
            const nfs3::place second{objects, std::to_string(round)};
            const nfs3::handle file = nfs->create(root, first.name);
            REQUIRE(call(nfs3::link, {file, second}).code == status::ok);
            REQUIRE(call(nfs3::remove, keeps_first ? second : first).code == status::ok);
            CHECK(nfs->attributes(file).links == 1);
            REQUIRE(call(nfs3::remove, keeps_first ? first : second).code == status::ok);
            CHECK(code(call(nfs3::getattr, file)) == status::stale);
        }
    });
    CHECK(scans == 0);
}

TEST_CASE_METHOD(either_server, "a run of stale handles costs one scan at most", "[handles]") {
    add_crowd();
    std::vector<nfs3::handle> files;
    while (files.size() < 50) { files.push_back(nfs->create(root, std::to_string(files.size()))); }
    if (GENERATE(false, true)) { restart(); }
    const bool moves_out = GENERATE(false, true);
    const int scans = scans_during([&] {
        for (std::size_t index = 0; index < files.size(); ++index) {
            const fs::path path = directory / std::to_string(index);
            fs::rename(path, scratch.path / path.filename());
            if (!moves_out) { fs::remove(scratch.path / path.filename()); }
            CHECK(code(call(nfs3::getattr, files[index])) == status::stale);
        }
    });
    CHECK(scans <= 1);
}

TEST_CASE_METHOD(either_server, "renames by someone else cost one scan at most", "[handles]") {
    add_crowd();
    const nfs3::handle file = nfs->create(root, "file");
    fs::path path = directory / "file";
    const int scans = scans_during([&] {
        for (int folder = 0; folder < crowd_folders; ++folder) {
            const fs::path next = directory / ("crowd" + std::to_string(folder)) / "moved";
            fs::rename(std::exchange(path, next), next);
            CHECK(code(call(nfs3::getattr, file)) == status::ok);
        }
    });
    CHECK(scans <= 1);
}

TEST_CASE_METHOD(either_server, "a file that comes back into the export has its handle again", "[handles]") {
    const nfs3::handle file = nfs->create(nfs->mkdir(root, "folder"), "file");
    fs::rename(directory / "folder", scratch.path / "folder");
    CHECK(code(call(nfs3::getattr, file)) == status::stale);
    fs::rename(scratch.path / "folder", directory / "back");
    CHECK(code(call(nfs3::getattr, file)) == status::ok);
}

TEST_CASE("a file that is renamed from ahead of a scan to behind it is found", "[handles][threads]") {
    served_directory ours{{}, false};
    const nfs3::handle folder = ours.nfs->mkdir(ours.nfs->mkdir(ours.root, "ahead"), "folder");
    const nfs3::handle file = ours.nfs->create(folder, "file");
    const fs::path moved = ours.directory / GENERATE("ahead/folder/file", "ahead/folder", "ahead");
    ours.restart();

    std::atomic<bool> has_moved = false;
    // The root is the first directory that a scan reads.
    const disk::after_listing move{[&](int /*directory*/) {
        if (!has_moved.exchange(true)) { fs::rename(moved, ours.directory / "behind"); }
    }};
    CHECK(code(ours.call(nfs3::getattr, file)) == status::ok);
    CHECK(has_moved);
}

TEST_CASE("scans are counted", "[handles][metrics]") {
    served_directory ours{{}, false};
    const nfs3::handle file = ours.nfs->create(ours.root, "file");
    ours.restart();
    CHECK(ours.server->counters().at(0).value == 0);
    ours.nfs->attributes(file);
    CHECK(ours.server->counters().at(0).value == 1);
}

}  // namespace
}  // namespace rpcrdma::test
