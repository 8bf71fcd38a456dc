#include "context.hpp"

#include "tools/conform/reader.hpp"

#include <fmt/core.h>

namespace conform::rpcsec {
namespace {

namespace gss = detail::gss;

constexpr std::uint32_t rpcsec_gss = 6;
/// The words of a call before its credential.
constexpr std::size_t fixed_words = 6;
/// Kerberos needs one round.
constexpr int max_rounds = 4;

std::shared_ptr<gss::context> make_keys(const std::string& service) {
    auto keys = gss::make_initiator(service);
    if (!keys) { throw std::runtime_error{"--sec: " + keys.error().message()}; }
    return *keys;
}

gss::step first_step(gss::context& keys, const std::string& service) {
    gss::step made = keys.advance({});
    if (made.major > gss::continue_needed) {
        throw std::runtime_error{
            fmt::format("--sec: no ticket for {}: {} (see kinit and --service)", service, made.complaint)};
    }
    return made;
}

/// Our own Kerberos fails only if the ticket has run out, which says nothing about the server.
blob require(const std::optional<xdr::bytes>& made) {
    if (!made) { throw std::runtime_error{"--sec: Kerberos cannot protect a call; the ticket may have expired"}; }
    return {made->begin(), made->end()};
}

}  // namespace

void require_ticket(const std::string& service) { first_step(*make_keys(service), service); }

context::context(probe& link, const std::string& service, security level, const exchange& ask)
    : link_{link}, level_{level}, keys_{make_keys(service)} {
    gss::step ours = first_step(*keys_, service);
    for (int round = 0; round < max_rounds; ++round) {
        const words call = part(link.null_call(), 0, fixed_words) +
                           credential(round == 0 ? control::init : control::continue_init, 0) + words{0, 0} +
                           opaque(ours.token.span());
        const answer got = ask ? ask(call) : link.ask_fitting({}, call);
        // One that ignores credentials answers as it does any NULL call.
        if (!ask && (got.is_denied() || (got.is_success() && got.results().empty()))) {
            throw std::runtime_error{
                fmt::format("--sec: the server refuses a context for {}, or has no Kerberos", service)};
        }
        link.expect(got.is_success(), "a server that takes RPCSEC_GSS");
        reader theirs{link, got.results()};
        handle_ = theirs.take_opaque();
        const std::uint32_t major = theirs.take_word();
        const std::uint32_t minor = theirs.take_word();
        const std::uint32_t window = theirs.take_word();
        const blob token = theirs.take_opaque();
        link.expect(major <= gss::continue_needed, "a server that has the key of " + service,
                    fmt::format("the GSS-API status {:#x}, and the minor status {}", major, minor));
        if (ours.major == gss::continue_needed) { ours = keys_->advance(token); }
        link.expect(ours.major <= gss::continue_needed, "a token that Kerberos takes", ours.complaint);
        if (major == gss::complete) {
            expect_verifier(got, window);
            return;
        }
    }
    link.fail("a context after a few rounds");
}

protected_call context::protect(const words& plain) {
    reader call{link_, plain};
    protected_call made = sign_header(call.take(fixed_words), control::data);
    call.take_auth();
    call.take_auth();
    made.whole =
        std::move(made.whole) + (level_ == security::krb5 ? call.rest() : wrap(words{made.sequence} + call.rest()));
    return made;
}

void context::require_level(const answer& got) const {
    const words too_weak{/*MSG_DENIED*/ 1, /*AUTH_ERROR*/ 1, /*AUTH_TOOWEAK*/ 5};
    if (got.is_denied() && part(got.rpc, 2, 3) == too_weak) {
        throw std::runtime_error{fmt::format("--sec: the server does not take {}", to_string(level_))};
    }
}

answer context::unprotect(answer got, const protected_call& call) const {
    require_level(got);
    link_.expect(got.is_success(), fmt::format("a reply under {}", to_string(level_)));
    expect_verifier(got, call.sequence);
    words results = got.results();
    if (level_ != security::krb5) {
        results = unwrap(results);
        link_.expect(part(results, 0, 1) == words{call.sequence}, "the call's sequence number inside the results");
        results = part(results, 1);
    }
    got.rpc = words{got.rpc[0], 1, 0, 0, 0, 0} + results;
    return got;
}

/// Servers differ on whether the empty arguments are wrapped, and need not answer at all if they mind. So the service
/// is the one under which they are not.
void context::destroy() {
    level_ = security::krb5;
    try {
        link_.ask({}, sign_header(part(link_.null_call(), 0, fixed_words), control::destroy).whole);
    } catch (const mismatch&) {  // NOLINT(bugprone-empty-catch): the context then ends with its ticket.
    }
}

words context::credential(control procedure, std::uint32_t sequence) const {
    constexpr std::uint32_t version = 1;
    const std::uint32_t service = level_ == security::krb5 ? 1 : level_ == security::krb5i ? 2 : 3;
    return words{rpcsec_gss} +
           opaque(to_bytes(words{version, static_cast<std::uint32_t>(procedure), sequence, service} + opaque(handle_)));
}

protected_call context::sign_header(const words& start, control procedure) {
    const words signed_part = start + credential(procedure, ++last_sequence_);
    words header = signed_part + words{rpcsec_gss} + signature_of(signed_part);
    const std::size_t body_index = header.size();
    return {std::move(header), last_sequence_, signed_part.size() + 1, body_index};
}

words context::signature_of(const words& message) const { return opaque(require(keys_->sign(to_bytes(message)))); }

words context::wrap(const words& body) const {
    if (level_ == security::krb5i) { return opaque(to_bytes(body)) + signature_of(body); }
    return opaque(require(keys_->encrypt(to_bytes(body), xdr::pool{})));
}

words context::unwrap(const words& body) const {
    reader wrapped{link_, body};
    blob inside = wrapped.take_opaque();
    if (level_ == security::krb5i) {
        link_.expect(keys_->verify(inside, wrapped.take_opaque()), "results whose checksum is right");
    } else {
        const auto plain = keys_->decrypt(inside, xdr::pool{});
        link_.expect(plain.has_value(), "results that decrypt");
        inside.assign(plain->begin(), plain->end());
    }
    link_.expect(wrapped.rest().empty(), "nothing after the wrapped results");
    return to_words(inside);
}

void context::expect_verifier(const answer& got, std::uint32_t signed_number) const {
    reader verifier{link_, part(got.rpc, 3)};
    const bool is_gss = verifier.take_word() == rpcsec_gss;
    link_.expect(is_gss && keys_->verify(to_bytes({signed_number}), verifier.take_opaque()),
                 "a verifier whose checksum is right");
}

}  // namespace conform::rpcsec
