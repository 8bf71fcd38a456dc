/// rpcrdma-conform, as a process, against an NFSv3 server that moves less in a call than it is asked to.

#include "tests/support/catch.hpp"
#include "tests/tools/running_program.hpp"
#include "tools/common/loop_threads.hpp"

#include <rpcrdma/mount3.hpp>
#include <rpcrdma/server.hpp>

#include <map>

namespace rpcrdma::test {
namespace {

using contents = std::vector<std::byte>;

template <class Arguments, class Results, class Body>
void answer_if(request& call, const procedure<Arguments, Results>& called, Body body) {
    if (!call || call.procedure() != called.number) { return; }
    if (const auto arguments = call.decode<Arguments>()) {
        call.reply<Results>(body(*arguments));
    } else {
        call.fail(arguments.error());
    }
}

/// Keeps files in memory, with their names as their handles.
struct small_server {
    void operator()(request call) {
        using nfs3::status;
        const auto made = [](const auto&) {
            return nfs3::outcome<nfs3::create_ok, nfs3::change>{status::ok, nfs3::create_ok{}};
        };
        const auto removed = [](const nfs3::place&) { return nfs3::change_result{}; };
        answer_if(call, nfs3::null, std::identity{});
        answer_if(call, nfs3::mkdir, made);
        answer_if(call, nfs3::create, made);
        answer_if(call, nfs3::remove, removed);
        answer_if(call, nfs3::rmdir, removed);
        answer_if(call, nfs3::lookup, [](const nfs3::place& where) {
            const auto name = std::as_bytes(std::span{where.name});
            return nfs3::outcome<nfs3::lookup_ok, nfs3::post_attributes>{
                status::ok, nfs3::lookup_ok{contents(name.begin(), name.end())}};
        });
        answer_if(call, nfs3::fsinfo, [this](const nfs3::handle&) {
            return nfs3::outcome<nfs3::fsinfo_ok, nfs3::post_attributes>{
                status::ok, nfs3::fsinfo_ok{{}, {announced_bytes}, {announced_bytes}}};
        });
        answer_if(call, nfs3::read, std::bind_front(&small_server::read, this));
        answer_if(call, nfs3::write, std::bind_front(&small_server::write, this));
    }

    nfs3::outcome<nfs3::read_ok, nfs3::post_attributes> read(const nfs3::range_args& asked) {
        const auto rest = std::span{files[asked.file]}.subspan(asked.offset);
        const auto count = static_cast<std::uint32_t>(std::min<std::size_t>({asked.count, moved_bytes, rest.size()}));
        const xdr::bytes data = xdr::bytes::copy_of(rest.first(count));
        if (spoils_short_reads && count < asked.count) { data.data()[count - 1] ^= std::byte{1}; }
        return {nfs3::status::ok, nfs3::read_ok{{}, count, count == rest.size(), data}};
    }

    nfs3::outcome<nfs3::write_ok, nfs3::change> write(const nfs3::write_args& asked) {
        if (asked.count > announced_bytes) { return {nfs3::status::inval, nfs3::change{}}; }
        const std::uint32_t count = std::min(asked.count, moved_bytes);
        contents& file = files[asked.file];
        file.resize(std::max<std::size_t>(file.size(), asked.offset + count));
        std::ranges::copy(asked.data.first(count), file.data() + asked.offset);
        return {nfs3::status::ok, nfs3::write_ok{{}, count}};
    }

    /// FSINFO's rtmax and wtmax.
    std::uint32_t announced_bytes;
    std::uint32_t moved_bytes;
    bool spoils_short_reads = false;
    std::map<contents, contents> files = {};
};

/// The report, which ends with the exit status.
std::string check(small_server files) {
    tools::loop_threads loop{1};
    server serving{loop.executors(), {}};
    serving.serve(nfs3::program, nfs3::version, std::ref(files));
    serving.serve(rpcrdma::mount3::program, rpcrdma::mount3::version, [](request call) {
        answer_if(call, rpcrdma::mount3::mnt, [](const auto&) {
            return nfs3::outcome<rpcrdma::mount3::mounted, xdr::none>{nfs3::status::ok, rpcrdma::mount3::mounted{}};
        });
        if (call) { call.reply(); }
    });
    const address nfs = serving.try_listen({transport::iwarp, "127.0.0.1", 0}).value().front();
    const address mount = serving.try_listen({transport::tcp, "127.0.0.1", 0}).value().front();
    command line{"rpcrdma-conform", to_string(nfs), "--export=/", "--mount-port=" + std::to_string(mount.port)};
    for (const std::string group : {"inline", "private", "long", "read-chunk", "read-s", "read-no-pad", "read-pad",
                                    "write", "reply", "resend", "all"}) {
        line.push_back("--only=" + group);
    }
    running_program conform{line};
    const int status = conform.wait();
    return conform.output() + conform.errors() + "status " + std::to_string(status);
}

TEST_CASE("a small rtmax and wtmax or a short READ and WRITE fail no check", "[conform][rfc1813-3.3.6]") {
    const auto [announced, moved] =
        GENERATE(std::pair{32768U, 32768U}, std::pair{4096U, 4096U}, std::pair{65536U, 9000U});
    const std::string report = check({announced, moved});
    INFO(report);
    CHECK(has(report, " 0 MUST and 0 SHOULD failed"));
    CHECK(report.ends_with("status 0"));
}

TEST_CASE("wrong data in a short READ fails its checks", "[conform]") {
    const std::string report = check({.announced_bytes = 65536, .moved_bytes = 9000, .spoils_short_reads = true});
    INFO(report);
    CHECK(has(report, "fail  MUST    RFC 8166 3.4.6    write-chunk"));
    CHECK(report.ends_with("status 1"));
}

}  // namespace
}  // namespace rpcrdma::test
