/// The functions of a request that read files.

#include "transport/rpc/file_reader.hpp"
#include "transport/rpc/mailbox.hpp"
#include "transport/support/log.hpp"
#include "xdr/src/encoder_access.hpp"

#include <stdexcept>

namespace rpcrdma {
namespace {

using detail::mailbox;
using detail::waiting;
using piece_handler = std::function<void(request, result<xdr::file_piece>)>;

result<xdr::file_piece> read_for(mailbox& box, const xdr::file_range& range, waiting for_disk) {
    if (range.size > box.max_message_bytes()) { return make_error_code(errc::call_too_large); }
    const bool is_large = range.size >= detail::encoder_access::min_piped_bytes;
    return detail::read_file(range, box.memory(), is_large ? box.pipes() : nullptr, for_disk);
}

/// A read that waits for the helper thread. However it ends, its handler runs once.
class slow_read : public std::enable_shared_from_this<slow_read> {
public:
    slow_read(request&& call, const xdr::file_range& range, piece_handler&& then)
        : box_{mailbox::of(detail::request_access::peek(call)).shared_from_this()},
          call_{std::move(call)},
          range_{range},
          then_{std::move(then)} {}
    slow_read(const slow_read&) = delete;
    slow_read& operator=(const slow_read&) = delete;
    ~slow_read() {
        if (outcome_) { outcome_ = make_error_code(errc::closed); }
        finish({});
    }

    void start() noexcept {
        attempt([this] {
            box_->visit([self = shared_from_this()](const mailbox::connection* open) {
                if (open != nullptr) {
                    self->attempt([&] { self->hand_over(); });
                }
            });
        });
    }

private:
    void attempt(const auto& step) noexcept {
        try {
            step();
        } catch (...) { outcome_ = detail::caught_error(); }
    }

    void hand_over() {
        const auto read = [self = shared_from_this()] {
            if (self->call_.is_abandoned()) { return; }
            self->outcome_ = read_for(*self->box_, self->range_, waiting::allowed);
        };
        box_->run_blocking(read, [self = shared_from_this()] {
            if (self->call_.is_abandoned()) { self->outcome_ = make_error_code(errc::closed); }
            self->finish(self->box_->is_closed() ? log_sink{} : self->box_->owner().sink());
        });
    }

    void finish(const log_sink& log) noexcept {
        if (!call_) { return; }
        detail::run_callback(log, "the handler of a file's piece",
                             [&] { then_(std::move(call_), std::move(outcome_)); });
    }

    std::shared_ptr<mailbox> box_;
    request call_;
    xdr::file_range range_;
    piece_handler then_;
    result<xdr::file_piece> outcome_ = make_error_code(errc::closed);
};

}  // namespace

result<xdr::file_piece> request::read_file(const xdr::file_range& range) const {
    return read_for(mailbox::of(call()), range, waiting::allowed);
}

result<xdr::file_piece> request::try_read_file(const xdr::file_range& range) const {
    return read_for(mailbox::of(call()), range, waiting::never);
}

void request::async_read_file(const xdr::file_range& range, piece_handler then) {
    if (!then) { throw std::invalid_argument{"rpcrdma::request: async_read_file() needs a function"}; }
    result<xdr::file_piece> piece = try_read_file(range);
    if (piece || piece.error() != std::errc::operation_would_block) {
        then(std::move(*this), std::move(piece));
    } else {
        std::make_shared<slow_read>(std::move(*this), range, std::move(then))->start();
    }
}

}  // namespace rpcrdma
