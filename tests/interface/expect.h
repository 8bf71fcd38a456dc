/* The frozen programs use no test library, so that a new version of one cannot make them change. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(...)                                                                                                    \
    ((__VA_ARGS__) ? (void)0 : (fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #__VA_ARGS__), abort()))
