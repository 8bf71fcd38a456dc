/// libtirpc's CLIENT: a client with a loop of its own, which each call runs until it has ended.

#include "client/src/c_client.hpp"
#include "rpcrdma/src/rpc_message.hpp"
#include "transport/c_api/tirpc.hpp"
#include "transport/gss/messages.hpp"
#include "xdr/src/tirpc_stream.hpp"

#include <rpcrdma/clnt.h>
#include <rpcrdma/ulb/binding.hpp>

#include <unistd.h>

#include <cstring>

namespace rpcrdma::detail::c {
namespace {

using std::chrono::milliseconds;

/// The largest READ or READDIR of NFS, with what surrounds it.
constexpr std::uint32_t default_reply_bytes = (1U << 20U) + 4096;
/// libtirpc's own clients refresh credentials as often.
constexpr int max_refreshes = 2;

rpc_err status_of(clnt_stat status, int error_number = 0) noexcept {
    return {.re_status = status, .ru = {.RE_errno = error_number}};
}

int errno_of(std::error_code error) noexcept {
    if (const int code = code_of(error); code < 0) { return -code; }
    if (const std::error_condition same = error.default_error_condition(); same.category() == std::generic_category()) {
        return same.value();
    }
    if (error == errc::threads_exhausted) { return EAGAIN; }
    return is_shortage(error) ? ENOMEM : EPROTO;
}

rpc_err status_of(std::error_code error, const reply_header& header) noexcept {
    const decltype(rpc_err::ru) versions{.RE_vers = {header.versions.low, header.versions.high}};
    switch (error.category() == error_category() ? static_cast<errc>(error.value()) : errc{}) {
    case errc::wrong_transport_version:
    case errc::wrong_rpc_version: return {RPC_VERSMISMATCH, versions};
    case errc::version_unavailable: return {RPC_PROGVERSMISMATCH, versions};
    case errc::auth_error:
        return {RPC_AUTHERROR,
                {.RE_why = static_cast<auth_stat>(
                     std::min<std::uint32_t>(static_cast<std::uint32_t>(header.auth), RPCSEC_GSS_CTXPROBLEM + 1))}};
    case errc::program_unavailable: return status_of(RPC_PROGUNAVAIL);
    case errc::procedure_unavailable: return status_of(RPC_PROCUNAVAIL);
    case errc::garbage_arguments: return status_of(RPC_CANTDECODEARGS);
    case errc::system_error: return status_of(RPC_SYSTEMERROR, EREMOTEIO);
    case errc::bad_reply: return status_of(RPC_CANTDECODERES);
    case errc::timed_out:
    case errc::timed_out_unsent: return status_of(RPC_TIMEDOUT);
    case errc::host_not_found: return status_of(RPC_UNKNOWNHOST);
    default: return status_of(may_have_run(error) ? RPC_CANTRECV : RPC_CANTSEND, errno_of(error));
    }
}

bool is_void(xdrproc_t routine) noexcept {
    return routine == nullptr || reinterpret_cast<void (*)()>(routine) == reinterpret_cast<void (*)()>(&::xdr_void);
}

bool is_valid(const timeval& time) noexcept {
    constexpr time_t most_seconds = 100'000'000;
    return time.tv_sec >= 0 && time.tv_sec <= most_seconds && time.tv_usec >= 0 && time.tv_usec <= 1'000'000;
}

std::uint32_t wrapped_bound(const binding& bound, const void* arguments) {
    std::array<std::uint32_t, max_eligible_results> items{};
    std::uint64_t all = std::uint64_t{bound.bound(arguments, items.data())} + gss::max_wrapping_bytes;
    for (const std::uint64_t size : items) { all += xdr::padded(size); }
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(all, xdr::unbounded));
}

/// What clnt_call() is given.
struct stub_call {
    std::uint32_t procedure;
    xdrproc_t encode;
    void* arguments;
    xdrproc_t decode;
    void* results;
};

/// A client and its loop, in the process that made them.
struct local_client {
    local_client(const std::string& url, std::uint32_t program, std::uint32_t version, const rpcrdma_options& options)
        : client{loop, url.c_str(), program, version, &options} {}

    [[nodiscard]] bool may_use_device() const noexcept {
        const channel* const open = client.core->connection();
        return open == nullptr || open->info().remote.scheme == transport::verbs;
    }

