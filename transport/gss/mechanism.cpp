#include "transport/gss/mechanism.hpp"

#include <rpcrdma/error.hpp>

#include <grp.h>
#include <gssapi/gssapi_ext.h>
#include <gssapi/gssapi_krb5.h>
#include <pwd.h>

#include <algorithm>
#include <climits>
#include <mutex>

namespace rpcrdma::detail::gss {
namespace {

/// An object of GSS-API's, which it fills in.
template <class Value, auto Release>
struct owned {
    owned() = default;
    owned(const owned&) = delete;
    owned& operator=(const owned&) = delete;
    ~owned() {
        OM_uint32 minor = 0;
        Release(&minor, &value);
    }

    Value value{};
};

using owned_name = owned<gss_name_t, ::gss_release_name>;
using owned_credential = owned<gss_cred_id_t, ::gss_release_cred>;

struct owned_buffer : owned<gss_buffer_desc, ::gss_release_buffer> {
    [[nodiscard]] octets data() const noexcept { return {static_cast<const std::byte*>(value.value), value.length}; }
    [[nodiscard]] std::string text() const { return {static_cast<const char*>(value.value), value.length}; }
    [[nodiscard]] xdr::bytes copy_into(const xdr::pool& memory) const {
        xdr::bytes copy = memory.take(value.length);
        std::ranges::copy(data(), copy.data());
        return copy;
    }
};

gss_buffer_desc view_of(octets data) noexcept { return {data.size(), const_cast<std::byte*>(data.data())}; }

std::string complaint_of(OM_uint32 major, OM_uint32 minor) {
    OM_uint32 unused = 0;
    OM_uint32 next = 0;
    owned_buffer words;
    const bool is_detailed = minor != 0;
    ::gss_display_status(&unused, is_detailed ? minor : major, is_detailed ? GSS_C_MECH_CODE : GSS_C_GSS_CODE,
                         GSS_C_NO_OID, &next, &words.value);
    return words.text();
}

OM_uint32 acquire_keys(const std::string& keytab, OM_uint32& minor, owned_credential& keys) {
    gss_key_value_element_desc where{"keytab", keytab.c_str()};
    const gss_key_value_set_desc store{1, &where};
    return ::gss_acquire_cred_from(&minor, GSS_C_NO_NAME, GSS_C_INDEFINITE, gss_mech_set_krb5, GSS_C_ACCEPT,
                                   keytab.empty() ? GSS_C_NO_CRED_STORE : &store, &keys.value, nullptr, nullptr);
}

std::optional<local_user> find_user(const std::string& name) {
    std::vector<char> room(64 * 1024);
    passwd entry{};
    passwd* found = nullptr;
    if (::getpwnam_r(name.c_str(), &entry, room.data(), room.size(), &found) != 0 || found == nullptr) {
        return std::nullopt;
    }
    std::vector<gid_t> groups(NGROUPS_MAX);
    int count = NGROUPS_MAX;
    ::getgrouplist(name.c_str(), entry.pw_gid, groups.data(), &count);
    return local_user{entry.pw_uid, entry.pw_gid, {groups.begin(), groups.begin() + std::min(count, NGROUPS_MAX)}};
}

std::string text_of(gss_name_t name) {
    OM_uint32 minor = 0;
    owned_buffer whole;
    ::gss_display_name(&minor, name, &whole.value, nullptr);
    return whole.text();
}

principal principal_of(gss_name_t name) {
    OM_uint32 minor = 0;
    owned_buffer local;
    const bool is_local = ::gss_localname(&minor, name, gss_mech_krb5, &local.value) == GSS_S_COMPLETE;
    return {text_of(name), is_local ? find_user(local.text()) : std::nullopt};
}

/// RPCSEC_GSS has sequence numbers of its own, so what GSS-API notes of their order is no failure.
class kerberos_context : public context {
public:
    kerberos_context() = default;
    kerberos_context(const kerberos_context&) = delete;
    kerberos_context& operator=(const kerberos_context&) = delete;
    ~kerberos_context() override {
        OM_uint32 minor = 0;
        ::gss_delete_sec_context(&minor, &handle, GSS_C_NO_BUFFER);
    }

    std::optional<xdr::bytes> sign(octets message) override {
        gss_buffer_desc in = view_of(message);
        owned_buffer out;
        if (!works(::gss_get_mic, GSS_C_QOP_DEFAULT, &in, &out.value)) { return std::nullopt; }
        return xdr::bytes::copy_of(out.data());
    }
    /// gss_verify_mic_iov() would save a copy, but in MIT Kerberos 1.20 a malformed token makes it abort.
    bool verify(octets message, octets signature) override {
        gss_buffer_desc in = view_of(message);
        gss_buffer_desc token = view_of(signature);
        return works(::gss_verify_mic, &in, &token, nullptr);
    }
    std::optional<xdr::bytes> encrypt(octets message, const xdr::pool& memory) override {
        gss_buffer_desc in = view_of(message);
        owned_buffer out;
        int is_secret = 0;
        if (!works(::gss_wrap, 1, GSS_C_QOP_DEFAULT, &in, &is_secret, &out.value) || is_secret == 0) {
            return std::nullopt;
        }
        return out.copy_into(memory);
    }
    std::optional<xdr::bytes> decrypt(octets token, const xdr::pool& memory) override {
        gss_buffer_desc in = view_of(token);
        owned_buffer out;
        int is_secret = 0;
        if (!works(::gss_unwrap, &in, &out.value, &is_secret, nullptr) || is_secret == 0) { return std::nullopt; }
        return out.copy_into(memory);
    }

protected:
    gss_ctx_id_t handle = GSS_C_NO_CONTEXT;

private:
    bool works(auto function, auto... arguments) {
        const std::lock_guard lock{mutex_};
        OM_uint32 minor = 0;
        return GSS_ERROR(function(&minor, handle, arguments...)) == 0;
    }

