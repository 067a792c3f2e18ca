/* cmocka, with the headers that it needs before it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* Both cmocka and base/error.h define fail(), and the tests use neither. */
#include "base/error.h"
#undef fail

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
