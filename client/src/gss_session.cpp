#include "client/src/gss_session.hpp"

#include "transport/gss/sealed_transmission.hpp"
#include "transport/gss/verification.hpp"
#include "transport/support/log.hpp"

namespace rpcrdma::detail {
namespace {

/// Kerberos's reply token is some 160 bytes, so the reply stays inline.
constexpr std::uint32_t max_init_results_bytes = 512;
constexpr procedure<xdr::bytes, gss::init_results> create_context{.number = 0,
                                                                  .max_reply_bytes = max_init_results_bytes};

/// The context expires anyway, so a slow server does not hold up a client that ends.
constexpr std::chrono::seconds destroy_timeout{1};

}  // namespace

class gss_session::sealed final : public gss::sealed_transmission {
public:
    sealed(std::shared_ptr<context> in, gss::control purpose, gss::service protection, xdr::pool memory)
        : sealed_transmission{in->made->keys,
                              {.procedure = purpose,
                               .sequence = static_cast<std::uint32_t>(in->made->next_sequence++),
                               .protection = protection,
                               .handle = in->made->handle},
                              std::move(memory)},
          context_{std::move(in)},
          may_renew_{purpose == gss::control::data} {
        context_->in_flight.insert(sequence());
    }
    sealed(const sealed&) = delete;
    sealed& operator=(const sealed&) = delete;
    ~sealed() override { context_->in_flight.erase(sequence()); }

    bool open(call_outcome& outcome) override {
        const auth_status why = outcome.header.auth;
        if (outcome.error == errc::auth_error &&
            (why == auth_status::gss_credential_problem || why == auth_status::gss_context_problem)) {
            context_->is_refused = true;
            return may_renew_;
        }
        return sealed_transmission::open(outcome);
    }

private:
    std::shared_ptr<context> context_;
    bool may_renew_;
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

void gss_session::serve_callback(request call, security weakest, const service_table& services) {
    if (call.credential().flavor == auth_flavor::rpcsec_gss) {
        const std::optional<gss::credential> claimed = gss::claim_of(call);
        if (!claimed) { return; }
        if (gss::creates_context(*claimed)) { return call.deny(auth_status::rejected_credential); }
        const bool is_current = current_ && current_->made->handle == claimed->handle;
        const bool is_previous = previous_ && previous_->made->handle == claimed->handle;
        if (!is_current && !is_previous) { return call.deny(auth_status::gss_credential_problem); }
        context& named = is_current ? *current_ : *previous_;
        const gss::verdict found = gss::verify(call, *claimed, named.made);
        if (found == gss::verdict::context_ended) { named.is_refused = true; }
        if (found != gss::verdict::sound) { return; }
    }
    const bool is_strong_enough = call.security() >= weakest;
    gss::dispatch(std::move(call), is_strong_enough, services);
}

bool gss_session::start_destroying() noexcept try {
    if (std::exchange(is_destroying_, true) || !has_context()) { return false; }
    calls_.for_sealer([this] {
        start_call(calls_, procedure<>{}, {}, {.timeout = destroy_timeout},
                   [](std::error_code /*error*/, const reply<xdr::none>& /*got*/) {});
    });
    return true;
} catch (...) { return false; }

bool gss_session::has_context() const noexcept {
    return current_ && !current_->is_refused && current_->made->next_sequence < gss::first_callback_sequence;
}

bool gss_session::get_ready() noexcept {
    if (has_context()) {
        const std::set<std::uint32_t>& in_flight = current_->in_flight;
        return in_flight.empty() || current_->made->next_sequence - *in_flight.begin() < current_->window;
    }
    if (being_made_ || is_destroying_) { return false; }
    run_stage([this] {
        being_made_ = creation{gss::make_initiator(service_).value()};
        advance({});
    });
    return false;
}

std::unique_ptr<call_sealer::transmission> gss_session::seal(std::uint32_t xid, const call_target& target,
                                                             const xdr::buffer& arguments, xdr::encoder& out) {
    auto made = std::make_unique<sealed>(current_, is_destroying_ ? gss::control::destroy : gss::control::data,
                                         protection_, memory_);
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
        auto both_ways = std::make_shared<gss::established_context>(being_made_->keys, being_made_->handle, made.peer,
                                                                    loop_.now() + made.lifetime, 1);
        previous_ =
            std::exchange(current_, std::make_shared<context>(context{std::move(both_ways), being_made_->window}));
        being_made_.reset();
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