    pid_t maker = ::getpid();
    own_loop loop;
    rpcrdma_client client;
};

/// Ends a client without a word to the connection of another process.
struct quietly {
    void operator()(local_client* ended) const noexcept {
        if (ended->maker != ::getpid()) {
            // Destroying a copy of a device's queues would destroy the queues, so that memory is left behind.
            if (ended->may_use_device()) { return; }
            ended->loop.event_loop->disown();
        }
        delete ended;
    }
};

class tirpc_client {
public:
    tirpc_client(const char* url, std::uint32_t program, std::uint32_t version, const rpcrdma_options* options)
        : url_{to_string(address_of(url))},
          options_{options != nullptr ? *options : rpcrdma_options{}},
          program_{program},
          version_{version} {
        require(options_.as_client.level == security::none,
                "a CLIENT takes its Kerberos from libtirpc: set cl_auth from rpc_gss_seccreate()");
        options_.read(RPCRDMA_OPT_CLNT_REPLY_BYTES, reply_bytes_, "clnt_reply_bytes");
        handle_.cl_auth = ::authnone_create();
        if (handle_.cl_auth == nullptr) { throw std::bad_alloc{}; }
        make_local();

        const auto outcome = std::make_shared<std::optional<std::error_code>>();
        core().connect([outcome](std::error_code error) { *outcome = error; });
        while (!*outcome) { event_loop().run(-1); }
        const channel* open = core().connection();
        if (open == nullptr) { throw std::system_error{**outcome ? **outcome : core().last_failure(), url}; }
        server_ = socket_address_of(open->info().remote);
        handle_.cl_netid = tirpc_netid_of(open->info().remote);
    }

    [[nodiscard]] CLIENT* handle() noexcept { return &handle_; }

private:
    static tirpc_client& of(CLIENT* handle) noexcept { return *static_cast<tirpc_client*>(handle->cl_private); }

    /// A child of the process that made the handle gets a connection, and XIDs, of its own.
    void make_local() {
        if (local_ && local_->maker == ::getpid()) { return; }
        local_.reset(new local_client{url_, program_, version_, options_});
        last_xid_ = local_->loop.event_loop->random();
    }
    [[nodiscard]] epoll_loop& event_loop() const noexcept { return *local_->loop.event_loop; }
    [[nodiscard]] client_core& core() const noexcept { return *local_->client.core; }

    clnt_stat call(const stub_call& asked, timeval timeout) noexcept {
        const std::lock_guard lock{mutex_};
        if (!timeout_is_fixed_ && is_valid(timeout)) { timeout_ = timeout; }
        // A timeout of zero says that no reply is expected, whatever CLSET_TIMEOUT has said.
        const timeval patience = timerisset(&timeout) ? timeout_ : timeout;
        const auto wait = std::chrono::ceil<milliseconds>(std::chrono::seconds{patience.tv_sec} +
                                                          std::chrono::microseconds{patience.tv_usec});
        const int error = guarded([&] {
            make_local();
            for (int refreshes = 0;; ++refreshes) {
                last_ = call_once(asked, wait);
                if (last_.re_status != RPC_AUTHERROR || refreshes == max_refreshes) { return; }
                // libtirpc's RPCSEC_GSS would answer a refusal to make a context by making the same call again.
                if (handle_.cl_auth->ah_cred.oa_flavor == RPCSEC_GSS || !refresh()) { return; }
            }
        });
        if (error != 0) { last_ = status_of(RPC_SYSTEMERROR, errno_of(error_of(error))); }
        return last_.re_status;
    }

