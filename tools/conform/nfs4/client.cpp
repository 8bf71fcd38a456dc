#include "client.hpp"

#include "callback.hpp"

#include <fmt/core.h>

namespace conform::nfs4 {
namespace {

/// It differs each time, which is what tells the server of a restart.
words boot_verifier(target& server) { return {0, server.next_xid++}; }

words encoded(const channel& asked) {
    constexpr std::uint32_t header_pad = 0;
    constexpr std::uint32_t slots = 1;
    constexpr std::uint32_t no_read_depth = 0;
    return {header_pad,
            asked.max_request_bytes,
            asked.max_response_bytes,
            asked.max_cached_bytes,
            asked.max_operations,
            slots,
            no_read_depth};
}

channel take_channel(reader& from) {
    const words fields = from.take(6);
    from.take_array();
    return {fields[1], fields[2], fields[3], fields[4]};
}

}  // namespace

client::client(probe& link, identity caller, const session_terms& asked) : link_{&link}, caller_{std::move(caller)} {
    if (caller_.minor_version > 0) { create_session(asked); }
}

void client::create_session(const session_terms& asked) {
    constexpr std::uint32_t no_flags = 0;
    constexpr std::uint32_t no_state_protection = 0;
    constexpr std::uint32_t no_implementation = 0;
    results exchanged = run_alone({op::exchange_id, boot_verifier(link_->server()) + text(caller_.owner) +
                                                        words{no_flags, no_state_protection, no_implementation}});
    id_ = exchanged.take(2);

    const words only_auth_none{1, 0};
    takes_callbacks_ = (asked.flags & session_terms::with_backchannel) != 0;
    results created =
        run_alone({op::create_session, id_ + words{exchanged.take_word(), asked.flags} + encoded(asked.fore) +
                                           encoded(asked.back) + words{callback_program} + only_auth_none});
    session_id_ = created.take(session_id_words);
    created.take_word();  // The sequence ID of CREATE_SESSION itself.
    granted_ = {created.take_word(), take_channel(created), take_channel(created)};
}

bool client::bind_backchannel() {
    constexpr std::uint32_t back_or_both = 7;
    constexpr std::uint32_t back = 2;
    constexpr std::uint32_t no_change_of_mode = 0;
    takes_callbacks_ = true;
    results bound = run_alone({op::bind_conn_to_session, session_id_ + words{back_or_both, no_change_of_mode}});
    bound.take(session_id_words);
    return (bound.take_word() & back) != 0;
}

void client::finish_reclaiming() {
    constexpr std::uint32_t on_all_file_systems = 0;
    if (caller_.minor_version > 0) { run({{op::reclaim_complete, {on_all_file_systems}}}).after(op::reclaim_complete); }
}

void client::leave() {
    if (caller_.minor_version == 0) { return; }  // There the lease runs out.
    run_alone({op::destroy_session, session_id_});
    run_alone({op::destroy_clientid, id_});
}

const words& client::id() {
    if (id_.empty()) {
        // An address that takes no callback, so that the server delegates nothing.
        const words nowhere = words{callback_program} + text("tcp") + text("0.0.0.0.0.0") + words{0};
        const words id_and_verifier =
            run_alone({op::setclientid, boot_verifier(link_->server()) + text(caller_.owner) + nowhere})
                .take(2 + verifier_words);
        run_alone({op::setclientid_confirm, id_and_verifier});
        id_ = part(id_and_verifier, 0, 2);
    }
    return id_;
}

compound client::make(operations all, caching cache) {
    if (caller_.minor_version > 0) {
        if (all.size() >= granted_.fore.max_operations) {
            throw skipped{fmt::format("it needs a ca_maxoperations of {}", all.size() + 1)};
        }
        constexpr std::uint32_t slot = 0;
        all.insert(all.begin(),
                   {op::sequence, session_id_ + words{++sequence_id_, slot, slot, cache == caching::yes ? 1U : 0U}});
    }
    return {link_->server(), caller_, all};
}

std::size_t client::bytes_of(const operations& all) const { return 4 * client{*this}.make(all).whole().size(); }

results client::run(const operations& all) {
    return ask_patiently([&] { return make(all); });
}

results client::run_on(const blob& handle, const operation& one) {
    results got = run({putfh(handle), one});
    got.after(op::putfh);
    return got;
}

blob client::find(const blob& folder, std::string_view name) {
    return run({putfh(folder), lookup(name), {op::getfh}}).after(op::putfh).after(op::lookup).take_getfh();
}

results client::run_alone(const operation& one) {
    results got = ask_patiently([&] { return compound{link_->server(), caller_, {one}}; });
    got.after(one.code);
    return got;
}

results client::ask_patiently(const std::function<compound()>& next_call) {
    constexpr int max_tries = 50;
    target& server = link_->server();
    const detail::time_point deadline = server.event_loop.now() + server.timeout;
    for (;;) {
        const std::uint32_t earlier_id = sequence_id_;
        link_->send({}, next_call().whole());
        results got{*link_, receive_reply()};
        if (!got.has_used_slot()) { sequence_id_ = earlier_id; }
        const bool must_wait = got.outcome() == status::delay || got.outcome() == status::grace;
        if (!must_wait || server.event_loop.now() >= deadline) { return got; }
        server.run_until([] { return false; }, server.timeout / max_tries);
    }
}

/// A server may try a new backchannel with CB_NULL, and hold its reply until that is answered.
answer client::receive_reply() {
    for (int callbacks = 0; callbacks < max_stray_callbacks; ++callbacks) {
        answer got = link_->receive();
        if (!is_callback(got)) { return got; }
        link_->expect(takes_callbacks_, "no callback, as no backchannel was asked for");
        answer_callback(*link_, got);
    }
    link_->fail("a reply among the callbacks");
}

}  // namespace conform::nfs4
