/// Frozen: what release 2 adds to the C++ API for other people's servers.

#include "expect.h"

#include <rpcrdma/client.hpp>
#include <rpcrdma/impersonation.hpp>
#include <rpcrdma/mount3.hpp>
#include <rpcrdma/saved_reply.hpp>
#include <rpcrdma/server.hpp>
#include <rpcrdma/ulb/binding.hpp>
#include <rpcrdma/xdr/arena.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/strand.hpp>

#include <netinet/in.h>
#include <sys/fsuid.h>
#include <unistd.h>

using namespace rpcrdma;

static_assert(errc::not_a_listener == errc{41} && errc::transparency_refused == errc{42} &&
              errc::identity_refused == errc{43} && errc::bad_proxy_header == errc{145} &&
              errc::reply_too_large == errc{170});
static_assert(mount3::program == 100005 && mount3::version == 3 && mount3::mnt.number == 1 &&
              mount3::dump.number == 2 && mount3::umnt.number == 3 && mount3::umntall.number == 4 &&
              mount3::exports.number == 5 && mount3::null.number == 0);

namespace {

/// Returns a socket that is bound to a free port of loopback.
int bound_socket() {
    const int made = ::socket(AF_INET, SOCK_STREAM, 0);
    const sockaddr_storage local = to_sockaddr({transport::tcp, "127.0.0.1", 0}).value();
    EXPECT(::bind(made, reinterpret_cast<const sockaddr*>(&local), sizeof(sockaddr_in)) == 0);
    return made;
}

void serve_behind_a_proxy() {
    boost::asio::io_context io;
    const std::vector<server::executor_type> executors{make_strand(io), make_strand(io)};
    server serving{executors,
                   {.scatter_chunk = [](const chunk_arrival&) { return xdr::scattered{}; },
                    .is_proxy = [](const address& from) { return from.host == "127.0.0.1"; }}};
    int events = 0;
    serving.serve(mount3::program, mount3::version, [&](request call) {
        const peer other = call.peer();
        EXPECT(serving.executor_of(other) == executors[other.executor_index()]);
        EXPECT(executors[other.executor_index()]
                   .target<boost::asio::strand<boost::asio::io_context::executor_type>>()
                   ->running_in_this_thread());
        EXPECT(call.connection().remote.host == "192.0.2.7" && call.user_data() == nullptr &&
               !other.backchannel_error());
        call.set_user_data(std::make_shared<int>());
        EXPECT(other.user_data().get() == call.user_data());
        call.on_delivery([&](std::error_code error) { events += error ? 0 : 1; });
        other.on_backchannel_down([&](std::error_code) { ++events; });
        const decltype(mount3::mnt)::results_type mounted{nfs3::status::ok,
                                                          mount3::mounted{.root = {}, .flavors = {1}}};
        call.reply(saved_reply::of(mounted).value());
    });

    const int socket = bound_socket();
    EXPECT(serving.try_listen_on(socket, transport::tcp).error() == errc::not_a_listener && ::listen(socket, 8) == 0);
    EXPECT(serving.try_listen_on(socket, transport::verbs).has_error());
    const address bound = serving.try_listen_on(socket, transport::tcp).value().front();
    ::close(socket);

    const forwarding proxied{
        .client = {.host = "192.0.2.7"}, .listener = bound, .proxy_protocol = true, .transparent = false};
    for (int clients = 1; clients <= 2; ++clients) {
        client proxy{io.get_executor(), bound, mount3::program, mount3::version, {.on_behalf_of = proxied}};
        proxy.async_call(mount3::mnt, "/", [&](boost::system::error_code, const auto& got) {
            EXPECT(got && got->template get_if<mount3::mounted>()->flavors.size() == 1);
            proxy.close();
        });
        while (events < 2 * clients) { io.run_one(); }
    }
}

void fail_plainly() {
    boost::asio::io_context io;
    const int socket = bound_socket();
    sockaddr_in local{};
    socklen_t size = sizeof local;
    EXPECT(::getsockname(socket, reinterpret_cast<sockaddr*>(&local), &size) == 0);
    client nobodys{io.get_executor(), address{transport::iwarp, "127.0.0.1", ntohs(local.sin_port)}, nfs3::program, 3};
    int ended = 0;
    nobodys.async_call(nfs3::getattr, {}, [&](boost::system::error_code error, const auto& got) {
        EXPECT(error == errc::connection_refused && error.value() == static_cast<int>(errc::connection_refused));
        EXPECT(error == std::errc::connection_refused && error == boost::system::errc::connection_refused);
        EXPECT(std::error_code{error} == errc::connection_refused &&
               std::error_code{error} == std::errc::connection_refused);
        EXPECT(!got && got.error() == errc::connection_refused && got->discriminant() == nfs3::status::io);
        ++ended;
    });
    nobodys.async_call(nfs3::remove, {}, [&](boost::system::error_code, const auto& got) {
        ended += got->code == nfs3::status::io ? 1 : 0;
    });
    io.run();
    EXPECT(ended == 2 && make_error_code(errc::timed_out) == std::errc::timed_out);
    ::close(socket);
}

void find_eligible_items() {
    const ulb::binding compound = ulb::nfs_binding(nfs3::program, 4, 1).value();
    // One READLINK that has succeeded.
    const xdr::bytes results = xdr::encode(std::array<std::uint32_t, 7>{0, 0, 1, 27, 0, 1, 0})->flatten();
    const saved_reply saved{ulb::mark(results, compound, SIZE_MAX).value()};
    EXPECT(saved.size() == 28 && saved.encoded().clone().items().front() == xdr::buffer::item{24, 1});
    const xdr::message arguments{results, {{results, xdr::placed_item::route::read_chunk, 4}}};
    EXPECT(ulb::check_chunks(arguments, compound) == xdr::errc::chunk_not_eligible &&
           !ulb::restore(arguments, compound));
    EXPECT(!compound.must_run_once(arguments) && compound.bytes_asked(arguments) == 0);
    EXPECT(!ulb::nfs_binding(1, 1, 1) && !ulb::is_wrapped({}));
    ulb::fit_session({results}, {.message_bytes = 1, .callback_bytes = 1, .callback_reply_bytes = 1});
}

void act_as_a_caller() {
    const auto fsuid = [] { return static_cast<uid_t>(::setfsuid(UINT32_MAX)); };
    const int groups = ::getgroups(0, nullptr);
    {
        const impersonation acting{auth_sys{.uid = 1234, .gid = 56, .groups = {7, 8, 9}}};
        EXPECT(acting.error() ? acting.error() == errc::identity_refused
                              : fsuid() == 1234 && ::getgroups(0, nullptr) == 3);
    }
    EXPECT(fsuid() == ::geteuid() && static_cast<gid_t>(::setfsgid(UINT32_MAX)) == ::getegid() &&
           ::getgroups(0, nullptr) == groups);
    EXPECT(impersonation(UINT32_MAX, 0, {}, impersonation::restores::user).error() == errc::identity_refused);
}

}  // namespace

int main() try {
    serve_behind_a_proxy();
    fail_plainly();
    find_eligible_items();
    act_as_a_caller();
    EXPECT(to_string(nfs3::status::noent) == "NFS3ERR_NOENT" && nfs3::to_errno(nfs3::status::notempty) == ENOTEMPTY);
    EXPECT(nfs3::from_errno(ESTALE) == nfs3::status::stale && nfs3::from_errno(EPIPE) == nfs3::status::io);
    EXPECT(!to_sockaddr({.host = "filer"}));
    static constexpr std::array<std::byte, 4> constant{};
    EXPECT(xdr::arena::read_only(constant).slice(0, 4).data() == constant.data());
} catch (const std::exception&) { return 1; }
