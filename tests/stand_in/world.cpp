#include "tests/stand_in/world.hpp"

namespace rpcrdma::test {

card_world::~card_world() {
    real_->settle();
    real_.reset();
    CHECK(host.complaints() == std::vector<std::string>{});
}

void check_echo_of(test_client& client, std::uint32_t size) {
    const xdr::bytes data = on_heap(size, size);
    CHECK(same(client.call(ping::echo, {1, data, 2})->data.span(), data.span()));
}

}  // namespace rpcrdma::test
