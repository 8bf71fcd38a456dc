#pragma once

#include "tests/support/data.hpp"
#include "tools/conform/words.hpp"

namespace rpcrdma::test {

using conform::hyper;
using conform::opaque;
using conform::part;
using conform::to_bytes;
using conform::to_words;
using conform::words;
using conform::operator+;  // NOLINT(misc-unused-using-decls): the tests use it.

}  // namespace rpcrdma::test
