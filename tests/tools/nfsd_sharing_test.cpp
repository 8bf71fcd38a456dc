/// One client of rpcrdma-nfsd does not stop another.

#include "tests/server/raw_calls.hpp"
#include "tests/tools/nfsd_fixture.hpp"
#include "tools/nfsd/work_queue.hpp"

namespace rpcrdma::test {
namespace {

TEST_CASE("silent connections from outside the allow list do not keep others from mounting", "[nfsd][sharing]") {
    served_directory served{[](nfsd::settings& chosen) { chosen.allowed.add("127.0.0.1"); }};
    const auto place = make_real_world({});
    const int hosts = GENERATE(1, 300);
    std::deque<mock_socket> silent;
    for (int count = 0; count < 300; ++count) {
        const std::string source =
            "127.1." + std::to_string(count % hosts / 200) + '.' + std::to_string(1 + count % hosts % 200);
        silent.push_back(mock_socket::connect(*place, served.server->mount_addresses().front(), source));
    }
    CHECK(silent.back().read(1).empty());
    nfs_client newcomer{served.server->nfs_addresses().front(), served.server->mount_addresses().front()};
    CHECK(newcomer.mount(served.chosen.directory) == served.root);
}

TEST_CASE("hosts and their connections take turns at the disk", "[nfsd][sharing]") {
    sim_world place;
    test_server server{place};
    std::deque<test_client> clients;
    std::string order;
    std::atomic<std::size_t> done = 0;
    nfsd::work_queue queue{1, /*is_paused=*/true};
    for (const auto& [host, name, calls] :
         {std::tuple{"192.0.2.1", 'a', 4}, {"192.0.2.1", 'b', 2}, {"192.0.2.2", 'c', 2}}) {
        place.client_device.host = host;
        clients.emplace_back(place, server.bound).call(ping::null);
        for (int count = 0; count < calls; ++count) {
            clients.back().start(ping::null, {}, {.program = manual_program});
            // The simulated loop is not for other threads, so the call is answered on this one.
            nfsd::work_queue::work next{
                {}, {std::nullopt, false, false, false}, [&, letter = name](nfsd::work_queue::work& running) {
                    order += letter;
                    server.requests.push_back(std::move(running.calls.front()));
                    ++done;
                }};
            next.calls.push_back(server.next_request());
            REQUIRE(queue.try_add(next));
        }
    }
    queue.resume();
    while (done < 8) { std::this_thread::yield(); }
    CHECK(order == "acbcabaa");
}

TEST_CASE("no READ is started for a client whose replies are not leaving", "[nfsd][sharing]") {
    constexpr std::uint32_t mib = 1 << 20;
    served_directory served{[](nfsd::settings& chosen) {
        chosen.listen = {{transport::tcp, "127.0.0.1", 0}};
        chosen.limits.max_unsent_bytes = 4 * mib;
    }};
    std::ofstream{served.directory / "file"} << std::string(mib, 'x');
    const nfs3::handle file = served.nfs->find(served.root, "file");
    const words arguments = to_words(xdr::encode(nfs3::range_args{file, 0, mib}).value().flatten().span());
    const auto place = make_real_world({});
    const mock_socket reader = mock_socket::connect(*place, served.server->nfs_addresses().front(), "127.0.0.2");
    for (std::uint32_t xid = 0; xid < 100; ++xid) {
        reader.write(
            as_record(words{xid, 0, 2, nfs3::program, nfs3::version, nfs3::read.number, 0, 0, 0, 0} + arguments));
    }
    REQUIRE(place->run_until([&] { return served.server->statistics().memory.replies >= 3 * mib; }));
    CHECK(ok(served.call(nfs3::read, {file, 0, mib})).data.size() == mib);
    const memory_gauges held = served.server->statistics().memory;
    CHECK(held.replies + held.reserved <= 5 * mib);
    for (int left = 100; left > 0; --left) {
        const std::uint32_t size = to_words(reader.read(4)).at(0) & 0x7fffffffU;
        CHECK(reader.read(size).size() > mib);
    }
}

}  // namespace
}  // namespace rpcrdma::test
