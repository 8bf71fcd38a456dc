/// What rpcrdma-nfsd has acknowledged is true, and what it has not is not done behind the client's back.

#include "tests/tools/nfsd_disk.hpp"
#include "tests/tools/nfsd_fixture.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <future>
#include <set>

namespace rpcrdma::test {
namespace {

using nfs3::stability;

/// While it lives, the process can open only so many more files.
class descriptor_shortage {
public:
    explicit descriptor_shortage(std::size_t left) {
        REQUIRE(::getrlimit(RLIMIT_NOFILE, &before_) == 0);
        const rlimit low{256, before_.rlim_max};
        REQUIRE(::setrlimit(RLIMIT_NOFILE, &low) == 0);
        while (nfsd::descriptor next{::open("/", O_PATH)}) { taken_.push_back(std::move(next)); }
        taken_.resize(taken_.size() - left);
    }
    descriptor_shortage(const descriptor_shortage&) = delete;
    descriptor_shortage& operator=(const descriptor_shortage&) = delete;
    ~descriptor_shortage() { ::setrlimit(RLIMIT_NOFILE, &before_); }

private:
    rlimit before_{};
    std::vector<nfsd::descriptor> taken_;
};

/// Each name with its mode and its size.
std::set<std::string> describe_tree(const fs::path& top) {
    std::set<std::string> lines;
    for (const fs::directory_entry& each : fs::recursive_directory_iterator{top}) {
        const fs::file_status seen = each.symlink_status();
        lines.insert(each.path().lexically_relative(top).string() + " " +
                     std::to_string(static_cast<int>(seen.permissions())) + " " +
                     std::to_string(fs::is_regular_file(seen) ? each.file_size() : 0));
    }
    return lines;
}

TEST_CASE_METHOD(served_directory, "stable writes and commits and new names reach the disk before their replies",
                 "[rfc1813-3.3.7][rfc1813-3.3.21]") {
    const auto syncs_during = [](const std::function<void()>& calls) {
        const int before = disk::syncs_ended;
        calls();
        return disk::syncs_ended - before;
    };
    nfs3::handle file;
    CHECK(syncs_during([&] { file = nfs->create(root, "file"); }) == 2);
    for (const stability stable : {stability::unstable, stability::data_sync, stability::file_sync}) {
        CHECK(syncs_during([&] { CHECK(ok(nfs->write(file, 0, text("x"), stable)).committed == stable); }) ==
              (stable == stability::unstable ? 0 : 1));
    }
    CHECK(syncs_during([&] { ok(call(nfs3::commit, {file})); }) == 1);
    CHECK(syncs_during([&] { call(nfs3::rename, {{root, "file"}, {root, "other"}}); }) == 1);
}

TEST_CASE_METHOD(served_directory, "the write verifier changes whenever data may have been lost", "[rfc1813-3.3.21]") {
    const nfs3::handle file = nfs->create(root, "file");
    const nfs3::verifier first = ok(nfs->write(file, 0, text("x"))).write_verifier;
    CHECK(ok(call(nfs3::commit, {file})).write_verifier == first);
    SECTION("in a restart") { restart(); }
    SECTION("on the disk whichever call learns of it") {
        nfs->write(file, 0, text("y"));
        disk::syncs_to_fail = 1;
        SECTION("COMMIT") { CHECK(code(call(nfs3::commit, {file})) == status::io); }
        SECTION("SETATTR") { CHECK(call(nfs3::setattr, {file, {.mode = 0600}}).code == status::io); }
        SECTION("a stable WRITE") { CHECK(code(nfs->write(file, 1, text("z"), stability::data_sync)) == status::io); }
        SECTION("a CREATE that truncates") {
            const nfs3::new_attributes shorter{.size = 1};
            CHECK(code(call(nfs3::create, {{root, "file"}, {nfs3::create_mode::unchecked, shorter}})) == status::io);
        }
        disk::syncs_to_fail = 0;
    }
    CHECK(ok(call(nfs3::commit, {file})).write_verifier != first);
}

TEST_CASE_METHOD(served_directory, "a disk that is stuck stalls only the calls that change it", "[threads]") {
    const nfs3::handle file = nfs->create(root, "file");
    std::optional<disk::stall> stalled{std::in_place};
    std::vector<call_handle<decltype(nfs3::commit)::results_type>> commits;
    while (commits.size() < 5) { commits.push_back(nfs->start(nfs3::commit, {file})); }
    CHECK(nfs->place().run_until([] { return disk::syncs_waiting == 2; }));

    const auto attributes = nfs->start(nfs3::getattr, file);
    const auto read = nfs->start(nfs3::read, {file, 0, 1});
    CHECK(nfs->place().run_until([&] { return attributes->completions + read->completions == 2; }));
    CHECK(commits.front()->completions == 0);
    stalled.reset();
    for (const auto& each : commits) { CHECK_FALSE(nfs->rpc.wait(each)); }
}

TEST_CASE_METHOD(served_directory, "a change that comes again is made once", "[reply-cache]") {
    nfs->create(root, "file");
    CHECK(call(nfs3::remove, {root, "file"}, {.xid = 7}).code == status::ok);
    nfs_client reconnected{server->nfs_addresses().front(), server->mount_addresses().front()};
    CHECK(reconnected(nfs3::remove, {root, "file"}, {.xid = 7}).code == status::ok);
    CHECK(reconnected(nfs3::remove, {root, "file"}, {.xid = 8}).code == status::noent);
}

TEST_CASE_METHOD(served_directory, "no call is started once its connection has closed", "[threads][shutdown]") {
    chosen.limits.shutdown_timeout = std::chrono::milliseconds{100};
    restart();
    const nfs3::handle file = nfs->create(root, "file");
    nfs->write(file, 0, text("new"));
    {
        const disk::stall stalled;
        for (std::uint32_t thread = 0; thread < chosen.disk_threads; ++thread) { nfs->start(nfs3::commit, {file}); }
        nfs->start(nfs3::write, {file, 0, 3, stability::unstable, text("old")});
        nfs->attributes(file);  // The server takes calls in order, so it has those too.
        SECTION("by the client") {
            nfs.reset();
            nfs.emplace(server->nfs_addresses().front(), server->mount_addresses().front());
            nfs->attributes(file);
            while (server->statistics().connections.size() > 1) { nfs->attributes(file); }
        }
        SECTION("by a shutdown that does not wait for the disk") { server->drain(); }
    }
    // The threads are free now, and would take the WRITE before they learn that the server ends.
    while (disk::syncs_waiting > 0) { std::this_thread::yield(); }
    std::this_thread::sleep_for(std::chrono::milliseconds{50});
    restart();
    CHECK(contents("file") == "new");
}

TEST_CASE_METHOD(served_directory, "a server waits for the one that is still ending", "[threads][shutdown]") {
    server->drain();
    std::promise<void> waits;
    const std::future<void> has_waited = waits.get_future();
    chosen.connection.log = [&](log_level /*level*/, std::string_view line) {
        if (line.starts_with("waiting for the last server")) { waits.set_value(); }
    };
    std::atomic<bool> has_gone = false;
    auto started_after = std::async(std::launch::async, [&] {
        const nfsd::nfs_server next{chosen};
        return has_gone.load();
    });
    CHECK(has_waited.wait_for(std::chrono::minutes{1}) == std::future_status::ready);
    has_gone = true;
    server.reset();
    CHECK(started_after.get());
}

TEST_CASE("a client is told to try again only if nothing has changed", "[rfc1813-2.6][limits]") {
    struct change {
        const char* name;
        std::function<status(served_directory&, const nfs3::handle&, const nfs3::handle&)> make;
    };
    using where = const nfs3::handle&;
    using server = served_directory&;
    const nfs3::new_attributes all{.mode = 0640, .size = 7, .modified = {nfs3::time_source::client, nfs3::timestamp{}}};
    const auto changes = std::to_array<change>({
        {"CREATE", [&](server s, where in,
                       where) { return code(s.call(nfs3::create, {{in, "new"}, {nfs3::create_mode::guarded, all}})); }},
        {"MKDIR", [](server s, where in, where) { return code(s.call(nfs3::mkdir, {{in, "new"}, {.mode = 0750}})); }},
        {"SYMLINK", [](server s, where in, where) { return code(s.call(nfs3::symlink, {{in, "new"}, {}, "x"})); }},
        {"LINK", [](server s, where in, where file) { return s.call(nfs3::link, {file, {in, "new"}}).code; }},
        {"RENAME",
         [](server s, where in, where) { return s.call(nfs3::rename, {{in, "file"}, {s.root, "new"}}).code; }},
        {"REMOVE", [](server s, where in, where) { return s.call(nfs3::remove, {in, "file"}).code; }},
        {"SETATTR", [&](server s, where, where file) { return s.call(nfs3::setattr, {file, all}).code; }},
        {"WRITE", [](server s, where, where file) { return code(s.nfs->write(file, 0, text("x"))); }},
    });
    const change& tried = changes.at(GENERATE(range(0, 8)));
    std::optional<std::set<std::string>> when_done;
    bool was_refused = false;
    for (std::size_t left = 8; left-- > 0;) {
        served_directory ours;
        const nfs3::handle folder = ours.nfs->mkdir(ours.root, "folder");
        const nfs3::handle file = ours.nfs->create(folder, "file");
        // UBSan takes two descriptors to check a type that it has not met, such as that of a failure.
        CHECK(code(ours.nfs->try_create(folder, "file")) == status::exist);
        const std::set<std::string> before = describe_tree(ours.directory);
        const status outcome = [&] {
            const descriptor_shortage shortage{left};
            return tried.make(ours, folder, file);
        }();

        CAPTURE(tried.name, left, outcome);
        if (!when_done) { when_done = describe_tree(ours.directory); }
        REQUIRE(when_done != before);
        was_refused = outcome == status::jukebox;
        CHECK((outcome == status::ok || was_refused));
        CHECK(describe_tree(ours.directory) == (was_refused ? before : *when_done));
    }
    CHECK(was_refused);
}

}  // namespace
}  // namespace rpcrdma::test