    std::mutex mutex_;
};

void finish(step& made, const owned_buffer& token) {
    made.token = xdr::bytes::copy_of(token.data());
    if (GSS_ERROR(made.major) != 0) { made.complaint = complaint_of(made.major, made.minor); }
}

class initiator final : public kerberos_context {
public:
    explicit initiator(std::string service) noexcept : service_{std::move(service)} {}

    step advance(octets token) override {
        step made;
        gss_buffer_desc text = view_of(std::as_bytes(std::span{service_}));
        gss_buffer_desc in = view_of(token);
        owned_name target;
        owned_buffer out;
        OM_uint32 seconds = 0;
        // A principal may also be written as a keytab lists it.
        const bool is_principal = service_.find('/') != std::string::npos;
        made.major = ::gss_import_name(
            &made.minor, &text, is_principal ? GSS_KRB5_NT_PRINCIPAL_NAME : GSS_C_NT_HOSTBASED_SERVICE, &target.value);
        if (made.major == complete) {
            made.major = ::gss_init_sec_context(&made.minor, GSS_C_NO_CREDENTIAL, &handle, target.value, gss_mech_krb5,
                                                GSS_C_MUTUAL_FLAG | GSS_C_INTEG_FLAG | GSS_C_CONF_FLAG, 0,
                                                GSS_C_NO_CHANNEL_BINDINGS, &in, nullptr, &out.value, nullptr, &seconds);
        }
        finish(made, out);
        if (made.major == complete) { made.peer.name = name_of_server(); }
        made.lifetime = std::chrono::seconds{seconds};
        return made;
    }

private:
    [[nodiscard]] std::string name_of_server() const {
        OM_uint32 minor = 0;
        owned_name server;
        ::gss_inquire_context(&minor, handle, nullptr, &server.value, nullptr, nullptr, nullptr, nullptr, nullptr);
        return text_of(server.value);
    }

    std::string service_;
};

/// It reads the keytab anew, so keys can change under a running server.
class acceptor final : public kerberos_context {
public:
    explicit acceptor(std::string keytab) noexcept : keytab_{std::move(keytab)} {}

    step advance(octets token) override {
        step made;
        gss_buffer_desc in = view_of(token);
        owned_credential keys;
        owned_name client;
        owned_buffer out;
        OM_uint32 seconds = 0;
        made.major = acquire_keys(keytab_, made.minor, keys);
        if (made.major == complete) {
            made.major = ::gss_accept_sec_context(&made.minor, &handle, keys.value, &in, GSS_C_NO_CHANNEL_BINDINGS,
                                                  &client.value, nullptr, &out.value, nullptr, &seconds, nullptr);
        }
        finish(made, out);
        if (made.major == complete) { made.peer = principal_of(client.value); }
        made.lifetime = std::chrono::seconds{seconds};
        return made;
    }

private:
    std::string keytab_;
};

}  // namespace

result<std::shared_ptr<context>> make_initiator(const std::string& service) {
    return std::make_shared<initiator>(service);
}
result<std::shared_ptr<context>> make_acceptor(const std::string& keytab) { return std::make_shared<acceptor>(keytab); }

std::error_code check_keytab(const std::string& keytab) {
    OM_uint32 minor = 0;
    owned_credential keys;
    return acquire_keys(keytab, minor, keys) == complete ? std::error_code{} : errc::bad_keytab;
}

std::error_code cause_of(std::uint32_t major, std::uint32_t minor) noexcept {
    switch (static_cast<std::int32_t>(minor)) {
    case KRB5KRB_AP_ERR_TKT_EXPIRED:
    case KRB5_CC_NOTFOUND:
    case KRB5_FCC_NOFILE: return errc::no_ticket;
    case KRB5_KDC_UNREACH:
    case KRB5_REALM_CANT_RESOLVE:
    case KRB5_REALM_UNKNOWN: return errc::no_kdc;
    case KRB5KDC_ERR_S_PRINCIPAL_UNKNOWN: return errc::unknown_service;
    case KRB5KRB_AP_ERR_SKEW:
    case KRB5KRB_AP_ERR_TKT_NYV: return errc::clock_skew;
    case KRB5KRB_AP_ERR_BAD_INTEGRITY:
    case KRB5KRB_AP_ERR_BADKEYVER:
    case KRB5KRB_AP_ERR_NOKEY:
    case KRB5KRB_AP_ERR_NOT_US:
    case KRB5KRB_AP_WRONG_PRINC: return errc::wrong_key;
    default:
        return major == GSS_S_NO_CRED || major == GSS_S_CREDENTIALS_EXPIRED ? errc::no_ticket : errc::kerberos_failed;
    }
}

}  // namespace rpcrdma::detail::gss