    rpc_err call_once(const stub_call& asked, milliseconds wait) {
        static const binding unbound;
        call_header header;
        const bool is_authenticated = authenticate(asked.procedure, header);
        const auto found = options_.bindings.find({program_, version_, asked.procedure});
        // A body that RPCSEC_GSS wraps has no DDP-eligible items (RFC 8166, section 8.2.2.3).
        const bool wraps = ulb::is_wrapped(header.credential);
        const binding& bound = found == options_.bindings.end() || wraps ? unbound : found->second;

        tirpc_writer arguments{{asked.arguments, bound.arguments}};
        if (!is_authenticated ||
            (asked.encode != nullptr && AUTH_WRAP(handle_.cl_auth, arguments.stream(), asked.encode,
                                                  static_cast<caddr_t>(asked.arguments)) == FALSE)) {
            report(xdr::errc::bad_value, "the arguments");
            return status_of(RPC_CANTENCODEARGS);
        }
        reply_bound room{.other_bytes = is_void(asked.decode) && wait.count() > 0 && !wraps ? 0 : reply_bytes_};
        if (bound.bound != nullptr) { room.other_bytes = bound.bound(asked.arguments, room.eligible_bytes.data()); }
        if (wraps && found != options_.bindings.end() && found->second.bound != nullptr) {
            room.other_bytes = wrapped_bound(found->second, asked.arguments);
        }

        const call_options options{.timeout = wait.count() > 0 ? std::optional{wait} : std::nullopt,
                                   .bound = room,
                                   .xid = header.xid,
                                   .program = program_,
                                   .version = version_,
                                   .credential = &header.credential,
                                   .verifier = &header.verifier};
        const auto [error, got] = exchange(asked.procedure, arguments.finish(), options);
        if (wait.count() == 0 && may_have_run(error)) {
            return status_of(asked.decode == nullptr ? RPC_SUCCESS : RPC_TIMEDOUT);
        }
        if (!error) { return take_results(asked, bound, got); }
        const std::error_code cause = core().last_failure();
        const bool is_for_lack_of_connection =
            error == errc::connection_lost || (error == errc::timed_out_unsent && core().connection() == nullptr);
        report(is_for_lack_of_connection && cause ? cause : error);
        return status_of(error, got.header());
    }

    /// An AUTH signs the header from position 0 of its stream, so it gets one, and we take its part back out of it.
    bool authenticate(std::uint32_t procedure, call_header& header) {
        tirpc_writer writer;
        ++last_xid_;
        for (std::uint32_t word :
             {last_xid_, static_cast<std::uint32_t>(direction::call), rpc_version, program_, version_, procedure}) {
            if (::xdr_uint32_t(writer.stream(), &word) == FALSE) { return false; }
        }
        if (AUTH_MARSHALL(handle_.cl_auth, writer.stream()) == FALSE) { return false; }
        xdr::message written{.stream = writer.finish().flatten()};
        return take_call_header(written, header) == call_fault::none;
    }

    bool refresh() const {
        rpc_msg refusal{};
        refusal.rm_xid = last_xid_;
        refusal.rm_direction = REPLY;
        refusal.rm_reply.rp_stat = MSG_DENIED;
        refusal.rjcted_rply.rj_stat = AUTH_ERROR;
        refusal.rjcted_rply.rj_why = last_.re_why;
        return AUTH_REFRESH(handle_.cl_auth, &refusal) != FALSE;
    }

    std::pair<std::error_code, reply<xdr::message>> exchange(std::uint32_t procedure, const xdr::buffer& arguments,
                                                             const call_options& options) {
        // Notice a connection that has closed since the last call, or this call would be lost with it.
        event_loop().run(0);
        const std::uint64_t registered_before = registrations();
        std::optional<std::pair<std::error_code, reply<xdr::message>>> ended;
        event_loop().run_inside([&] {
            start_call(
                core().calls(), raw_procedure{procedure}, arguments, options,
                [&ended](std::error_code error, reply<xdr::message> got) { ended.emplace(error, std::move(got)); });
        });
        // The call has the caller's memory, so no error may end this wait. The call's deadline bounds it.
        while (!ended) {
            guarded([this] { event_loop().run(-1); });
        }
        // A late reply would use the chunks that have been taken back, and end the connection under the next call.
        if (ended->first == errc::timed_out && registrations() != registered_before && core().connection() != nullptr) {
            event_loop().run_inside([this] { core().connection()->close(errc::chunks_abandoned); });
        }
        return std::move(*ended);
    }

    [[nodiscard]] std::uint64_t registrations() const noexcept {
        const channel* const open = core().connection();
        return open != nullptr ? open->counts().registrations : 0;
    }

    rpc_err take_results(const stub_call& asked, const binding& bound, const reply<xdr::message>& got) const {
        const rpcrdma::opaque_auth& verifier = got.header().verifier;
        ::opaque_auth theirs{static_cast<enum_t>(verifier.flavor), reinterpret_cast<caddr_t>(verifier.body.data()),
                             static_cast<u_int>(verifier.body.size())};
        if (AUTH_VALIDATE(handle_.cl_auth, &theirs) == FALSE) {
            report(errc::auth_error, "the reply's verifier");
            return {RPC_AUTHERROR, {.RE_why = AUTH_INVALIDRESP}};
        }
        xdr::decoder in{*got};
        tirpc_reader results{in, {asked.results, bound.results}};
        if (asked.decode != nullptr && AUTH_UNWRAP(handle_.cl_auth, results.stream(), asked.decode,
                                                   static_cast<caddr_t>(asked.results)) == FALSE) {
            report(errc::bad_results);
            return status_of(RPC_CANTDECODERES);
        }
        return status_of(RPC_SUCCESS);
    }

