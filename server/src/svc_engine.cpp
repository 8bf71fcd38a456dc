#include "server/src/svc_engine.hpp"

#include "transport/support/guard.hpp"

#include <rpcrdma/ulb/binding.hpp>

#include <err.h>
#include <syslog.h>
#include <unistd.h>

namespace rpcrdma::detail::c {
namespace {

/// libtirpc's own handles complain in these two places, and a daemon has closed the first.
void log_as_libtirpc_does(log_level level, std::string_view line) {
    if (level != log_level::error) { return; }
    const std::string text{line};
    ::warnx("rpcrdma: %s", text.c_str());
    ::syslog(LOG_ERR, "rpcrdma: %s", text.c_str());
}

/// An RDMA client's Write chunks say how much data it expects. On TCP, and for a listing, only the arguments can.
std::size_t reply_bytes_of(const request& call) {
    std::size_t bytes = 0;
    for (std::size_t index = 0; index < call.write_chunks(); ++index) {
        bytes += call.write_chunk_bytes(index).value_or(0);
    }
    const auto rules = ulb::nfs_binding(call.program(), call.version(), call.procedure());
    if (!rules || ulb::is_wrapped(call.credential())) { return bytes; }
    return std::max(bytes, rules->bytes_asked(call.arguments()));
}

}  // namespace

svc_engine::svc_engine(const rpcrdma_options* options) : options_{options != nullptr ? *options : rpcrdma_options{}} {
    require(options_.as_server.accepted.empty() && !options_.as_server.keytab,
            "an SVCXPRT takes its Kerberos from libtirpc: call rpc_gss_set_svc_name()");
    if (!options_.log) { options_.log = log_as_libtirpc_does; }
    server_ = std::make_unique<rpcrdma_server>(std::array{loop_.get()}, &options_);
    server_->core->serve_others(std::bind_front(&svc_engine::on_call, this),
                                std::bind_front(&svc_engine::must_run_once, this));
    thread_.emplace(loop_->event_loop, [this] {
        const std::lock_guard lock{mutex_};
        ring();
    });
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, bell_.data()) != 0) {
        throw_shortage(errno);
    }
    ring();
}

/// A process that shares the sockets may go on with them, so nothing is said to a client from here on.
svc_engine::~svc_engine() {
    const bool is_ours = thread_->stop();
    loop_->event_loop->disown();
    thread_.reset();
    if (!is_ours && server_->uses_device) {
        // Destroying a copy of a device's queues would destroy the queues, so that memory is left behind.
        [[maybe_unused]] const auto left = std::pair{server_.release(), loop_.release()};
        for (event& each : events_) {
            if (auto* call = std::get_if<request>(&each)) { request_access::release(std::move(*call)); }
        }
    } else {
        server_.reset();
        rpcrdma_loop_free(loop_.release());
    }
    for (const int each : bell_) { ::close(each); }
}

std::optional<svc_engine::event> svc_engine::take() {
    for (;;) {
        thread_->run();
        const std::lock_guard lock{mutex_};
        if (!events_.empty()) {
            std::optional<event> next = std::move(events_.front());
            events_.pop_front();
            return next;
        }
        // Another thread's fork() may have rung since.
        if (!thread_->is_running()) { continue; }
        std::array<char, 64> rings{};
        static_cast<void>(::recv(bell_[0], rings.data(), rings.size(), 0));
        is_ringing_ = false;
        return std::nullopt;
    }
}

bool svc_engine::has_events() noexcept {
    const std::lock_guard lock{mutex_};
    return !events_.empty();
}

void svc_engine::follow(const peer& client) {
    client.on_close([this, id = client.id()] { add(id); });
}

void svc_engine::on_call(request call) {
    if (call.user_data() == nullptr) {
        call.peer().on_close([this] { drop_abandoned(); });
        call.set_user_data(std::make_shared<bool>());
    }
    call.reserve(reply_bytes_of(call), [this](request ready) {
        if (!ready.is_abandoned()) { add(std::move(ready)); }
    });
}

/// No credit bounds the calls of connections that have closed, so they do not wait for the dispatcher.
void svc_engine::drop_abandoned() {
    std::vector<request> abandoned;  // They end after the lock.
    const std::lock_guard lock{mutex_};
    abandoned.reserve(events_.size());
    for (event& each : events_) {
        request* const call = std::get_if<request>(&each);
        if (call != nullptr && call->is_abandoned()) { abandoned.push_back(std::move(*call)); }
    }
    std::erase_if(events_, [](const event& each) {
        const request* const call = std::get_if<request>(&each);
        return call != nullptr && !*call;
    });
}

/// RPCSEC_GSS signs each transmission, so a reply to one does not answer another.
bool svc_engine::must_run_once(const request& call) const {
    if (call.credential().flavor == auth_flavor::rpcsec_gss) { return false; }
    const auto rules = ulb::nfs_binding(call.program(), call.version(), call.procedure());
    return options_.cached.contains({call.program(), call.version(), call.procedure()}) ||
           (rules && rules->must_run_once(call.arguments()));
}

void svc_engine::add(event next) {
    const std::lock_guard lock{mutex_};
    events_.push_back(std::move(next));
    if (!std::exchange(is_ringing_, true)) { ring(); }
}

void svc_engine::ring() const noexcept { static_cast<void>(::send(bell_[1], "", 1, MSG_NOSIGNAL)); }

}  // namespace rpcrdma::detail::c
