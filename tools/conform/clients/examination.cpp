#include "examination.hpp"

#include "trials.hpp"

namespace conform::clients {
namespace {

/// An attempt comes to nothing if it meets a stretch of the work that does not suit it.
constexpr int max_attempts = 16;
/// Two rounds of the work, and so every kind of call that it has.
constexpr std::size_t min_messages_watched = 400;

/// What a trial takes for granted. With a client that lacks it, the trial would blame the wrong thing.
enum class premise : std::uint8_t { none, keeps_to_credits };

struct client_check {
    [[nodiscard]] bool has_trial() const noexcept { return attempt != nullptr; }

    const criterion* asked;
    /// Null if ordinary work brings the occasion.
    trial* attempt = nullptr;
    premise needs = premise::keeps_to_credits;
};

using namespace criteria;

constexpr std::array all_checks = std::to_array<client_check>({
    {&private_form},
    {&header_version},
    {&header_type},
    {&header_form},
    {&header_xid},
    {&credits_first, hold_first_call, premise::none},
    {&credits_grant, hold_calls_at_grant, premise::none},
    {&credits_shrink, hold_calls_at_shrunk_grant, premise::none},
    {&inline_threshold},
    {&inline_default, announce_nothing, premise::none},
    {&inline_foreign, announce_foreign_data, premise::none},
    {&inline_raised, fill_raised_threshold},
    {&read_eligible},
    {&read_position},
    {&read_length},
    {&read_no_pad},
    {&read_inline_pad},
    {&read_zero_pad},
    {&write_room},
    {&write_no_pad},
    {&write_data},
    {&reply_room},
    {&reply_header},
    {&reply_length, understate_long_reply},
    {&fence_read, reuse_read_chunk},
    {&fence_write, reuse_write_chunk},
    {&fence_reply, reuse_reply_chunk},
    {&fence_error, reuse_chunk_after_error},
    {&invalidate_taken, invalidate_remotely},
    {&error_vers, send_err_vers},
    {&error_chunk, send_err_chunk},
    {&drop_short, send_short_message},
    {&drop_version, send_other_version},
    {&drop_lists, send_cut_lists},
    {&drop_error, send_unknown_error},
    {&drop_msgp, send_rdma_msgp},
    {&drop_done, send_rdma_done},
    {&resend_call, resend_chunked_call, premise::none},
    {&resend_framing, resend_under_lower_threshold, premise::none},
});

bool lacks_premise(const client_check& one, const ledger& findings) {
    return one.has_trial() && one.needs == premise::keeps_to_credits &&
           (findings.verdict_on(credits_grant) == verdict::fail ||
            findings.verdict_on(credits_shrink) == verdict::fail);
}

void make(const client_check& one, responder& server) {
    const auto is_over = [&] {
        return server.findings().is_decided(*one.asked) || lacks_premise(one, server.findings());
    };
    server.begin_trial();
    try {
        if (!one.has_trial()) {
            return server.serve_until([&] { return is_over() || server.messages_taken() >= min_messages_watched; });
        }
        for (int attempt = 0; attempt < max_attempts && !is_over(); ++attempt) { one.attempt(server, *one.asked); }
    } catch (const no_occasion&) {  // NOLINT(bugprone-empty-catch): the check stays undecided, and shows as skipped.
    }
}

}  // namespace

std::vector<rule> all_rules() {
    std::vector<rule> rules;
    rules.reserve(all_checks.size());
    for (const client_check& each : all_checks) { rules.push_back(each.asked->checked); }
    return rules;
}

examination examine(responder& server, const std::function<bool(std::string_view)>& selects) {
    std::vector<client_check> chosen;
    std::ranges::copy_if(all_checks, std::back_inserter(chosen),
                         [&](const client_check& each) { return selects(each.asked->checked.name); });
    // The calls of the trials bring most of the other occasions on their way.
    std::vector<client_check> in_order;
    std::ranges::copy_if(chosen, std::back_inserter(in_order), &client_check::has_trial);
    std::ranges::remove_copy_if(chosen, std::back_inserter(in_order), &client_check::has_trial);

    examination result;
    for (const client_check& each : in_order) {
        try {
            make(each, server);
        } catch (const client_gone&) {
            result.abandoned_in = each.asked->checked.name;
            break;
        }
    }
    for (const client_check& each : chosen) {
        finding& made = result.findings.emplace_back(server.findings().finding_on(*each.asked));
        if (made.outcome != verdict::skip) { continue; }
        if (!result.abandoned_in.empty()) { made.reason = "the client stopped calling"; }
        if (lacks_premise(each, server.findings())) { made.reason = "it needs a client that keeps to its credits"; }
    }
    return result;
}

}  // namespace conform::clients
