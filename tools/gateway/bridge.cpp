#include "bridge.hpp"

#include "read_reply.hpp"

#include <fmt/core.h>

namespace gateway {
namespace {

using rpcrdma::errc;
using rpcrdma::request;

constexpr std::uint32_t nfs3_getattr = 1;
/// The Receives that Linux's client has for callbacks when all its others are in use.
constexpr std::uint32_t max_callbacks_between_replies = 32;
/// The gateway never gives up a call. The client does that, by closing its connection.
constexpr std::chrono::hours no_timeout{24 * 365};

rpcrdma::client_options toward_server(const settings& chosen, const rpcrdma::connection_info& client,
                                      const xdr::pool& memory, std::function<void(std::error_code)> on_loss) {
    rpcrdma::client_options options{.connection = chosen.connection, .call_timeout = no_timeout};
    options.connection.log = nullptr;  // Each client's bridge would tell of the same outage.
    options.memory = memory;
    options.reserved_port = chosen.reserved_port;
    options.sources = chosen.sources;
    if (chosen.proxy_protocol || chosen.transparent) {
        options.on_behalf_of = {client.remote, client.local, chosen.proxy_protocol, chosen.transparent};
    }
    options.on_disconnect = std::move(on_loss);
    return options;
}

rpcrdma::call_options header_of(const request& call) {
    return {.xid = call.xid(),
            .program = call.program(),
            .version = call.version(),
            .credential = &call.credential(),
            .verifier = &call.verifier()};
}

/// RPCSEC_GSS signs each transmission, so a reply to one does not answer another, and we can make no call of our own.
bool is_signed(const request& call) { return call.credential().flavor == rpcrdma::auth_flavor::rpcsec_gss; }

}  // namespace

bridge::bridge(const boost::asio::any_io_executor& executor, rpcrdma::peer client, const xdr::pool& memory,
               shared_state& shared)
    : shared_{shared},
      client_{std::move(client)},
      timer_{executor},
      server_{
          executor, shared.chosen.server, 0, 0,
          toward_server(shared.chosen, client_.connection(), memory, std::bind_front(&bridge::on_server_lost, this))} {
    server_.serve_others([this](request call) { forward_callback(std::move(call)); });
}

bridge::~bridge() { close(); }

/// A handler that gives a call's outcome to `step`. A shortage of memory in it costs the client its connection.
template <class Step>
auto bridge::completion(Step step) {
    return [self = shared_from_this(), step = std::move(step)](boost::system::error_code error,
                                                               rpcrdma::reply<xdr::message> got) mutable {
        try {
            step(outcome{error, got.header(), got->stream});
        } catch (const std::bad_alloc&) {
            self->warn("loses its connection", errc::out_of_memory);
            self->close();
        }
    };
}

void bridge::forward(request call) {
    const binding rules = binding_of(call.program(), call.version(), call.procedure(), call.credential());
    if (rules.is_compound) {
        rpcrdma::ulb::fit_session(call.arguments(), {shared_.chosen.connection.max_message_bytes,
                                                     client_.max_call_bytes(), client_.max_reply_bytes()});
    }
    auto arguments = restore(call.arguments(), rules);
    if (!arguments) {
        warn(fmt::format("sent the call {:#x}, which cannot be passed on", call.xid()), arguments.error());
        call.fail(arguments.error());
        return;
    }

    // The call enters our table before the cache, so that close() finds every call whose outcome the cache awaits.
    const std::uint32_t xid = call.xid();
    const auto place = crossings_.emplace(xid, crossing{std::move(call), rules, std::move(*arguments)});
    try {
        if (!is_new(place->second)) {
            crossings_.erase(place);
        } else if (place == crossings_.lower_bound(xid)) {
            send(xid);
        }
    } catch (const std::bad_alloc&) {
        warn("loses its connection", errc::out_of_memory);
        close();
    }
}

/// Whether the call is for the server. If not, it has been answered from the reply cache, or waits there.
bool bridge::is_new(crossing& next) {
    if (is_signed(next.call) || !next.rules.must_run_once(next.call.arguments())) { return true; }
    call_key key = key_of(next.call, next.arguments);
    reply_cache::finding found = shared_.replies.start(key, std::move(next.call), std::chrono::steady_clock::now());
    if (found.is_new) {
        next.call = std::move(found.call);
        next.key = std::move(key);
    } else if (found.call) {
        answer(std::move(found.call), next.rules, found.known, shared_.chosen.connection.log);
    }
    return found.is_new;
}

/// The calls stay until the client has gone, and so are not logged one by one.
void bridge::on_server_lost(std::error_code cause) noexcept {
    if (std::exchange(has_lost_server_, true)) { return; }
    server_.close();
    const std::chrono::milliseconds pause = shared_.server_down.on_failure();
    if (pause.count() == 0) {
        warn("has no connection to the server, and until that answers no other is logged", cause);
    }
    try {
        if (lingers_) { return close(); }
        timer_.expires_after(pause);
        timer_.async_wait([client = client_](boost::system::error_code cancelled) {
            if (!cancelled) { client.close(); }
        });
    } catch (const std::exception&) { close(); }
}

void bridge::send(std::uint32_t xid) {
    if (has_lost_server_) { return; }
    const crossing& next = crossings_.lower_bound(xid)->second;
    server_.async_call(rpcrdma::raw_procedure{next.call.procedure()}, next.arguments, header_of(next.call),
                       completion([this, xid](outcome ended) { on_reply(xid, std::move(ended)); }));
}

void bridge::on_reply(std::uint32_t xid, outcome ended) {
    // A call hears of the loss before the client does.
    if (ended.error == errc::connection_lost) { on_server_lost(server_.last_failure()); }
    if (!crossings_.contains(xid)) { return; }                                    // close() has completed the call.
    if (ended.error && !is_refusal(ended.error) && has_lost_server_) { return; }  // It is going to.
    if (const rpcrdma::log_sink& log = shared_.chosen.connection.log;
        !ended.error && shared_.server_down.on_reply() && log) {
        log(rpcrdma::log_level::warning, "the server answers again");
    }
    const crossing& done = crossings_.lower_bound(xid)->second;
    if (done.rules.is_nfs3_read && !ended.error) {
        if (is_signed(done.call) || shared_.server_lacks_getattr) {
            ended.results = read_reply::without_attributes(ended.results);
        } else if (read_reply::lacks_attributes(ended.results)) {
            fetch_attributes(xid, std::move(ended));
            return;
        }
    }
    finish(xid, ended);
}

void bridge::fetch_attributes(std::uint32_t xid, outcome read) {
    const crossing& done = crossings_.lower_bound(xid)->second;
    rpcrdma::call_options options = header_of(done.call);
    options.xid.reset();
    server_.async_call(
        rpcrdma::raw_procedure{nfs3_getattr}, read_reply::getattr_arguments(done.arguments), options,
        completion([this, xid, read = std::move(read)](const outcome& getattr) { on_attributes(xid, read, getattr); }));
}

void bridge::on_attributes(std::uint32_t xid, outcome read, const outcome& getattr) {
    if (getattr.error == errc::connection_lost) { return on_reply(xid, getattr); }
    if (getattr.error == errc::procedure_unavailable) {
        if (!shared_.server_lacks_getattr.exchange(true)) {
            warn("gets READ replies without attributes from now on, as do all clients; GETATTR failed", getattr.error);
        }
    } else if (getattr.error) {
        read = getattr;
    } else if (auto whole = read_reply::with_attributes(read.results, getattr.results)) {
        read.results = std::move(*whole);
    } else {
        read = {.error = errc::bad_reply};
    }
    finish(xid, read);
}

/// Retransmissions of the call share its answer. A different call with its XID is the next to be sent.
/// Each call leaves the table before it is answered, because an answer may close the connection and this bridge.
void bridge::finish(std::uint32_t xid, const outcome& ended) {
    const auto [first, last] = crossings_.equal_range(xid);
    if (first == last) { return; }
    const crossing& sent = first->second;
    std::multimap<std::uint32_t, crossing> answered;
    for (auto next = std::next(first); next != last;) {
        const auto other = next++;
        if (!is_signed(sent.call) &&
            key_of(sent.call, sent.arguments) == key_of(other->second.call, other->second.arguments)) {
            answered.insert(crossings_.extract(other));
        }
    }
    answered.insert(answered.begin(), crossings_.extract(first));
    for (auto& [same_xid, each] : answered) { complete(each, ended); }

    if (lingers_ && !has_cached_calls()) {
        close();
        return;
    }
    if (crossings_.contains(xid)) { send(xid); }
    resume_callbacks();
}

void bridge::complete(crossing& done, const outcome& ended) noexcept {
    const rpcrdma::log_sink& log = shared_.chosen.connection.log;
    if (done.key) {
        for (request& duplicate : shared_.replies.finish(*done.key, ended, std::chrono::steady_clock::now())) {
            answer(std::move(duplicate), done.rules, ended, log);
        }
    }
    if (done.call) { answer(std::move(done.call), done.rules, ended, log); }
}

bool bridge::has_cached_calls() const noexcept {
    return std::ranges::any_of(crossings_, [](const auto& each) { return each.second.key.has_value(); });
}

void bridge::linger() noexcept {
    if (has_lost_server_ || !has_cached_calls() || shared_.lingering >= shared_.chosen.limits.max_connections) {
        close();
        return;
    }
    lingers_ = true;
    ++shared_.lingering;
    held_callbacks_.clear();
    try {
        timer_.expires_after(shared_.chosen.connection.stall_timeout);
        timer_.async_wait([self = shared_from_this()](boost::system::error_code cancelled) {
            if (cancelled) { return; }
            self->warn("has gone, and the server has left its calls unanswered for stall_timeout", errc::timed_out);
            self->close();
        });
    } catch (const std::exception&) { close(); }
}

void bridge::close() noexcept {
    server_.close();
    held_callbacks_.clear();
    for (auto& [xid, each] : std::exchange(crossings_, {})) { complete(each, {.error = errc::closed}); }
    if (lingers_) { --shared_.lingering; }
    lingers_ = false;
    try {
        timer_.cancel();
        client_.close();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the client's next call is dropped instead.
    }
}

void bridge::forward_callback(request call) {
    if (callbacks_since_reply_ == max_callbacks_between_replies) {
        held_callbacks_.push_back(std::move(call));
        return;
    }
    ++callbacks_since_reply_;
    const auto held = std::make_shared<request>(std::move(call));
    client_.call(held->program(), held->version(), rpcrdma::raw_procedure{held->procedure()},
                 xdr::buffer{held->arguments().stream}, header_of(*held),
                 [weak = weak_from_this(), held](std::error_code error, rpcrdma::reply<xdr::message> got) {
                     if (const auto self = weak.lock(); self && error && !is_refusal(error)) {
                         self->warn("did not get a callback, or did not answer it", error);
                     }
                     answer_callback(std::move(*held), {error, got.header(), got->stream});
                 });
}

void bridge::resume_callbacks() {
    callbacks_since_reply_ = 0;
    while (!held_callbacks_.empty() && callbacks_since_reply_ < max_callbacks_between_replies) {
        request next = std::move(held_callbacks_.front());
        held_callbacks_.pop_front();
        forward_callback(std::move(next));
    }
}

void bridge::warn(std::string_view what, std::error_code cause) const noexcept {
    gateway::warn(shared_.chosen.connection.log, client_.connection().remote, what, cause);
}

}  // namespace gateway
