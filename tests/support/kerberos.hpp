#pragma once
/// For tests that run under with-kdc.

#include "tests/support/endpoints.hpp"

#include <cstdlib>

namespace rpcrdma::test {

inline std::string kdc_file(const std::string& name) {
    const char* const folder = std::getenv("KDC_FOLDER");
    REQUIRE(folder != nullptr);
    return folder + ("/" + name);
}

inline server_options taking(std::vector<security> levels = {security::krb5, security::krb5i, security::krb5p}) {
    return {.security = {.accepted = std::move(levels), .keytab = kdc_file("service.keytab")}};
}

inline client_options with(security level, const std::string& service = "nfs@localhost") {
    return {.security = {level, service}};
}

/// Uses another ticket cache while it lives.
struct other_cache {
    explicit other_cache(const std::string& name) { ::setenv("KRB5CCNAME", kdc_file(name).c_str(), 1); }
    other_cache(const other_cache&) = delete;
    other_cache& operator=(const other_cache&) = delete;
    ~other_cache() { ::setenv("KRB5CCNAME", before.c_str(), 1); }

    std::string before = kdc_file("ada.cache");
};

}  // namespace rpcrdma::test