    bool control(u_int request, void* value) noexcept {
        const std::lock_guard lock{mutex_};
        auto* const word = static_cast<std::uint32_t*>(value);
        auto* const time = static_cast<timeval*>(value);
        // The client has no descriptor of the caller's to close or to leave open.
        if (request == CLSET_FD_CLOSE || request == CLSET_FD_NCLOSE) { return true; }
        if (value == nullptr || guarded([this] { make_local(); }) != 0) { return false; }
        switch (request) {
        case CLSET_TIMEOUT:
            if (!is_valid(*time)) { return false; }
            timeout_ = *time;
            timeout_is_fixed_ = true;
            break;
        case CLGET_TIMEOUT: *time = timeout_; break;
        case CLGET_SERVER_ADDR: std::memcpy(value, server_.data(), server_.size()); break;
        case CLGET_SVC_ADDR: *static_cast<netbuf*>(value) = netbuf_of(server_); break;
        case CLGET_XID: *word = last_xid_; break;
        case CLSET_XID: last_xid_ = *word - 1; break;
        case CLGET_VERS: *word = version_; break;
        case CLSET_VERS: version_ = *word; break;
        case CLGET_PROG: *word = program_; break;
        case CLSET_PROG: program_ = *word; break;
        default: return false;
        }
        return true;
    }

    static CLIENT::clnt_ops operations;

    CLIENT handle_{
        .cl_auth = nullptr, .cl_ops = &operations, .cl_private = this, .cl_netid = nullptr, .cl_tp = nullptr};
    std::mutex mutex_;
    std::string url_;
    rpcrdma_options options_;
    std::unique_ptr<local_client, quietly> local_;
    std::uint32_t reply_bytes_ = default_reply_bytes;
    std::uint32_t program_;
    std::uint32_t version_;
    std::uint32_t last_xid_ = 0;
    socket_address server_;
    timeval timeout_{.tv_sec = 25, .tv_usec = 0};
    bool timeout_is_fixed_ = false;
    rpc_err last_ = status_of(RPC_SUCCESS);
};

CLIENT::clnt_ops tirpc_client::operations{
    .cl_call =
        [](CLIENT* handle, rpcproc_t procedure, xdrproc_t encode, void* arguments, xdrproc_t decode, void* results,
           timeval timeout) { return of(handle).call({procedure, encode, arguments, decode, results}, timeout); },
    .cl_abort = [](CLIENT* /*handle*/) {},
    .cl_geterr =
        [](CLIENT* handle, rpc_err* error) {
            const std::lock_guard lock{of(handle).mutex_};
            *error = of(handle).last_;
        },
    .cl_freeres = [](CLIENT* /*handle*/, xdrproc_t routine, void* results) -> bool_t {
        ::xdr_free(routine, results);
        return TRUE;
    },
    .cl_destroy = [](CLIENT* handle) { delete &of(handle); },
    .cl_control = [](CLIENT* handle, u_int request, void* value) -> bool_t {
        return of(handle).control(request, value) ? TRUE : FALSE;
    }};

}  // namespace
}  // namespace rpcrdma::detail::c

CLIENT* rpcrdma_clnt_create(const char* url, rpcprog_t program, rpcvers_t version, const rpcrdma_options* options) {
    using namespace rpcrdma::detail::c;
    using rpcrdma::errc;
    CLIENT* made = nullptr;
    const std::error_code error =
        error_of(guarded([&] { made = (new tirpc_client{url, program, version, options})->handle(); }));
    if (!error) { return made; }
    const bool is_address = error == errc::bad_address || error == errc::bad_scheme || error == errc::bad_port;
    const clnt_stat status = error == errc::host_not_found ? RPC_UNKNOWNHOST
                             : is_address                  ? RPC_UNKNOWNADDR
                                                           : RPC_SYSTEMERROR;
    rpc_createerr.cf_stat = status;
    rpc_createerr.cf_error = status_of(status, errno_of(error));
    return nullptr;
}
