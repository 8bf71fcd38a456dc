#include "rpcrdma/src/nfs4.hpp"

#include <algorithm>
#include <array>

namespace rpcrdma::ulb::nfs4 {
namespace {

constexpr std::uint32_t read = 25;
constexpr std::uint32_t readdir = 26;
constexpr std::uint32_t read_plus = 68;
constexpr std::uint32_t bind_conn_to_session = 41;
constexpr std::uint32_t create_session = 43;
constexpr std::uint32_t session_is_rdma = 4;
/// The operations of NFSv4.0 that change a file or the server's state, by their numbers in the table below.
constexpr auto changing_operations =
    std::to_array<std::uint32_t>({4, 6, 7, 8, 11, 12, 14, 18, 19, 20, 21, 28, 29, 34, 35, 36, 38, 39});

// The statuses that come with a body.
constexpr std::uint32_t ok = 0;
constexpr std::uint32_t too_small = 10005;
constexpr std::uint32_t denied = 10010;
constexpr std::uint32_t client_id_in_use = 10017;
constexpr std::uint32_t layout_try_later = 10058;
constexpr std::uint32_t offload_no_requirements = 10094;

using verifier = words<2>;
using time = words<3>;
using stateid = words<4>;
using session_id = words<4>;
using device_id = words<4>;
using range = words<4>;
using change_info = words<5>;
using bitmap = array<word>;
using attributes = all<bitmap, opaque>;
using owner = all<hyper, opaque>;
using net_address = all<opaque, opaque>;
using net_location = choice<unknown, arm<1, opaque>, arm<2, opaque>, arm<3, net_address>>;
using implementation = array<all<opaque, opaque, time>>;
using channel_attributes = all<words<6>, array<word>>;
using protected_operations = all<bitmap, bitmap>;
using ace = all<words<3>, opaque>;
using write_response = all<array<stateid>, hyper, word, verifier>;
using io_info = words<4>;

using create_type = choice<nothing, arm<5, eligible>, arm<3, words<2>>, arm<4, words<2>>>;
using locker = choice<unknown, arm<1, all<word, stateid, word, owner>>, arm<0, all<stateid, word>>>;
using create_how =
    choice<unknown, arm<0, attributes>, arm<1, attributes>, arm<2, verifier>, arm<3, all<verifier, attributes>>>;
using open_claim = choice<unknown, arm<0, opaque>, arm<1, word>, arm<2, all<stateid, opaque>>, arm<3, opaque>,
                          arm<4, nothing>, arm<5, stateid>, arm<6, nothing>>;
using callback_security = array<choice<unknown, arm<0, nothing>, arm<1, all<word, opaque, words<2>, array<word>>>,
                                       arm<6, all<word, opaque, opaque>>>>;
using wanted_protection = choice<unknown, arm<0, nothing>, arm<1, protected_operations>,
                                 arm<2, all<protected_operations, array<opaque>, array<opaque>, words<2>>>>;
using given_protection = choice<unknown, arm<0, nothing>, arm<1, protected_operations>,
                                arm<2, all<protected_operations, words<4>, array<opaque>>>>;

using read_delegation = all<stateid, word, ace>;
using write_delegation = all<stateid, word, words<3>, ace>;
using no_delegation = choice<nothing, arm<1, word>, arm<2, word>>;
/// The last two also delegate the times (RFC 9754).
using delegation = choice<unknown, arm<0, nothing>, arm<1, read_delegation>, arm<2, write_delegation>,
                          arm<3, no_delegation>, arm<4, read_delegation>, arm<5, write_delegation>>;
using lock_denied = all<range, word, owner>;
using security_info = array<choice<nothing, arm<6, all<opaque, words<2>>>>>;
using contents = array<choice<nothing, arm<0, all<hyper, opaque>>, arm<1, range>>>;

/// A status, and what follows it.
template <class OnSuccess, class... Others>
using status = choice<nothing, arm<ok, OnSuccess>, Others...>;

struct operation {
    passer arguments;
    passer results;
};

template <class Arguments, class Results>
constexpr operation op{Arguments::pass, Results::pass};

constexpr std::uint32_t first_operation = 3;
constexpr std::array operations{
    op<word, status<words<2>>>,                                                   // 3: ACCESS
    op<all<word, stateid>, status<stateid>>,                                      // 4: CLOSE
    op<all<hyper, word>, status<verifier>>,                                       // 5: COMMIT
    op<all<create_type, opaque, attributes>, status<all<change_info, bitmap>>>,   // 6: CREATE
    op<hyper, word>,                                                              // 7: DELEGPURGE
    op<stateid, word>,                                                            // 8: DELEGRETURN
    op<bitmap, status<attributes>>,                                               // 9: GETATTR
    op<nothing, status<opaque>>,                                                  // 10: GETFH
    op<opaque, status<change_info>>,                                              // 11: LINK
    op<all<words<2>, range, locker>, status<stateid, arm<denied, lock_denied>>>,  // 12: LOCK
    op<all<word, range, owner>, status<nothing, arm<denied, lock_denied>>>,       // 13: LOCKT
    op<all<words<2>, stateid, range>, status<stateid>>,                           // 14: LOCKU
    op<opaque, word>,                                                             // 15: LOOKUP
    op<nothing, word>,                                                            // 16: LOOKUPP
    op<attributes, word>,                                                         // 17: NVERIFY
    // 18: OPEN
    op<all<words<3>, owner, choice<nothing, arm<1, create_how>>, open_claim>,
       status<all<stateid, change_info, word, bitmap, delegation>>>,
    op<word, word>,                                              // 19: OPENATTR
    op<all<stateid, word>, status<stateid>>,                     // 20: OPEN_CONFIRM
    op<all<stateid, words<3>>, status<stateid>>,                 // 21: OPEN_DOWNGRADE
    op<opaque, word>,                                            // 22: PUTFH
    op<nothing, word>,                                           // 23: PUTPUBFH
    op<nothing, word>,                                           // 24: PUTROOTFH
    op<all<stateid, hyper, word>, status<all<word, eligible>>>,  // 25: READ
    // 26: READDIR
    op<all<hyper, verifier, words<2>, bitmap>, status<all<verifier, list<all<hyper, opaque, attributes>>, word>>>,
    op<nothing, status<eligible>>,                                   // 27: READLINK
    op<opaque, status<change_info>>,                                 // 28: REMOVE
    op<all<opaque, opaque>, status<all<change_info, change_info>>>,  // 29: RENAME
    op<hyper, word>,                                                 // 30: RENEW
    op<nothing, word>,                                               // 31: RESTOREFH
    op<nothing, word>,                                               // 32: SAVEFH
    op<opaque, status<security_info>>,                               // 33: SECINFO
    op<all<stateid, attributes>, all<word, bitmap>>,                 // 34: SETATTR
    // 35: SETCLIENTID
    op<all<verifier, opaque, word, net_address, word>,
       status<all<hyper, verifier>, arm<client_id_in_use, net_address>>>,
    op<all<hyper, verifier>, word>,                                            // 36: SETCLIENTID_CONFIRM
    op<attributes, word>,                                                      // 37: VERIFY
    op<all<stateid, hyper, word, eligible>, status<all<words<2>, verifier>>>,  // 38: WRITE
    op<owner, word>,                                                           // 39: RELEASE_LOCKOWNER
    op<all<word, callback_security>, word>,                                    // 40: BACKCHANNEL_CTL
    op<all<session_id, words<2>>, status<all<session_id, words<2>>>>,          // 41: BIND_CONN_TO_SESSION
    // 42: EXCHANGE_ID
    op<all<verifier, opaque, word, wanted_protection, implementation>,
       status<all<hyper, words<2>, given_protection, owner, opaque, implementation>>>,
    // 43: CREATE_SESSION
    op<all<hyper, words<2>, channel_attributes, channel_attributes, word, callback_security>,
       status<all<session_id, words<2>, channel_attributes, channel_attributes>>>,
    op<session_id, word>,  // 44: DESTROY_SESSION
    op<stateid, word>,     // 45: FREE_STATEID
    // 46: GET_DIR_DELEGATION
    op<all<word, bitmap, time, time, bitmap, bitmap>,
       status<choice<word, arm<0, all<verifier, stateid, bitmap, bitmap, bitmap>>>>>,
    // 47: GETDEVICEINFO
    op<all<device_id, words<2>, bitmap>, status<all<word, opaque, bitmap>, arm<too_small, word>>>,
    // 48: GETDEVICELIST
    op<all<words<2>, hyper, verifier>, status<all<hyper, verifier, array<device_id>, word>>>,
    // 49: LAYOUTCOMMIT
    op<all<range, word, stateid, optional<hyper>, optional<time>, word, opaque>, status<optional<hyper>>>,
    // 50: LAYOUTGET
    op<all<words<3>, range, hyper, stateid, word>,
       status<all<word, stateid, array<all<range, words<2>, opaque>>>, arm<layout_try_later, word>>>,
    // 51: LAYOUTRETURN
    op<all<words<3>, choice<nothing, arm<1, all<range, stateid, opaque>>>>, status<optional<stateid>>>,
    op<word, status<security_info>>,                                   // 52: SECINFO_NO_NAME
    op<all<session_id, words<4>>, status<all<session_id, words<5>>>>,  // 53: SEQUENCE
    op<all<opaque, opaque>, status<opaque>>,                           // 54: SET_SSV
    op<array<stateid>, status<array<word>>>,                           // 55: TEST_STATEID
    op<all<word, choice<nothing, arm<1, word>>>, status<delegation>>,  // 56: WANT_DELEGATION
    op<hyper, word>,                                                   // 57: DESTROY_CLIENTID
    op<word, word>,                                                    // 58: RECLAIM_COMPLETE
    op<all<stateid, range>, word>,                                     // 59: ALLOCATE
    // 60: COPY
    op<all<stateid, stateid, hyper, range, words<2>, array<net_location>>,
       status<all<write_response, words<2>>, arm<offload_no_requirements, words<2>>>>,
    op<all<stateid, net_location>, status<all<time, stateid, array<net_location>>>>,    // 61: COPY_NOTIFY
    op<all<stateid, range>, word>,                                                      // 62: DEALLOCATE
    op<all<stateid, range, bitmap>, status<bitmap>>,                                    // 63: IO_ADVISE
    op<all<range, stateid, array<all<device_id, words<2>>>>, word>,                     // 64: LAYOUTERROR
    op<all<range, stateid, io_info, io_info, device_id, word, opaque>, word>,           // 65: LAYOUTSTATS
    op<stateid, word>,                                                                  // 66: OFFLOAD_CANCEL
    op<stateid, status<all<hyper, array<word>>>>,                                       // 67: OFFLOAD_STATUS
    op<all<stateid, hyper, word>, status<all<word, contents>>>,                         // 68: READ_PLUS
    op<all<stateid, hyper, word>, status<all<word, hyper>>>,                            // 69: SEEK
    op<all<stateid, word, range, range, word, hyper, opaque>, status<write_response>>,  // 70: WRITE_SAME
    op<all<stateid, stateid, hyper, range>, word>,                                      // 71: CLONE
    op<opaque, status<opaque>>,                                                         // 72: GETXATTR
    op<all<word, opaque, opaque>, status<change_info>>,                                 // 73: SETXATTR
    op<all<hyper, word>, status<all<hyper, array<opaque>, word>>>,                      // 74: LISTXATTRS
    op<opaque, status<change_info>>,                                                    // 75: REMOVEXATTR
};
static_assert(first_operation + operations.size() == 76);

operation operation_of(std::uint32_t number) noexcept {
    if (number - first_operation < operations.size()) { return operations[number - first_operation]; }
    return op<unknown, status<unknown>>;
}

void pass_operations(walk& way, passer operation::* part) {
    for (std::uint32_t left = way.in.get_count(); left > 0 && way.goes_on(); --left) {
        (operation_of(way.in.get_u32()).*part)(way);
    }
}

/// Replaces the next word with what `change` makes of it.
void patch(walk& way, const xdr::bytes& arguments, const auto& change) {
    std::byte* const place = arguments.data() + way.in.offset();
    const std::uint32_t value = way.in.get_u32();
    if (way.in.ok()) { xdr::store(place, static_cast<std::uint32_t>(change(value))); }
}

void fit_channel(walk& way, const xdr::bytes& arguments, std::size_t call_bytes, std::size_t reply_bytes) {
    const auto lower_to = [&](std::size_t limit) {
        patch(way, arguments, [limit](std::size_t asked) { return std::min(asked, limit); });
    };
    lower_to(0);  // The header's pad, which serves RDMA_MSGP alone.
    lower_to(call_bytes);
    lower_to(reply_bytes);
    lower_to(reply_bytes);  // Of a reply that is cached.
    // The numbers of operations and of slots stay: the back channel's may not change (RFC 5661, section 18.36.3).
    words<2>::pass(way);
    array<word>::pass(way);
}

}  // namespace

void compound_arguments(walk& way) {
    all<opaque, word>::pass(way);
    pass_operations(way, &operation::arguments);
}

void compound_results(walk& way) {
    all<word, opaque>::pass(way);
    pass_operations(way, &operation::results);
}

bool must_run_once(const xdr::message& arguments) {
    walk way{xdr::decoder{arguments}, SIZE_MAX};
    opaque::pass(way);
    if (const std::uint32_t minor_version = way.in.get_u32(); minor_version != 0) { return false; }
    for (std::uint32_t left = way.in.get_u32(); left > 0 && way.in.ok(); --left) {
        const std::uint32_t number = way.in.get_u32();
        if (std::ranges::count(changing_operations, number) > 0) { return true; }
        operation_of(number).arguments(way);
    }
    return false;
}

std::size_t bytes_asked(const xdr::message& arguments) {
    walk way{xdr::decoder{arguments}, SIZE_MAX};
    all<opaque, word>::pass(way);
    std::size_t bytes = 0;
    for (std::uint32_t left = way.in.get_u32(); left > 0 && way.in.ok(); --left) {
        const std::uint32_t number = way.in.get_u32();
        if (number == read || number == read_plus) {
            all<stateid, hyper>::pass(way);
            bytes += way.in.get_u32();
        } else if (number == readdir) {
            all<hyper, verifier, word>::pass(way);
            bytes += way.in.get_u32();
            bitmap::pass(way);
        } else {
            operation_of(number).arguments(way);
        }
    }
    return bytes;
}

}  // namespace rpcrdma::ulb::nfs4

void rpcrdma::ulb::fit_session(const xdr::message& arguments, const channel_limits& limits) {
    using namespace nfs4;
    const xdr::bytes& stream = arguments.stream;
    walk way{xdr::decoder{arguments}, SIZE_MAX};
    all<opaque, word>::pass(way);
    for (std::uint32_t left = way.in.get_u32(); left > 0 && way.in.ok(); --left) {
        const std::uint32_t number = way.in.get_u32();
        if (number == bind_conn_to_session) {
            all<session_id, word>::pass(way);
            patch(way, stream, [](std::uint32_t /*in_rdma_mode*/) { return 0; });
        } else if (number == create_session) {
            all<hyper, word>::pass(way);
            patch(way, stream, [](std::uint32_t flags) { return flags & ~session_is_rdma; });
            fit_channel(way, stream, limits.message_bytes, limits.message_bytes);
            fit_channel(way, stream, limits.callback_bytes, limits.callback_reply_bytes);
            all<word, callback_security>::pass(way);
        } else {
            operation_of(number).arguments(way);
        }
    }
}
