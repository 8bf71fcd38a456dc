#include "server/src/authenticator.hpp"

#include "transport/rpc/mailbox.hpp"
#include "transport/support/log.hpp"
#include "transport/support/option_checks.hpp"

#include <algorithm>

namespace rpcrdma::detail {
namespace {

/// Anyone may ask for a context. A host may have another under way while it has fewer than are left of these.
constexpr std::size_t max_creations = 512;
/// Kerberos's signatures are at most 40 bytes.
constexpr std::size_t max_verifier_bytes = 64;
/// GSS_S_FAILURE (RFC 2203, appendix A).
constexpr std::uint32_t general_failure = 0x000d0000;

class sealer final : public reply_sealer {
public:
    sealer(std::shared_ptr<const context_table::entry> context, const gss::credential& call, security level) noexcept
        : context_{std::move(context)},
          call_{.sequence = call.sequence, .protection = call.protection},
          level_{level} {}

    [[nodiscard]] security level() const noexcept override { return level_; }
    [[nodiscard]] const principal& caller() const noexcept override { return context_->caller; }
    [[nodiscard]] std::size_t overhead() const noexcept override {
        return max_verifier_bytes + (level_ == security::krb5 ? 0 : gss::max_wrapping_bytes);
    }

    /// Only an accepted reply has a verifier, and only results are wrapped (RFC 2203, section 5.3.3.2).
    void seal(incoming_call& call) override {
        const xdr::buffer& bare = call.reply.finish();
        const xdr::bytes& head = bare.pieces().front();
        if (reply_status{word_at(head.data(), 2)} != reply_status::accepted) { return; }
        const std::size_t header_bytes = plain_reply_header_bytes + xdr::padded(word_at(head.data(), 4));
        const accept_status status{word_at(head.data(), header_bytes / xdr::word_bytes - 1)};
        const xdr::buffer body = gss::body_of(bare, header_bytes);

        call.reply.reset();
        call.reply_verifier = gss::sign_number(*context_->keys, call_.sequence, call.reply);
        encode_accepted(call.reply, call.header.xid, call.reply_verifier, status);
        if (status == accept_status::success) {
            gss::protect(*context_->keys, call_, body, mailbox::of(call).memory(), call.reply);
        } else {
            call.reply.put_encoded(body);
        }
    }

private:
    std::shared_ptr<const context_table::entry> context_;
    gss::credential call_;
    security level_;
};

void discard(request call) noexcept {
    std::unique_ptr<incoming_call> unanswered = request_access::take(std::move(call));
    unanswered->dropped = errc::call_discarded;
    mailbox::return_call(std::move(unanswered));
}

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
    const std::optional<gss::credential> claimed = gss::decode_credential(call.credential());
    if (!claimed || claimed->procedure > gss::control::destroy ||
        (claimed->procedure != gss::control::data && call.procedure() != 0)) {
        return call.deny(auth_status::bad_credential);
    }
    const bool creates = claimed->procedure == gss::control::init || claimed->procedure == gss::control::continue_init;
    if (claimed->version != gss::version) {
        return call.deny(creates ? auth_status::rejected_credential : auth_status::bad_credential);
    }
    // Kerberos needs one round, so nothing is kept for a client that has not proved itself.
    if (claimed->procedure == gss::control::continue_init) { return call.deny(auth_status::rejected_credential); }
    return creates ? create_context(std::move(call)) : serve_in_context(std::move(call), *claimed);
}

bool authenticator::accepts(security level) const noexcept { return std::ranges::count(options_.accepted, level) > 0; }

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
    xdr::bytes handle = contexts_.add(
        std::make_shared<context_table::entry>(context_table::entry{made.keys, std::move(outcome.peer), expiry, now}));
    made.call.reply(
        gss::init_results{.handle = std::move(handle), .window = gss::sequence_window::size, .token = outcome.token});
}

/// RFC 2203, sections 5.3.3.1, 5.3.3.3 and 5.3.3.4.
void authenticator::serve_in_context(request call, const gss::credential& claimed) {
    incoming_call& arrived = request_access::peek(call);
    const call_header& header = arrived.header;
    const mailbox& box = mailbox::of(arrived);
    const std::optional<security> level = gss::level_of(claimed.protection);
    if (!level) { return call.deny(auth_status::bad_credential); }
    const std::shared_ptr<context_table::entry> context = contexts_.find(claimed.handle.span());
    if (!context || header.verifier.flavor != auth_flavor::rpcsec_gss ||
        !context->keys->verify(gss::signed_part(header.xid, header.target, header.credential).span(),
                               header.verifier.body.span())) {
        return call.deny(auth_status::gss_credential_problem);
    }
    if (claimed.sequence >= gss::max_sequence || box.now() >= context->expiry) {
        contexts_.erase(claimed.handle.span());
        return call.deny(auth_status::gss_context_problem);
    }
    if (!contexts_.admit(*context, claimed.sequence, box.now())) { return discard(std::move(call)); }

    arrived.sealer = std::make_unique<sealer>(context, claimed, *level);
    if (claimed.procedure == gss::control::destroy) {
        contexts_.erase(claimed.handle.span());
        return call.reply();
    }
    if (!gss::unprotect(*context->keys, claimed, arrived.message, box.memory())) {
        return call.fail(errc::garbage_arguments);
    }
    dispatch(std::move(call));
}

void authenticator::dispatch(request call) const {
    if (call.procedure() != 0 && !accepts(call.security())) { return call.deny(auth_status::too_weak); }
    if (const request_handler* const handler = services_.find(call.program(), call.version())) {
        return (*handler)(std::move(call));
    }
    if (const std::optional<version_range> served = services_.versions_of(call.program())) {
        return call.fail(*served);
    }
    call.fail(errc::program_unavailable);
}

}  // namespace rpcrdma::detail
