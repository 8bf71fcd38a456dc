#include "server_checks.hpp"

#include "nfs4/checks.hpp"
#include "rpcsec/checks.hpp"

namespace conform {

std::vector<check> all_checks() {
    std::vector<check> all;
    for (const auto group : {header_checks, connection_checks, read_checks, write_checks, backchannel_checks,
                             nfs4::argument_checks, nfs4::result_checks, nfs4::long_message_checks,
                             nfs4::session_checks, nfs4::callback_checks, rpcsec::checks}) {
        std::ranges::copy(group(), std::back_inserter(all));
    }
    return all;
}

finding run(const check& one, const subject& on) {
    try {
        one.run(on);
        return {one.as_rule()};
    } catch (const skipped& why) {
        return {.checked = one.as_rule(), .outcome = verdict::skip, .reason = why.reason};
    } catch (const mismatch& failure) {
        return {one.as_rule(), verdict::fail, {}, failure};
    } catch (const std::system_error& failure) {
        throw_if_own_shortage(failure.code());
        return {one.as_rule(),
                verdict::fail,
                {},
                {"nothing yet", "a connection that stays open, and memory to expose", failure.what()}};
    }
}

}  // namespace conform
