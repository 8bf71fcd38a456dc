/// libFuzzer's entry. FUZZ_TARGET names the target.

#include "tests/fuzz/targets.hpp"

#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const char* const name = std::getenv("FUZZ_TARGET");
    static const rpcrdma::fuzz::target chosen = rpcrdma::fuzz::targets().at(name != nullptr ? name : "");
    chosen(std::as_bytes(std::span{data, size}));
    return 0;
}
