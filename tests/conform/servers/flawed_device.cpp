#include "tests/conform/servers/flawed_device.hpp"

#include <map>

namespace rpcrdma::test {
namespace {

using namespace detail;

class flawed_pair final : public queue_pair {
public:
    flawed_pair(std::unique_ptr<queue_pair> sound, const flaw& wrong) : sound_{std::move(sound)}, wrong_{wrong} {}

    [[nodiscard]] std::span<const std::byte> peer_private_data() const noexcept override {
        theirs_.assign(sound_->peer_private_data().begin(), sound_->peer_private_data().end());
        wrong_.spoil_peer_private_data(theirs_);
        return theirs_;
    }
    std::error_code establish(std::span<const std::byte> private_data) override {
        blob ours{private_data.begin(), private_data.end()};
        wrong_.spoil_own_private_data(ours);
        return sound_->establish(ours);
    }
    std::error_code post(std::span<const work_request> chain) override {
        std::vector<work_request> spoilt{chain.begin(), chain.end()};
        for (work_request& work : spoilt) {
            if (sge& first = work.sges[0]; work.operation <= opcode::send_with_invalidate) {
                words message = to_words({first.data, first.length});
                wrong_.spoil_send(message);
                first.length = std::min(first.length, static_cast<std::uint32_t>(4 * message.size()));
                std::copy_n(to_bytes(message).begin(), first.length, first.data);
            }
            wrong_.spoil_work(work);
        }
        return sound_->post(spoilt);
    }
    std::error_code post_receives(std::span<const receive_request> batch) override {
        for (const receive_request& each : batch) { buffers_[each.id] = each.buffer.data; }
        return sound_->post_receives(batch);
    }
    std::size_t poll(std::span<completion> out) override {
        const std::size_t count = sound_->poll(out);
        for (completion& done : out.first(count)) {
            if (done.from == completion::queue::receive) { wrong_.spoil_received(buffers_[done.id], done.length); }
        }
        return count;
    }

    [[nodiscard]] const capabilities& caps() const noexcept override { return sound_->caps(); }
    [[nodiscard]] const connection_parameters& parameters() const noexcept override { return sound_->parameters(); }
    result<queue_sizes> create_queues(const queue_sizes& wanted) override { return sound_->create_queues(wanted); }
    [[nodiscard]] run_limits limits() const noexcept override { return sound_->limits(); }
    result<remote_mr> register_remote(cursor run, remote_access access, std::uint32_t xid) override {
        return sound_->register_remote(run, access, xid);
    }
    std::error_code deregister(const remote_mr& exposed) noexcept override { return sound_->deregister(exposed); }
    result<std::uint32_t> register_local(const xdr::bytes& memory, local_use use) override {
        return sound_->register_local(memory, use);
    }
    void arm() override { sound_->arm(); }
    void disarm() noexcept override { sound_->disarm(); }
    void close() noexcept override { sound_->close(); }

private:
    std::unique_ptr<queue_pair> sound_;
    const flaw& wrong_;
    mutable blob theirs_;
    std::map<std::uint64_t, std::byte*> buffers_;
};

class flawed_offer final : public connect_request {
public:
    flawed_offer(std::unique_ptr<connect_request> sound, const flaw& wrong) : sound_{std::move(sound)}, wrong_{wrong} {}

    [[nodiscard]] socket_address remote() const override { return sound_->remote(); }
    std::unique_ptr<queue_pair> adopt(loop& event_loop, queue_pair::observer& events) override {
        return std::make_unique<flawed_pair>(sound_->adopt(event_loop, events), wrong_);
    }

private:
    std::unique_ptr<connect_request> sound_;
    const flaw& wrong_;
};

class flawed_listener final : public listener {
public:
    flawed_listener(std::unique_ptr<listener> sound, const flaw& wrong) : sound_{std::move(sound)}, wrong_{wrong} {}

    [[nodiscard]] socket_address bound() const override { return sound_->bound(); }
    void start(loop& event_loop, std::function<void(std::unique_ptr<connect_request>)> on_connect_request,
               std::function<void(std::error_code)> on_trouble) override {
        sound_->start(
            event_loop,
            [this, on_connect_request](std::unique_ptr<connect_request> client) {
                on_connect_request(std::make_unique<flawed_offer>(std::move(client), wrong_));
            },
            on_trouble);
    }

private:
    std::unique_ptr<listener> sound_;
    const flaw& wrong_;
};

class flawed_device final : public provider {
public:
    flawed_device(std::shared_ptr<provider> sound, flaw wrong) : sound_{std::move(sound)}, wrong_{std::move(wrong)} {}

    std::unique_ptr<queue_pair> connect(loop& event_loop, const detail::rail& ends,
                                        queue_pair::observer& events) override {
        return sound_->connect(event_loop, ends, events);
    }
    result<std::unique_ptr<listener>> listen(const socket_address& local) override {
        return std::make_unique<flawed_listener>(sound_->listen(local).value(), wrong_);
    }

private:
    std::shared_ptr<provider> sound_;
    flaw wrong_;
};

}  // namespace

flaw in_errors(const std::function<void(words&)>& spoil) {
    return {.spoil_send = [spoil](words& message) {
        if (message[3] == conform::rdma_error) { spoil(message); }
    }};
}

flaw in_headers(const std::function<void(conform::wire_header&)>& spoil) {
    return {.spoil_send = [spoil](words& message) {
        if (message[3] == conform::rdma_error) { return; }
        conform::wire_header header = conform::wire_header::take(message);
        spoil(header);
        message = header.encoded() + message;
    }};
}

flaw in_calls(const std::function<void(words&)>& spoil) {
    return {.spoil_received = [spoil](std::byte* data, std::uint32_t& length) {
        words message = to_words({data, length});
        spoil(message);
        length = static_cast<std::uint32_t>(4 * message.size());
        std::ranges::copy(to_bytes(message), data);
    }};
}

std::shared_ptr<provider> make_flawed_device(std::shared_ptr<provider> sound, flaw wrong) {
    return std::make_shared<flawed_device>(std::move(sound), std::move(wrong));
}

}  // namespace rpcrdma::test
