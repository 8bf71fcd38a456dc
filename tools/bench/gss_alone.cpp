/// GSS-API with no RPC around it: one core that only signs, or only seals.

#include "sampler.hpp"

#include <gssapi/gssapi_krb5.h>

#include <stdexcept>

namespace bench {
namespace {

/// Returns the initiator's end of a context whose other end this process has accepted.
gss_ctx_id_t make_context() {
    std::string service = kerberos_service;
    gss_buffer_desc text{service.size(), service.data()};
    OM_uint32 minor = 0;
    gss_name_t name = GSS_C_NO_NAME;
    gss_ctx_id_t ours = GSS_C_NO_CONTEXT;
    gss_ctx_id_t theirs = GSS_C_NO_CONTEXT;
    gss_buffer_desc asked{};
    gss_buffer_desc answered{};
    const auto initiate = [&] {
        return ::gss_init_sec_context(&minor, GSS_C_NO_CREDENTIAL, &ours, name, gss_mech_krb5, GSS_C_MUTUAL_FLAG, 0,
                                      GSS_C_NO_CHANNEL_BINDINGS, &answered, nullptr, &asked, nullptr, nullptr);
    };
    ::gss_import_name(&minor, &text, GSS_C_NT_HOSTBASED_SERVICE, &name);
    initiate();
    ::gss_accept_sec_context(&minor, &theirs, GSS_C_NO_CREDENTIAL, &asked, GSS_C_NO_CHANNEL_BINDINGS, nullptr, nullptr,
                             &answered, nullptr, nullptr, nullptr);
    ::gss_release_buffer(&minor, &asked);
    const OM_uint32 major = initiate();
    ::gss_release_buffer(&minor, &answered);
    ::gss_release_name(&minor, &name);
    ::gss_delete_sec_context(&minor, &theirs, GSS_C_NO_BUFFER);
    if (major != GSS_S_COMPLETE) { throw std::runtime_error{"--kerberos needs a ticket, and the key of " + service}; }
    return ours;
}

sample protect(const workload& load, const setting& where, const target& to) {
    static gss_ctx_id_t context = make_context();
    std::vector<char> data(load.size, 1);
    gss_buffer_desc in{data.size(), data.data()};
    sampler times{load, where, to};
    for (bool goes_on = true; goes_on; goes_on = times.count()) {
        OM_uint32 minor = 0;
        gss_buffer_desc out{};
        const OM_uint32 major = load.level == rpcrdma::security::krb5p
                                    ? ::gss_wrap(&minor, context, 1, GSS_C_QOP_DEFAULT, &in, nullptr, &out)
                                    : ::gss_get_mic(&minor, context, GSS_C_QOP_DEFAULT, &in, &out);
        if (major != GSS_S_COMPLETE) { throw std::runtime_error{"GSS-API has failed"}; }
        ::gss_release_buffer(&minor, &out);
    }
    return times.result();
}

}  // namespace

const contender gss_alone{nullptr, protect};

}  // namespace bench
