#include "client/src/gss_session.hpp"

#include "transport/support/log.hpp"

namespace rpcrdma::detail {
namespace {

/// Kerberos's reply token is some 160 bytes, so the reply stays inline.
constexpr std::uint32_t max_init_results_bytes = 512;
constexpr procedure<xdr::bytes, gss::init_results> create_context{.number = 0,
                                                                  .max_reply_bytes = max_init_results_bytes};

/// Whether the reply that ends a call like this has a verifier. A server may fail before it knows the context.
bool is_signed(std::error_code outcome) noexcept {
    return !outcome || outcome == errc::program_unavailable || outcome == errc::version_unavailable ||
           outcome == errc::procedure_unavailable || outcome == errc::garbage_arguments;
}

}  // namespace

class gss_session::sealed final : public transmission {
public:
    sealed(std::shared_ptr<context> in, gss::service protection, xdr::pool memory)
        : context_{std::move(in)},
          credential_{.sequence = context_->next_sequence++, .protection = protection, .handle = context_->handle},
          memory_{std::move(memory)} {
        context_->in_flight.insert(credential_.sequence);
    }
    sealed(const sealed&) = delete;
    sealed& operator=(const sealed&) = delete;
    ~sealed() override { context_->in_flight.erase(credential_.sequence); }

    void encode(std::uint32_t xid, const call_target& target, const xdr::buffer& arguments, xdr::encoder& out) const {
        const opaque_auth encoded = gss::encode(credential_);
        const std::optional<xdr::bytes> signature = context_->keys->sign(gss::signed_part(xid, target, encoded).span());
        if (!signature) { return out.fail(errc::kerberos_failed); }
        xdr::store(encode_call_header(out, target, encoded, {auth_flavor::rpcsec_gss, *signature}), xid);
        gss::protect(*context_->keys, credential_, arguments, memory_, out);
    }

    bool open(call_outcome& outcome) override {
        const auth_status why = outcome.header.auth;
        if (outcome.error == errc::auth_error &&
            (why == auth_status::gss_credential_problem || why == auth_status::gss_context_problem)) {
            context_->is_refused = true;
            return true;
        }
        if (!is_signed(outcome.error)) { return false; }
        if (!gss::verify_number(*context_->keys, credential_.sequence, outcome.header.verifier) ||
            (!outcome.error && !gss::unprotect(*context_->keys, credential_, outcome.results, memory_))) {
            outcome.error = errc::forged_reply;
            outcome.results.clear();
        }
        return false;
    }

private:
    std::shared_ptr<context> context_;
    gss::credential credential_;
    xdr::pool memory_;
};

gss_session::gss_session(loop& event_loop, requester& calls, xdr::pool memory, const log_sink& log, security level,
                         std::string service)
    : loop_{event_loop},
      calls_{calls},
      memory_{std::move(memory)},
      log_{log},
      protection_{gss::service_of(level)},
      service_{std::move(service)} {
    if (const std::error_code error = gss::make_initiator(service_).error()) { throw std::system_error{error}; }
}

bool gss_session::get_ready() noexcept {
    if (current_ && !current_->is_refused && current_->next_sequence < gss::max_sequence) {
        const std::set<std::uint32_t>& in_flight = current_->in_flight;
        return in_flight.empty() || current_->next_sequence - *in_flight.begin() < current_->window;
    }
    current_.reset();
    if (being_made_) { return false; }
    run_stage([this] {
        being_made_ = std::make_shared<context>(context{gss::make_initiator(service_).value()});
        advance({});
    });
    return false;
}

xdr::buffer gss_session::arguments_of(const xdr::buffer& bare) const {
    return gss::body_of(bare, call_head_bytes + 2 * auth_head_bytes);
}

std::unique_ptr<call_sealer::transmission> gss_session::seal(std::uint32_t xid, const call_target& target,
                                                             const xdr::buffer& arguments, xdr::encoder& out) {
    auto made = std::make_unique<sealed>(current_, protection_, memory_);
    made->encode(xid, target, arguments, out);
    return made;
}

void gss_session::run_stage(const std::function<void()>& stage) noexcept try { stage(); } catch (...) {
    fail(caught_error());
}

void gss_session::advance(const xdr::bytes& token) {
    const auto made = std::make_shared<gss::step>(gss::step{.major = UINT32_MAX});
    loop_.run_blocking([made, keys = being_made_->keys, token] { *made = keys->advance(token.span()); },
                       [made, weak = weak_from_this()] {
                           if (const auto self = weak.lock()) {
                               self->run_stage([&] { self->on_advanced(*made); });
                           }
                       });
}

/// Kerberos takes two steps, with one call between them.
void gss_session::on_advanced(const gss::step& made) {
    const bool is_first = being_made_->window == 0;
    if (made.major != (is_first ? gss::continue_needed : gss::complete)) {
        log(log_, log_level::warning, "cannot make a Kerberos context for {}: {}", service_, made.complaint);
        return fail(gss::cause_of(made.major, made.minor));
    }
    if (!is_first) {
        if (!gss::verify_number(*being_made_->keys, being_made_->window, being_made_->proof)) {
            return fail(errc::kerberos_failed);
        }
        current_ = std::move(being_made_);
        return calls_.send_waiting();
    }
    const opaque_auth credential = gss::encode({.procedure = gss::control::init, .protection = protection_});
    calls_.for_sealer([&] {
        start_call(calls_, create_context, made.token, {.credential = &credential},
                   [weak = weak_from_this()](std::error_code error, const reply<gss::init_results>& got) {
                       if (const auto self = weak.lock()) {
                           self->run_stage([&] { self->on_reply(error, got); });
                       }
                   });
    });
}

void gss_session::on_reply(std::error_code error, const reply<gss::init_results>& got) {
    // A token cannot be sent twice, so the next attempt starts afresh. The calls' deadlines end that.
    if (error == errc::connection_lost) {
        being_made_.reset();
        return calls_.send_waiting();
    }
    if (error) { return fail(may_have_run(error) ? errc::kerberos_failed : error); }
    if (got->major != gss::complete || got->window == 0) {
        // The server's lack of credentials is a lack of keys.
        const std::error_code cause = gss::cause_of(got->major, got->minor);
        return fail(cause == errc::no_ticket ? errc::wrong_key : cause);
    }
    being_made_->handle = xdr::bytes::copy_of(got->handle.span());
    being_made_->window = got->window;
    being_made_->proof = {got.header().verifier.flavor, xdr::bytes::copy_of(got.header().verifier.body.span())};
    advance(xdr::bytes::copy_of(got->token.span()));
}

void gss_session::fail(std::error_code cause) noexcept {
    being_made_.reset();
    calls_.refuse_waiting(cause);
}

}  // namespace rpcrdma::detail
