#include "server/src/authenticator.hpp"

#include "transport/gss/callback_sealer.hpp"
#include "transport/gss/verification.hpp"
#include "transport/rpc/mailbox.hpp"
#include "transport/support/log.hpp"
#include "transport/support/option_checks.hpp"

#include <algorithm>

namespace rpcrdma::detail {
namespace {

/// Anyone may ask for a context. A host may have another under way while it has fewer than are left of these.
constexpr std::size_t max_creations = 512;
/// GSS_S_FAILURE (RFC 2203, appendix A).
constexpr std::uint32_t general_failure = 0x000d0000;

}  // namespace

/// A context that is being made on a helper thread.
struct authenticator::creation {
    creation(const std::shared_ptr<authenticator>& server, request asked)
        : owner{server}, host{asked.connection().remote.host}, call{std::move(asked)} {
        const std::lock_guard lock{server->mutex_};
        const auto own = static_cast<std::size_t>(std::ranges::count(server->creators_, host));
        if (server->creators_.size() + own >= max_creations) { return; }
        server->creators_.push_back(host);
        has_place = true;
    }
    creation(const creation&) = delete;
    creation& operator=(const creation&) = delete;
    ~creation() {
        const std::shared_ptr<authenticator> server = owner.lock();
        if (!server || !has_place) { return; }
        const std::lock_guard lock{server->mutex_};
        server->creators_.erase(std::ranges::find(server->creators_, host));
    }

    /// A slow name service must not keep the handlers of a server that has ended.
    std::weak_ptr<authenticator> owner;
    std::string host;
    request call;
    bool has_place = false;
    std::shared_ptr<gss::context> keys;
    gss::step outcome{.major = general_failure};
};

authenticator::authenticator(server_security options, log_sink log)
    : options_{std::move(options)},
      log_{std::move(log)},
      has_kerberos_{std::ranges::any_of(options_.accepted, gss::is_kerberos)},
      contexts_{options_.max_contexts} {
    check_limit(options_.max_contexts > 0, "security.max_contexts");
    check_limit(options_.max_lifetime.count() > 0, "security.max_lifetime");
    if (const std::error_code error =
            has_kerberos_ ? gss::check_keytab(options_.keytab.value_or("")) : std::error_code{}) {
        throw std::system_error{error, options_.keytab.value_or("the default keytab")};
    }
}

void authenticator::serve(request call) {
    if (call.credential().flavor != auth_flavor::rpcsec_gss) { return dispatch(std::move(call)); }
    if (!has_kerberos_) { return call.deny(auth_status::bad_credential); }
    const std::optional<gss::credential> claimed = gss::claim_of(call);
    if (!claimed) { return; }
    // Kerberos needs one round, so nothing is kept for a client that has not proved itself.
    if (claimed->procedure == gss::control::continue_init) { return call.deny(auth_status::rejected_credential); }
    if (claimed->procedure == gss::control::init) { return create_context(std::move(call)); }
    serve_in_context(std::move(call), *claimed);
}

void authenticator::create_context(request call) {
    const auto token = call.decode<xdr::bytes>();
    if (!token || token->size() > gss::max_token_bytes) { return call.fail(errc::garbage_arguments); }
    mailbox& box = mailbox::of(request_access::peek(call));
    const auto made = std::make_shared<creation>(shared_from_this(), std::move(call));
    if (!made->has_place) {
        log(log_, log_level::warning, "{} asks for too many contexts at once", made->host);
        return made->call.fail(errc::system_error);
    }
    made->keys = gss::make_acceptor(options_.keytab.value_or("")).value();
    box.run_blocking([made, sent = *token] { made->outcome = made->keys->advance(sent.span()); },
                     [made, &box] {
                         if (const auto server = made->owner.lock(); server && !box.is_closed()) {
                             run_callback(server->log_, "making a context",
                                          [&] { server->finish_creation(*made, box.now()); });
                         }
                         made->call = {};
                     });
}

void authenticator::finish_creation(creation& made, time_point now) {
    gss::step& outcome = made.outcome;
    if (outcome.major != gss::complete) {
        log(log_, log_level::warning, "refused a Kerberos context from {}: {}", made.host, outcome.complaint);
        const std::uint32_t major = outcome.major == gss::continue_needed ? general_failure : outcome.major;
        return made.call.reply(gss::init_results{.major = major, .minor = outcome.minor});
    }
    log(log_, log_level::info, "{} is {}", made.host, outcome.peer.name);
    xdr::encoder signing;
    made.call.set_verifier(gss::sign_number(*made.keys, gss::sequence_window::size, signing));
    if (signing.error()) { return made.call.fail(errc::system_error); }
    const time_point expiry = now + std::min(outcome.lifetime, options_.max_lifetime);
    const auto context = contexts_.add(made.keys, std::move(outcome.peer), now, expiry);
    made.call.reply(
        gss::init_results{.handle = context->handle, .window = gss::sequence_window::size, .token = outcome.token});
}

void authenticator::serve_in_context(request call, const gss::credential& claimed) {
    const std::shared_ptr<context_table::entry> context = contexts_.find(claimed.handle.span());
    const gss::verdict found = gss::verify(call, claimed, context);
    if (found == gss::verdict::context_ended) { contexts_.erase(context->handle.span()); }
    if (found != gss::verdict::sound) { return; }
    if (const auto& callbacks = mailbox::of(request_access::peek(call)).owner().callback_sealer) {
        static_cast<gss::callback_sealer&>(*callbacks).follow(context);
    }
    dispatch(std::move(call));
}

void authenticator::dispatch(request call) const {
    const bool is_accepted = std::ranges::count(options_.accepted, call.security()) > 0;
    gss::dispatch(std::move(call), is_accepted, services_);
}

}  // namespace rpcrdma::detail
