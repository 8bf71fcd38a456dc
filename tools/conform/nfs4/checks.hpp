#pragma once
/// What the checks of NFSv4 share.

#include "file_contents.hpp"
#include "tools/conform/check.hpp"

namespace conform::nfs4 {

std::vector<check> argument_checks();
std::vector<check> result_checks();
std::vector<check> long_message_checks();
std::vector<check> session_checks();
std::vector<check> callback_checks();

/// Nothing, each pad, and each side of the thresholds that servers have.
inline constexpr std::array<std::uint32_t, 12> item_sizes{0, 1, 2, 3, 4, 5, 1023, 1024, 1025, 4095, 4096, 4097};

/// For a call whose lists are more complex than RFC 8267, section 6.4.2, has every server take.
inline answer receive_unless_refused(probe& link, const char* reason_to_skip) {
    std::optional<answer> got = link.try_receive();
    if (is_refusal(got)) { throw skipped{reason_to_skip}; }
    return std::move(*got);
}

}  // namespace conform::nfs4
