/* SPDX-License-Identifier: GPL-2.0 */
/* Mutations of a generic netlink request, for fuzz_test.c. */
#ifndef SELFTESTS_FUZZ_H
#define SELFTESTS_FUZZ_H

#include <libmnl/libmnl.h>

#include "seeded.h"

#define FUZZ_REQUEST_MAX	65536

/*
 * Changes @msg, which has room for FUZZ_REQUEST_MAX bytes, in one random way.  It
 * stays one request, to the same family, that asks for an answer.  Numbers that
 * are meant as descriptors are below @nr_fds.
 */
void fuzz_mutate(struct dice *dice, struct nlmsghdr *msg, unsigned int nr_fds);

#endif /* SELFTESTS_FUZZ_H */
